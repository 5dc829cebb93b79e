export type { Logger } from "@codex-harness/internal";
export type { Channel } from "./framing/channel.js";
export { type StreamOptions, streamChannel } from "./framing/streams.js";
export type { ConfigOverrides } from "./process/overrides.js";
export { resolveCodex } from "./process/resolve.js";
export { type Server, type ServerOptions, startServer } from "./process/server.js";
export type { RequestContext } from "./rpc/answers.js";
export type { RequestOptions } from "./rpc/calls.js";
export type { Drift } from "./rpc/checks.js";
export type { ConfigWarning } from "./rpc/config-warnings.js";
export {
  Connection,
  type ConnectionOptions,
  type Notification,
  type RequestHandler,
  type Traffic,
} from "./rpc/connection.js";
export { handshake } from "./rpc/handshake.js";
export { attachServer, type SocketOptions } from "./socket/attach.js";
