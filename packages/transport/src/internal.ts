// Shared between the codex-harness packages, which are released together. Not for other programs.
export { Log, messageOf } from "./log.js";
export { existingFolder } from "./process/folders.js";
export type { AnyRequest, AnyRequestHandler } from "./rpc/answers.js";
export { onlyFor } from "./rpc/connection.js";
export { printable, readText } from "./text.js";
export { abortError, after, checkLimits, type Deferred, deferred, onAbort, settlesWithin } from "./waiting.js";
