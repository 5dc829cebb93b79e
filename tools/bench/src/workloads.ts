import type { Ask, Client, Open, Target } from "./clients/client.js";
import { askFor, inTurns, median, medianOf, timed } from "./timing.js";

/** Resolves to its figure, in milliseconds unless it says otherwise. `load` imports the client, so that a workload can time that too. */
type Workload = (load: () => Promise<Open>, target: Target) => Promise<number>;

const onOpenClient =
  (work: (client: Client) => Promise<number>): Workload =>
  async (load, target) => {
    const client = await (await load())(target);
    return work(client).finally(() => client.close());
  };

const onOpenThread = (work: (ask: Ask) => Promise<number>): Workload =>
  onOpenClient(async (client) => work(await client.thread()));

const coldTurn: Workload = async (load, target) => {
  let client: Client | undefined;
  return timed(async () => {
    client = await (await load())(target);
    await askFor(await client.thread());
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
  await afterTurns(ask, 500);
  const before = heapMib();
  await afterTurns(ask, 1000);
  return heapMib() - before;
}

const frame = (bytes: number): Workload => onOpenThread((ask) => timed(() => askFor(ask, `frame ${bytes}`, bytes)));

const listing = (threads: number): Workload =>
  onOpenThread(async (list) => {
    await askFor(list, "", threads);
    return medianOf(3, () => askFor(list, "", threads));
  });

/** The time of a long conversation's message, as a multiple of a short one's. */
async function slowdown(client: Client): Promise<number> {
  const asks = [await afterTurns(await client.thread(), 1000), await afterTurns(await client.thread(), 10)];
  const takers = asks.map((ask) => () => timed(() => askFor(ask)));
  const [long = [], short = []] = await inTurns(takers, 51);
  return median(long) / median(short);
}

/** User and system time of all this process's threads, and not of its server. */
async function cpuPerMessage(ask: Ask): Promise<number> {
  const count = 300;
  await afterTurns(ask, count);
  const before = process.cpuUsage();
  await afterTurns(ask, count);
  const { user, system } = process.cpuUsage(before);
  return (user + system) / 1000 / count;
}

export const WORKLOADS = {
  deltas: onOpenThread((ask) => timed(() => askFor(ask, "deltas 200000", 1_000_000))),
  coldTurn,
  prestartedTurn: onOpenClient((client) => timed(async () => askFor(await client.thread()))),
  laterTurns: onOpenThread(async (ask) => {
    await afterTurns(ask, 2);
    return medianOf(11, () => askFor(ask));
  }),
  fiftyAtOnce: onOpenClient((client) =>
    timed(() => Promise.all(Array.from({ length: 50 }, async () => askFor(await client.thread())))),
  ),
  frame8: frame(8_000_000),
  frame80: frame(80_000_000),
  list1000: listing(1000),
  list5000: listing(5000),
  slowdown: onOpenClient(slowdown),
  cpuPerMessage: onOpenThread(cpuPerMessage),
  heapGrowth: onOpenThread(heapGrowth),
  heapGrowthOverThreads: onOpenClient((client) => heapGrowth(async (prompt) => (await client.thread())(prompt))),
} satisfies Record<string, Workload>;
