import { once } from "node:events";
import { connect } from "node:net";
import { abortError, after, deferred, inOrder, type Log, messageOf, settlesWithin } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import WebSocket from "ws";
import type { Channel, Frame } from "../framing/channel.js";
import type { Address } from "./address.js";

export interface DialOptions {
  address: Address;
  token: string | undefined;
  maxFrameBytes: number;
  keepAliveMs: number;
  signal: AbortSignal;
  log: Log;
}

// Codex drops the connection at a WebSocket frame over 16 MiB, or a message over 64 MiB.
const FRAGMENT_BYTES = 8 * 1024 * 1024;
const MESSAGE_BYTES = 64 * 1024 * 1024;
const BACKLOG_BYTES = 1024 * 1024;
const GOODBYE_MS = 1000;

/** A WebSocket to a server that somebody else runs. Closing it leaves that server running. */
export async function socketChannel({
  address,
  token,
  maxFrameBytes,
  keepAliveMs,
  signal,
  log,
}: DialOptions): Promise<Channel> {
  const { socketPath } = address;
  const socket = new WebSocket(address.url, {
    headers: token ? { authorization: `Bearer ${token}` } : {},
    maxPayload: Number.isFinite(maxFrameBytes) ? maxFrameBytes : 0,
    // Codex hangs up on a Unix socket when it is offered compression.
    perMessageDeflate: false,
    ...(socketPath && { createConnection: () => connect(socketPath) }),
  });
  let failure: Error | undefined;
  socket.on("error", (error) => {
    failure ??= error;
  });
  const closed = deferred();
  socket.once("close", () => closed.resolve());
  try {
    await once(socket, "open", { signal });
  } catch (cause) {
    socket.terminate();
    if (signal.aborted) throw abortError("Connecting", signal);
    const advice = /\b40[13]\b/.test(messageOf(cause))
      ? "Check the token."
      : "Check that codex app-server --listen runs there.";
    const message = log.redact(`Could not connect to ${address.name}: ${messageOf(cause)}. ${advice}`);
    throw new CodexError("connection_closed", message, { cause, retryable: true });
  }
  keepAlive(socket, keepAliveMs, () => {
    failure ??= new Error(`no answer to a ping within ${keepAliveMs} ms`);
    socket.terminate();
  });

  return {
    maxSendBytes: MESSAGE_BYTES,
    async read(receive) {
      const next = inOrder();
      const batch: Frame[] = [];
      // The socket is never paused, since Codex drops a reader that falls behind.
      socket.on("message", (data) => batch.push(String(data)) === 1 && void next(() => receive(batch.splice(0))));
      await closed.promise;
      await next(() => {});
    },
    send(frame) {
      const bytes = Buffer.from(frame);
      const written = deferred();
      for (let at = 0; at < bytes.length; at += FRAGMENT_BYTES) {
        const fin = at + FRAGMENT_BYTES >= bytes.length;
        socket.send(bytes.subarray(at, at + FRAGMENT_BYTES), { binary: false, fin }, () => fin && written.resolve());
      }
      return socket.bufferedAmount > BACKLOG_BYTES ? written.promise : undefined;
    },
    async close() {
      socket.close();
      if (!(await settlesWithin(GOODBYE_MS, closed.promise))) socket.terminate();
      await closed.promise;
      if ((failure as NodeJS.ErrnoException | undefined)?.code === "WS_ERR_UNSUPPORTED_MESSAGE_LENGTH") {
        return new CodexError(
          "frame_too_large",
          `${address.name} sent a frame over the limit of ${maxFrameBytes} bytes (maxFrameBytes).`,
        );
      }
      const message = `The connection to ${address.name} was lost${failure ? `: ${failure.message}` : ""}.`;
      return new CodexError("connection_closed", message, { cause: failure, retryable: true });
    },
  };
}

/** Codex sends no pings, so without ours a dead link would look like a quiet one. */
function keepAlive(socket: WebSocket, everyMs: number, onDead: () => void): void {
  let heard = true;
  for (const event of ["pong", "message"]) {
    socket.on(event, () => {
      heard = true;
    });
  }
  const beat = (): void => {
    if (!heard) return onDead();
    heard = false;
    socket.ping();
    cancel = after(everyMs, beat);
  };
  let cancel = after(everyMs, beat);
  socket.once("close", () => cancel());
}
