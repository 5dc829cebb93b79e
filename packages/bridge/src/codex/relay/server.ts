import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { createServer, type Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { type Log, messageOf } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import { join as shellCommand } from "shlex";

/** `pass` is no decision, which leaves Codex's own sandbox and approvals in force. */
export type RelayVerdict = { type: "pass" | "allow" } | { type: "block"; reason: string };

/** A verdict travels as an exit code, which no output can garble and no crash produces. */
export const EXIT_CODES = { pass: 40, block: 41, allow: 42 } satisfies Record<RelayVerdict["type"], number>;

/** The signal aborts when Codex ends the hook. */
export type RelayHandler = (payload: unknown, signal: AbortSignal) => Promise<RelayVerdict>;

export interface RelayChannel {
  /** A shell command that sends its input to the handler. It exits with one of `EXIT_CODES` if that answers in time. */
  command(deadlineMs: number): string;
  close(): void;
}

export interface Relay {
  /** The private folder that holds the socket. */
  readonly folder: string;
  open(handler: RelayHandler): RelayChannel;
  close(): Promise<void>;
}

// Relative to the bundle in dist.
const CLIENT = fileURLToPath(new URL("../bin/relay.cjs", import.meta.url));
// A hook starts in the thread's folder, whose own deno.json must not apply.
const RUNTIME =
  "Deno" in globalThis ? [process.execPath, "run", "-A", "--quiet", "--no-config", "--no-lock"] : [process.execPath];
const MAX_CHARACTERS = 64 * 1024 * 1024;

/** Listens on a socket in a folder that only this user can enter. Each thread has a secret of its own. */
export async function startRelay(log: Log): Promise<Relay> {
  const handlers = new Map<string, RelayHandler>();
  const sockets = new Set<Socket>();

  async function answer(socket: Socket, handler: RelayHandler, payload: string): Promise<void> {
    const gone = new AbortController();
    socket.once("close", () => gone.abort());
    try {
      const { type, ...details } = await handler(JSON.parse(payload), gone.signal);
      socket.end(`${JSON.stringify({ exitCode: EXIT_CODES[type], ...details })}\n`);
    } catch (error) {
      log.failure("A relayed hook", error);
      socket.destroy();
    }
  }

  const server = createServer((socket) => {
    sockets.add(socket);
    socket.on("close", () => sockets.delete(socket)).on("error", () => {});
    // A request is two lines: the secret, and the payload.
    const lines = [""];
    socket.setEncoding("utf8").on("data", (text: string) => {
      const [rest, ...further] = text.split("\n");
      lines.push(`${lines.pop()}${rest}`, ...further);
      const [credential = "", payload = ""] = lines;
      const handler = handlers.get(credential);
      if ((lines.length > 1 && !handler) || credential.length + payload.length > MAX_CHARACTERS) socket.destroy();
      else if (handler && lines.length > 2) void answer(socket.removeAllListeners("data"), handler, payload);
    });
  });

  const folder = await mkdtemp(join(tmpdir(), "ch-"));
  const path = join(folder, "relay");
  const close = async (): Promise<void> => {
    server.close();
    for (const socket of sockets) socket.destroy();
    await rm(folder, { recursive: true, force: true });
  };
  try {
    await once(server.listen(path), "listening");
  } catch (cause) {
    await close();
    const message = `The hook relay cannot listen on ${path}: ${messageOf(cause)}. It needs Unix sockets and a short TMPDIR.`;
    throw new CodexError("hooks_untrusted", message, { cause });
  }
  server.unref();
  return {
    folder,
    close,
    open(handler) {
      // In this form, the redaction of logs and trajectories knows it for a secret.
      const credential = `token=${randomBytes(24).toString("hex")}`;
      handlers.set(credential, handler);
      return {
        command: (deadlineMs) => shellCommand([...RUNTIME, CLIENT, path, credential, String(deadlineMs)]),
        close: () => void handlers.delete(credential),
      };
    },
  };
}
