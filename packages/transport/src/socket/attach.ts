import { checkOptions, Log, redactor, type Shape, withDeadline } from "@codex-harness/internal";
import { MAX_FRAME_BYTES } from "../framing/channel.js";
import { SERVER_OPTIONS, type Server, type ServerOptions } from "../process/server.js";
import { Connection, type ConnectionOptions } from "../rpc/connection.js";
import { type HandshakeOptions, handshake } from "../rpc/handshake.js";
import { checkProtocol } from "../rpc/typed.js";
import { parseAddress } from "./address.js";

export interface SocketOptions {
  /** `ws://`, `wss://` or `unix://`, as in `codex app-server --listen`. */
  url: string;
  /** Sent as a bearer token. */
  token?: string;
  /** Allows plain `ws://` to another machine, where the token and all else travel in clear. */
  allowInsecure?: boolean;
  /** The deadline for connecting and shaking hands. Default: 10,000. */
  handshakeTimeoutMs?: number;
  /** How often to ping, and how long the answer may take. Default: 30,000. */
  keepAliveMs?: number;
}

export const SOCKET_OPTIONS: Shape<SocketOptions> = {
  url: "string",
  token: "string",
  allowInsecure: "boolean",
  handshakeTimeoutMs: "limit",
  keepAliveMs: "limit",
};

/** Connects to a server that is running already. We never end it. */
export async function attachServer(
  options: SocketOptions & ConnectionOptions & HandshakeOptions & Pick<ServerOptions, "maxFrameBytes">,
): Promise<Server> {
  checkOptions(options, { ...SERVER_OPTIONS, ...SOCKET_OPTIONS });
  checkProtocol(options.protocol);
  const {
    token,
    handshakeTimeoutMs: timeoutMs = 10_000,
    keepAliveMs = 30_000,
    maxFrameBytes = MAX_FRAME_BYTES,
  } = options;
  const address = parseAddress(options.url, options.allowInsecure);
  const log = new Log(options.logger, redactor(process.env, { token }));
  // Loaded on demand, since most hosts start a server of their own.
  const { socketChannel } = await import("./channel.js");

  return withDeadline(`Connecting to ${address.name}`, { timeoutMs, signal: options.signal }, async (signal) => {
    const connection = new Connection(
      await socketChannel({ address, token, maxFrameBytes, keepAliveMs, signal, log }),
      options,
      log,
    );
    try {
      return { connection, pid: undefined, ...(await handshake(connection, { ...options, signal })) };
    } catch (error) {
      await connection.close();
      throw error;
    }
  });
}
