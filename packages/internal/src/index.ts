// Shared between the codex-harness packages, which are released together. Not for other programs.

export { isTable, mergeConfig, nestConfig } from "./config.js";
export { withPathsFrom } from "./config-paths.js";
export { fingerprint } from "./fingerprint.js";
export { existingFolder, findUserHome, holds, temporaryFolder, userFolder, userHome } from "./folders.js";
export { Log, type Logger, type LogLevel, messageOf } from "./log.js";
export { checkKinds, checkOptions, pickOptions, refuseMisspelt, type Shape } from "./options.js";
export { projectFoldersOnPath, withoutProjectFolders } from "./program-path.js";
export { hide, looksSecret, REDACTED, type Redact, redactDeep, redactor } from "./secrets.js";
export { printable, readText } from "./text.js";
export {
  abortError,
  after,
  backoffMs,
  type Deferred,
  deferred,
  inOrder,
  onAbort,
  settlesWithin,
  unlessAborted,
  withDeadline,
} from "./waiting.js";
