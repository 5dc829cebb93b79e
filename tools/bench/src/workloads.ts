import { spawnSync } from "node:child_process";
import type { Ask, Client, Open, Target } from "./clients/client.js";
import { median } from "./measure.js";
import { ANSWER, COMMAND_PROMPT, TOOL_CALLS, TOOL_PROMPT } from "./script.js";

/** Resolves to its figure, in milliseconds unless it says otherwise. `load` imports the client, so that a workload can time that too. */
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

async function afterTurns(ask: Ask, count: number): Promise<Ask> {
  for (let done = 0; done < count; done++) await askFor(ask);
  return ask;
}

function heapMib(): number {
  globalThis.gc?.();
  return process.memoryUsage().heapUsed / 2 ** 20;
}

/** In MiB. */
async function heapGrowth(ask: Ask): Promise<number> {
  await afterTurns(ask, 1000);
  const before = heapMib();
  await afterTurns(ask, 2000);
  return heapMib() - before;
}

const frame = (bytes: number): Workload => onOpenThread((ask) => timed(() => askFor(ask, `frame ${bytes}`, bytes)));

const listing = (threads: number): Workload =>
  onOpenThread(async (list) => {
    await askFor(list, "", threads);
    return medianOf(3, () => askFor(list, "", threads));
  });

/** Code is warm in both cases, so that only the conversation's length differs. */
const nthMessage = (earlier: number): Workload =>
  onOpenClient(async (client) => {
    await afterTurns(await client.thread(), 1000 - earlier);
    const ask = await afterTurns(await client.thread(), earlier);
    return medianOf(101, () => askFor(ask));
  });

export const WORKLOADS = {
  deltas: onOpenThread((ask) => timed(() => askFor(ask, "deltas 200000", 1_000_000))),
  ready: fromImport(() => {}),
  coldTurn: fromImport(askFor),
  prestartedTurn: onOpenClient((client) => timed(async () => askFor(await client.thread()))),
  laterTurns: onOpenThread(async (ask) => {
    await afterTurns(ask, 3);
    return medianOf(21, () => askFor(ask));
  }),
  commandTurn: onOpenThread(async (ask) => {
    await askFor(ask, COMMAND_PROMPT);
    return medianOf(11, () => askFor(ask, COMMAND_PROMPT));
  }),
  hundredAtOnce: onOpenClient((client) =>
    timed(() => Promise.all(Array.from({ length: 100 }, async () => askFor(await client.thread())))),
  ),
  frame8: frame(8_000_000),
  frame80: frame(80_000_000),
  list1000: listing(1000),
  list10000: listing(10_000),
  message10: nthMessage(10),
  message1000: nthMessage(1000),
  heapGrowth: onOpenThread(heapGrowth),
  heapGrowthOverThreads: onOpenClient((client) => heapGrowth(async (prompt) => (await client.thread())(prompt))),
  runtimeStart: () => medianOf(11, () => spawnSync(process.execPath, ["-e", ""])),
  toolCall: onOpenThread(async (ask) => {
    await askFor(ask);
    return (await timed(() => askFor(ask, TOOL_PROMPT))) / TOOL_CALLS;
  }),
} satisfies Record<string, Workload>;
