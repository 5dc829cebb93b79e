export type { Log, Logger, LogLevel, Redact } from "@codex-harness/internal";
export type { Channel, Frame, OversizedFrame, Receiver } from "./framing/channel.js";
export { type StreamOptions, streamChannel } from "./framing/streams.js";
export type { ConfigOverrides } from "./process/overrides.js";
export type { ResolveOptions } from "./process/resolve.js";
export { resolveCodex } from "./process/resolve.js";
export { type Server, type ServerOptions, startServer } from "./process/server.js";
export type { AnyRequest, AnyRequestHandler, RequestContext } from "./rpc/answers.js";
export type { RequestOptions } from "./rpc/calls.js";
export type { Drift } from "./rpc/checks.js";
export type { ConfigWarning } from "./rpc/config-warnings.js";
export {
  Connection,
  type ConnectionOptions,
  type Notification,
  type Traffic,
} from "./rpc/connection.js";
export type { HandshakeOptions, ServerInfo } from "./rpc/handshake.js";
export { handshake } from "./rpc/handshake.js";
export type { RequestArguments, RequestHandler, TypedCalls } from "./rpc/typed.js";
export type { Message, TraceContext } from "./rpc/wire.js";
export { attachServer, type SocketOptions } from "./socket/attach.js";
