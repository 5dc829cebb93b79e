// One host of a fleet. It takes requests on stdin and reports on stdout, a JSON line apiece, and drains when stdin ends.
import { writeSync } from "node:fs";
import { createInterface } from "node:readline";
import { createBridge } from "@codex-harness/bridge";
import { type PostgresOptions, postgresStore } from "@codex-harness/postgres";
import type { Target } from "../clients/client.js";

export interface Setup extends Target {
  store: PostgresOptions;
  maxConcurrentTurns: number;
}

/** `text` is also the message's id. With `wait`, the answer comes when the turn has ended. */
export interface Request {
  conversationId: string;
  text: string;
  wait?: boolean;
}

export type Report =
  | { type: "ready" }
  | { type: "answer"; text: string; error?: string }
  | { type: "server"; pid: number }
  | { type: "reply"; conversationId: string; text: string };

const { store, cwd, maxConcurrentTurns, ...codex }: Setup = JSON.parse(process.argv[2] as string);
// A synchronous write is not lost to a kill.
const report = (line: Report): void => void writeSync(1, `${JSON.stringify(line)}\n`);

const bridge = await createBridge({
  store: postgresStore(store),
  codex,
  cwd,
  queueMode: "followup",
  maxConcurrentTurns,
  pool: { maxThreads: 30 },
  host: { deliver: (conversationId, { text }) => report({ type: "reply", conversationId, text }), onOutcome() {} },
  logger: {
    debug(line) {
      const pid = /as process (\d+)/.exec(line)?.[1];
      if (pid) report({ type: "server", pid: Number(pid) });
    },
  },
});

async function post({ conversationId, text, wait }: Request): Promise<Error | undefined> {
  const chat = bridge.conversation(conversationId);
  await chat.enqueue(text, { id: text });
  return wait ? (await chat.outcome(text)).error : undefined;
}

report({ type: "ready" });
for await (const line of createInterface({ input: process.stdin })) {
  const request: Request = JSON.parse(line);
  void post(request)
    .catch((error: Error) => error)
    .then((error) => report({ type: "answer", text: request.text, error: error?.message }));
}
await bridge.drain();
