// How many bytes a bridge writes for work that piles up. It needs Linux, which counts them.
import assert from "node:assert/strict";
import { mkdtempSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { type Bridge, type BridgeOptions, createBridge, fileStore } from "@codex-harness/bridge";
import type { Target } from "../clients/client.js";

const written = (): number => Number(/^wchar: (\d+)/m.exec(readFileSync("/proc/self/io", "utf8"))?.[1]);
const numbers = (count: number): number[] => Array.from({ length: count }, (_, at) => at);
const answer = async (bridge: Bridge, id: string): Promise<void> =>
  assert.ifError((await bridge.conversation(id).send("Hello")).error);

interface Pile {
  options: BridgeOptions;
  /** Resolves when the pile has been made and worked off, or as far as the host allows. */
  run(bridge: Bridge, count: number): Promise<unknown>;
}

export const PILES = {
  "waiting messages": {
    options: { queueMode: "followup" },
    run: (bridge, count) => Promise.all(numbers(count).map(() => answer(bridge, "room"))),
  },
  "undelivered replies": {
    options: { host: { deliver: () => Promise.reject(new Error("The chat is down.")) }, logger: {} },
    async run(bridge, count) {
      for (const _ of numbers(count)) await answer(bridge, "room");
    },
  },
  "busy conversations": {
    options: { maxConcurrentTurns: 1 },
    run: (bridge, count) => Promise.all(numbers(count).map((at) => answer(bridge, `room ${at}`))),
  },
} satisfies Record<string, Pile>;

/** What goes down the pipe to the server counts too. */
export async function bytesFor(
  { options, run }: Pile,
  count: number,
  { cwd, codexPath, codexHome }: Target,
): Promise<number> {
  const store = fileStore(mkdtempSync(join(codexHome, "store-")));
  await using bridge = await createBridge({
    host: { deliver() {} },
    ...options,
    store,
    cwd,
    codex: { codexPath, codexHome },
  });
  const before = written();
  await run(bridge, count);
  return written() - before;
}
