// One host. It takes requests on stdin and reports on stdout, a JSON line apiece, and drains when stdin ends.
import { writeSync } from "node:fs";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { createBridge, type QueueMode, tool } from "@codex-harness/bridge";
import type { Target } from "../clients/client.js";
import { type StorePlace, storeAt } from "./store.js";

export interface Setup extends Target {
  store: StorePlace;
  maxConcurrentTurns: number;
}

/** `text` is also the message's id. With `wait`, the answer comes when the turn has ended. */
export interface Request {
  conversationId: string;
  text: string;
  queueMode?: QueueMode;
  wait?: boolean;
}

export interface Answer {
  /** Why the request must be made again. */
  error?: string;
  /** Why the message did not complete. */
  failure?: string;
  text?: string;
}

export type Report =
  | { type: "ready" }
  | { type: "answer"; to: number; answer: Answer }
  | { type: "server"; pid: number }
  | { type: "notice"; notice: string }
  | { type: "paid"; message: string }
  | { type: "reply"; id: string; inReplyTo: string[] };

/** Short, so that a deploy cuts some turns. */
const DRAIN_MS = 300;

const { store, cwd, maxConcurrentTurns, ...codex }: Setup = JSON.parse(process.argv[2] as string);
// A synchronous write is not lost to a kill.
const report = (line: Report): void => void writeSync(1, `${JSON.stringify(line)}\n`);

const pay = tool({
  name: "pay",
  description: "Pays for a message",
  input: { type: "object", properties: { message: { type: "string" } }, required: ["message"] },
  run(input) {
    report({ type: "paid", ...(input as { message: string }) });
    return sleep(50, "Paid");
  },
});

const bridge = await createBridge({
  store: storeAt(store),
  codex,
  cwd,
  tools: [pay],
  steerQuietMs: 20,
  maxConcurrentTurns,
  pool: { maxThreads: 30 },
  host: {
    deliver: (_, { id, inReplyTo }) => report({ type: "reply", id, inReplyTo }),
    onNotice: ({ type }) => report({ type: "notice", notice: type }),
    onOutcome() {},
  },
  logger: {
    debug(line) {
      const pid = /as process (\d+)/.exec(line)?.[1];
      if (pid) report({ type: "server", pid: Number(pid) });
    },
  },
});

async function post({ conversationId, text: id, queueMode = "followup", wait }: Request): Promise<Answer> {
  const chat = bridge.conversation(conversationId);
  await chat.enqueue(id, { id, queueMode });
  if (!wait) return {};
  const { status, text, error, queued } = await chat.outcome(id);
  return queued ? { error: "The host has closed." } : { text, failure: error && `${status}, ${error.message}` };
}

report({ type: "ready" });
let requests = 0;
for await (const line of createInterface({ input: process.stdin })) {
  const to = requests++;
  void post(JSON.parse(line))
    .catch((error: Error) => ({ error: error.message }))
    .then((answer) => report({ type: "answer", to, answer }));
}
await bridge.drain({ timeoutMs: DRAIN_MS });
