// The host that the soak kills. It reports each server that it starts and each outcome, a JSON line apiece.
import { randomInt, randomUUID } from "node:crypto";
import { writeSync } from "node:fs";
import { createBridge, fileStore } from "@codex-harness/bridge";

export interface Setup {
  codexHome: string;
  cwd: string;
  store: string;
  conversations: number;
}

export type Report =
  { server: number } | { conversationId: string; message: string; status: string; error?: string; turnId?: string };

const SENDERS = 8;
const { codexHome, cwd, store, conversations }: Setup = JSON.parse(process.argv[2] as string);
const report = (line: Report): void => void writeSync(1, `${JSON.stringify(line)}\n`);

let stopping = false;
process.stdin.resume().on("end", () => {
  stopping = true;
});

await using bridge = await createBridge({
  codex: { codexHome },
  cwd,
  store: fileStore(store),
  steerQuietMs: 20,
  pool: { maxThreads: 30 },
  logger: {
    debug(line) {
      const pid = /as process (\d+)/.exec(line)?.[1];
      if (pid) report({ server: Number(pid) });
    },
  },
});

async function keepSending(): Promise<void> {
  while (!stopping) {
    const [conversationId, message] = [`room-${randomInt(conversations)}`, randomUUID()];
    const { status, error, turnId } = await bridge.conversation(conversationId).send(message);
    report({ conversationId, message, status, turnId, error: error?.code });
  }
}
await Promise.all(Array.from({ length: SENDERS }, keepSending));
