export { CodexError } from "@codex-harness/protocol";
export type { ArchiveGuard } from "./archive.js";
export { type PendingBranch, planBranch, startBranch } from "./branch.js";
export type { History, HistoryOptions } from "./history.js";
export type { Session } from "./session.js";
export { type SuperviseOptions, type Supervisor, supervise } from "./supervisor.js";
