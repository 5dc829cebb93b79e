export { CodexError } from "@codex-harness/protocol";
export type { ArchiveGuard, ArchiveOptions } from "./archive.js";
export type { StartBranchOptions, StartedBranch } from "./branch.js";
export { type PendingBranch, planBranch, startBranch } from "./branch.js";
export type { History, HistoryMessage, HistoryOptions } from "./history.js";
export type { Action, Activity, Session } from "./session.js";
export type { Remote, SessionQuery } from "./supervisor.js";
export { type SuperviseOptions, type Supervisor, supervise } from "./supervisor.js";
