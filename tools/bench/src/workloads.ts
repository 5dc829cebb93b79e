import { spawnSync } from "node:child_process";
import type { Ask, Client, Open, Target } from "./clients/client.js";
import { median } from "./measure.js";
import { ANSWER, TOOL_CALLS, TOOL_PROMPT } from "./script.js";

/** Resolves to the milliseconds that count. `load` imports the client, so that a workload can time that too. */
type Workload = (load: () => Promise<Open>, target: Target) => Promise<number>;

async function timed(work: () => unknown): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

async function medianOf(times: number, work: () => unknown): Promise<number> {
  const samples: number[] = [];
  while (samples.length < times) samples.push(await timed(work));
  return median(samples);
}

async function askFor(ask: Ask, prompt = "Hello", expected = ANSWER.length): Promise<void> {
  const length = await ask(prompt);
  if (length !== expected) throw new Error(`The answer has ${length} characters, not ${expected}.`);
}

const onOpenClient =
  (work: (client: Client) => Promise<number>): Workload =>
  async (load, target) => {
    const client = await (await load())(target);
    return work(client).finally(() => client.close());
  };

const onOpenThread = (work: (ask: Ask) => Promise<number>): Workload =>
  onOpenClient(async (client) => work(await client.thread()));

const fromImport =
  (work: (ask: Ask) => unknown): Workload =>
  async (load, target) => {
    let client: Client | undefined;
    return timed(async () => {
      client = await (await load())(target);
      await work(await client.thread());
    }).finally(() => client?.close());
  };

export const WORKLOADS = {
  deltas: onOpenThread((ask) => timed(() => askFor(ask, "deltas 200000", 1_000_000))),
  ready: fromImport(() => {}),
  runtimeStart: () => medianOf(11, () => spawnSync(process.execPath, ["-e", ""])),
  toolCall: onOpenThread(async (ask) => {
    await askFor(ask);
    return (await timed(() => askFor(ask, TOOL_PROMPT))) / TOOL_CALLS;
  }),
} satisfies Record<string, Workload>;
