export { type ClientRequests, type Notifications, PINNED_VERSION, type ServerRequests } from "../generated/methods.js";
export type * from "../generated/types.js";
export type { ErrorOptions } from "./error.js";
export { CodexError, type ErrorCode } from "./error.js";
export type { Methods } from "./methods.js";
export {
  type ClientMethod,
  MINIMUM_VERSION,
  type NotificationMethod,
  type ParamsOf,
  type ResultOf,
  type ServerMethod,
} from "./methods.js";
export { type Reply, type RpcError, refusalFor } from "./refusals.js";
export { errorFromReply } from "./rpc-errors.js";
export { type ReadLimits, type Sandbox, sandboxMode, sandboxPolicy } from "./sandbox.js";
export { type Issue, loadValidator, type MethodKind, methodNames, type Validator } from "./validation.js";
