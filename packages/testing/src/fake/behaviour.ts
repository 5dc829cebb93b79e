import { randomUUID } from "node:crypto";
import { mkdirSync } from "node:fs";
import { resolve, sep } from "node:path";
import { PINNED_VERSION, type ThreadStartResponse } from "@codex-harness/protocol";
import type { FakeCall } from "./peer.js";
import { FakeTurn } from "./turn.js";

export type FakeHandlers = Record<string, (call: FakeCall) => unknown>;

export interface Behaviour {
  /** The Codex version that it claims to be. Default: the pinned one. */
  version?: string;
  /** Plays each turn. Default: begins it and answers "OK". */
  turn?: (turn: FakeTurn) => unknown;
  /** By method. These replace the defaults, and a handler that does not reply leaves the request open. */
  handlers?: FakeHandlers;
}

/** A reply to `thread/start`, `thread/resume` or `thread/fork`. */
export function threadReply(id: string = randomUUID()): ThreadStartResponse {
  const shared = { cwd: "/", modelProvider: "fake" };
  const times = { createdAt: 0, updatedAt: 0 };
  const about = { cliVersion: PINNED_VERSION, ephemeral: false, preview: "", source: "vscode" } as const;
  return {
    ...shared,
    model: "fake-model",
    approvalPolicy: "never",
    approvalsReviewer: "user",
    sandbox: { type: "readOnly" },
    thread: { ...shared, ...times, ...about, id, sessionId: id, status: { type: "idle" }, turns: [] },
    // Not checked, so that a field which a newer pin requires does not stop the build.
  } as unknown as ThreadStartResponse;
}

function open(call: FakeCall, id?: string): void {
  call.reply({ ...threadReply(id), cwd: call.params.cwd ?? "/" });
}

function answerOk(turn: FakeTurn): void {
  turn.begin();
  turn.finish("OK");
}

/** Enough of a well-behaved Codex to start threads and run turns, with the test's changes on top. */
export function handlersFor(
  { version = PINNED_VERSION, turn: play = answerOk, handlers }: Behaviour,
  codexHome: string,
): FakeHandlers {
  const turns: FakeTurn[] = [];
  const turnsOf = (call: FakeCall): FakeTurn[] => turns.filter((turn) => turn.threadId === call.params.threadId);
  const platform = { codexHome, platformFamily: "unix", platformOs: "linux" };
  return {
    initialize: (call) => call.reply({ userAgent: `fake/${version} (Linux)`, ...platform }),
    "account/read": (call) => call.reply({ account: null, requiresOpenaiAuth: false }),
    "config/read": (call) => call.reply({ config: { mcp_servers: {} }, origins: {} }),
    "configRequirements/read": (call) => call.reply({ requirements: null }),
    "skills/list": (call) => call.reply({ data: [] }),
    "hooks/list": (call) => call.reply({ data: [] }),
    "fs/createDirectory"(call) {
      // A conversation with no cwd works in a folder of the home, which must exist.
      const path = resolve(String(call.params.path));
      if (path.startsWith(codexHome + sep)) mkdirSync(path, { recursive: true });
      call.reply({});
    },
    "fs/readDirectory": (call) => call.reply({ entries: [] }),
    "fs/writeFile": (call) => call.reply({}),
    "fs/remove": (call) => call.reply({}),
    // What a probe of a working sandbox sees.
    "command/exec": (call) => call.reply({ exitCode: 1, stdout: "ran\n", stderr: "Read-only file system\n" }),
    "thread/start": (call) => open(call),
    "thread/fork": (call) => open(call),
    "thread/resume": (call) => open(call, String(call.params.threadId)),
    "thread/read": (call) => call.reply({ thread: threadReply(String(call.params.threadId)).thread }),
    "thread/list": (call) => call.reply({ data: [] }),
    "thread/loaded/list": (call) => call.reply({ data: [] }),
    "thread/inject_items": (call) => call.reply({}),
    "thread/unsubscribe": (call) => call.reply({ status: "unsubscribed" }),
    "thread/backgroundTerminals/clean": (call) => call.reply({}),
    "thread/turns/list": (call) => {
      const records = turnsOf(call).map((turn) => turn.record);
      call.reply({ data: records.reverse() });
    },
    "turn/start": (call) => {
      const turn = new FakeTurn(call);
      turns.push(turn);
      return play(turn);
    },
    "turn/interrupt": (call) => {
      const running = turnsOf(call).find((turn) => turn.record.status === "inProgress");
      if (!running) return call.fail("no active turn to interrupt");
      call.reply({});
      running.complete("interrupted");
    },
    ...handlers,
  };
}
