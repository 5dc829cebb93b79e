import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { type AddressInfo, createServer, type Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { checkOptions } from "@codex-harness/internal";
import { CodexError, PINNED_VERSION } from "@codex-harness/protocol";
import { join as shellCommand } from "shlex";
import { Recording } from "../recording.js";
import { type Behaviour, type FakeHandlers, handlersFor } from "./behaviour.js";
import { FAULTS, type FaultName } from "./faults.js";
import { type FakeCall, FakePeer, type Frame } from "./peer.js";
import { RELAY_PROGRAM } from "./relay.js";

export interface FakeOptions extends Behaviour {
  /** A ready-made misbehaviour. `turn` and `handlers` go on top of it. */
  fault?: FaultName;
}

export interface FakeServer extends AsyncDisposable {
  /** An executable that behaves like `codex`. It is a shell script, so it does not run on Windows. */
  readonly codexPath: string;
  /** Every process started from `codexPath`. */
  readonly peers: readonly FakePeer[];
  /** Every frame that clients sent. */
  readonly frames: readonly Frame[];
  /** Waits for the first frame with this method, or the first that matches. */
  frame(which: string | ((frame: Frame) => boolean)): Promise<Frame>;
  /** Ends its processes and deletes the executable. */
  close(): Promise<void>;
}

/** A scripted app-server, for faults that the real one will not produce on demand. */
export async function fakeServer(options: FakeOptions = {}): Promise<FakeServer> {
  checkOptions(options, { fault: "string", version: "string", turn: "function", handlers: "object" }, "fakeServer");
  const { fault, ...own } = options;
  const preset: Behaviour | undefined = fault ? FAULTS[fault] : {};
  if (!preset) throw new CodexError("invalid_option", `No fault is named ${fault}. Use one of ${Object.keys(FAULTS)}.`);
  const folder = await mkdtemp(join(tmpdir(), "codex-harness-fake-"));
  const behaviour = { ...preset, ...own, handlers: { ...preset.handlers, ...own.handlers } };
  const handlers = handlersFor(behaviour, join(folder, "home"));
  const token = randomUUID();
  const frames = new Recording<Frame>();
  const peers: FakePeer[] = [];
  const sockets = new Set<Socket>();

  async function serve(socket: Socket): Promise<void> {
    let peer: FakePeer | undefined;
    for await (const line of linesOf(socket)) {
      const frame = JSON.parse(line);
      if (peer) {
        frames.add(frame);
        dispatch(handlers, peer, frame);
        continue;
      }
      if (frame.token !== token) return void socket.destroy();
      peer = new FakePeer(frame, socket, frames);
      peers.push(peer);
      if (peer.args.includes("--version")) {
        void peer.write(`codex-cli ${own.version ?? PINNED_VERSION}\n`);
        break;
      }
    }
    if (!peer?.deaf) peer?.exit(0);
  }

  const server = createServer({ allowHalfOpen: true, noDelay: true }, (socket) => {
    sockets.add(socket.on("error", () => {}));
    serve(socket).catch(() => socket.destroy());
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const codexPath = join(folder, "codex");
  const relay = join(folder, "relay.mjs");
  await writeFile(relay, RELAY_PROGRAM);
  const runtime = "Deno" in globalThis ? [process.execPath, "run", "-A"] : [process.execPath];
  const command = shellCommand([...runtime, relay, String((server.address() as AddressInfo).port), token]);
  await writeFile(codexPath, `#!/bin/sh\nexec ${command} "$@"\n`, { mode: 0o700 });

  const close = async (): Promise<void> => {
    for (const socket of sockets) socket.destroy();
    server.close();
    await rm(folder, { recursive: true, force: true });
  };
  return {
    codexPath,
    peers,
    frames: frames.entries,
    frame: (which) => frames.find(typeof which === "string" ? (frame) => frame.method === which : which),
    close,
    [Symbol.asyncDispose]: close,
  };
}

function dispatch(handlers: FakeHandlers, peer: FakePeer, { id, method, params = {} }: Frame): void {
  if (id === undefined || method === undefined) return;
  const call: FakeCall = {
    peer,
    id,
    params,
    reply(result) {
      // A thread opens under the permission profile that was asked for, unless the reply names another.
      const opens = params?.permissions && typeof result === "object" && result && "thread" in result;
      peer.send({ id, result: opens ? { activePermissionProfile: { id: params.permissions }, ...result } : result });
    },
    fail: (message, code = -32600) => peer.send({ error: { code, message }, id }),
  };
  const refuse = (): void => {
    const known = Object.keys(handlers).map((name) => `\`${name}\``);
    call.fail(`Invalid request: unknown variant \`${method}\`, expected one of ${known.join(", ")}`);
  };
  const run = async (): Promise<unknown> => (handlers[method] ? handlers[method](call) : refuse());
  run().catch((error) => call.fail(`The fake server's handler threw: ${error}`, -32603));
}

// `readline` would also split at U+2028 on Node 24.
async function* linesOf(socket: Socket): AsyncGenerator<string> {
  let rest = "";
  for await (const chunk of socket.setEncoding("utf8").iterator({ destroyOnReturn: false })) {
    const lines = (chunk as string).split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop() ?? "";
    yield* lines;
  }
}
