// Shared between the codex-harness packages, which are released together. Not for other programs.
export { Log, messageOf } from "./log.js";
export { Descendants } from "./process/descendants.js";
export { existingFolder } from "./process/folders.js";
export { overrideArguments } from "./process/overrides.js";
export { serverEnvironment } from "./process/server.js";
export { isSupported, probeVersion } from "./process/version.js";
export type { AnyRequest, AnyRequestHandler } from "./rpc/answers.js";
export { onlyFor } from "./rpc/connection.js";
export { redactor } from "./secrets.js";
export { printable, readText } from "./text.js";
export { abortError, after, checkLimits, type Deferred, deferred, onAbort, settlesWithin } from "./waiting.js";
