import type { Ask, Client, Open, Target } from "./clients/client.js";

/** Resolves to the milliseconds that count. `load` imports the client, so that a workload can time that too. */
type Workload = (load: () => Promise<Open>, target: Target) => Promise<number>;

async function timed(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

async function askFor(ask: Ask, prompt: string, expected: number): Promise<void> {
  const length = await ask(prompt);
  if (length !== expected) throw new Error(`The answer has ${length} characters, not ${expected}.`);
}

const onOpenThread =
  (work: (ask: Ask) => Promise<number>): Workload =>
  async (load, target) => {
    const client = await (await load())(target);
    return work(await client.thread()).finally(() => client.close());
  };

export const WORKLOADS = {
  deltas: onOpenThread((ask) => timed(() => askFor(ask, "deltas 200000", 1_000_000))),
  async ready(load, target) {
    let client: Client | undefined;
    return timed(async () => {
      client = await (await load())(target);
      await client.thread();
    }).finally(() => client?.close());
  },
} satisfies Record<string, Workload>;
