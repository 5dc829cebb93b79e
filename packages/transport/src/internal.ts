// Shared between the codex-harness packages, which are released together. Not for other programs.
export { Descendants } from "./process/descendants.js";
export { overrideArguments } from "./process/overrides.js";
export { splitSecrets } from "./process/secret-settings.js";
export { SERVER_OPTIONS, serverEnvironment } from "./process/server.js";
export { probeVersion } from "./process/version.js";
export type { AnyRequest, AnyRequestHandler } from "./rpc/answers.js";
export { isSupported } from "./rpc/supported.js";
export { parseAddress } from "./socket/address.js";
export { attachServer, SOCKET_OPTIONS } from "./socket/attach.js";
