import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { type AddressInfo, createServer, type Socket } from "node:net";
import { type Log, messageOf } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import { answerLine, type RelayAddress, type RelayVerdict } from "./client.js";

/** The signal aborts when Codex ends the hook. */
export type RelayHandler = (payload: unknown, signal: AbortSignal) => Promise<RelayVerdict>;

export interface RelayChannel extends RelayAddress {
  close(): void;
}

export interface Relay {
  open(handler: RelayHandler): RelayChannel;
  close(): Promise<void>;
}

const MAX_CHARACTERS = 64 * 1024 * 1024;
/** How long a connection may stay silent before it has shown a secret. */
const STRANGER_MS = 60_000;
/** In this form, the redaction of logs and trajectories knows it for a secret. */
const newSecret = (): string => `token=${randomBytes(24).toString("hex")}`;
const SECRET_LENGTH = "token=".length + 48;

/**
 * Listens on loopback for Codex's hooks. A named pipe would not do: a sandboxed command can open one, and so read or
 * answer another thread's hook.
 */
export async function startRelay(log: Log): Promise<Relay> {
  const channels = new Map<string, { handler: RelayHandler; proof: string }>();
  const sockets = new Set<Socket>();

  async function answer(socket: Socket, secret: string, payload: string): Promise<void> {
    const [gone, channel] = [new AbortController(), channels.get(secret)];
    if (!channel) return void socket.destroy();
    socket.once("close", () => gone.abort());
    try {
      socket.end(answerLine(channel.proof, await channel.handler(JSON.parse(payload), gone.signal)));
    } catch (error) {
      log.failure("A relayed hook", error);
      socket.destroy();
    }
  }

  const server = createServer({ noDelay: true }, (socket) => {
    sockets.add(socket);
    socket.on("close", () => sockets.delete(socket)).on("error", () => {});
    socket.setTimeout(STRANGER_MS, () => socket.destroy());
    // A request is the secret, the payload and a NUL.
    let [request, secret] = ["", ""];
    socket.setEncoding("utf8").on("data", (text: string) => {
      request += text;
      if (!secret && request.length >= SECRET_LENGTH) {
        secret = request.slice(0, SECRET_LENGTH);
        if (!channels.has(secret)) return void socket.destroy();
        socket.setTimeout(0);
      }
      if (request.length > MAX_CHARACTERS) socket.destroy();
      else if (text.endsWith("\0"))
        void answer(socket.removeAllListeners("data"), secret, request.slice(SECRET_LENGTH, -1));
    });
  });

  try {
    await once(server.listen(0, "127.0.0.1"), "listening");
  } catch (cause) {
    throw new CodexError("hooks_untrusted", `The hook relay cannot listen on 127.0.0.1: ${messageOf(cause)}`, {
      cause,
    });
  }
  server.unref();
  return {
    async close() {
      const closed = new Promise((resolve) => server.close(resolve));
      for (const socket of sockets) socket.destroy();
      await closed;
    },
    open(handler) {
      const [secret, proof] = [newSecret(), newSecret()];
      channels.set(secret, { handler, proof });
      return { port: (server.address() as AddressInfo).port, secret, proof, close: () => void channels.delete(secret) };
    },
  };
}
