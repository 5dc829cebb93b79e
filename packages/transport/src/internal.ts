// Shared between the codex-harness packages, which are released together. Not for other programs.
export { Log, messageOf } from "./log.js";
export { checkOptions, type Shape } from "./options.js";
export { Descendants } from "./process/descendants.js";
export { existingFolder } from "./process/folders.js";
export { overrideArguments } from "./process/overrides.js";
export { SERVER_OPTIONS, serverEnvironment } from "./process/server.js";
export { isSupported, probeVersion } from "./process/version.js";
export type { AnyRequest, AnyRequestHandler } from "./rpc/answers.js";
export { onlyFor } from "./rpc/connection.js";
export { hide, REDACTED, type Redact, redactDeep, redactor } from "./secrets.js";
export { parseAddress } from "./socket/address.js";
export { SOCKET_OPTIONS } from "./socket/attach.js";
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
