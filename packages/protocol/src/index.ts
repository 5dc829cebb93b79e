export type { ClientRequests, Notifications, ServerRequests } from "../generated/index.js";
export type * from "../generated/types.js";
export type { ErrorOptions } from "./error.js";
export { CodexError, type ErrorCode } from "./error.js";
export {
  type ClientMethod,
  type MethodKind,
  type Methods,
  type MethodsOf,
  MINIMUM_VERSION,
  type NotificationMethod,
  type ParamsOf,
  PINNED_PROTOCOL,
  PINNED_VERSION,
  type PinnedProtocol,
  type Protocol,
  type ResultOf,
  type ServerMethod,
} from "./methods.js";
export { type Reply, type RpcError, refusalFor } from "./refusals.js";
export { errorFromReply, methodsListedIn } from "./rpc-errors.js";
export { type ReadLimits, type Sandbox, sandboxMode, sandboxPolicy } from "./sandbox.js";
export { type Issue, loadValidator, methodNames, type Validator } from "./validation.js";
