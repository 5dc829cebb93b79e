import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import type { Client, Target } from "./clients/client.js";
import { homeLike } from "./fleet/host-process.js";
import { askFor, inTurns, loadClient, median, timed } from "./timing.js";
import type { WORKLOADS } from "./workloads.js";

interface Sample {
  value: number;
  /** Peak memory. */
  mib: number;
}

/** The name of a module in clients/, and what its target has of its own. */
type Contender = [client: string, own?: Partial<Target>];
type Run = [workload: keyof typeof WORKLOADS, ...Contender];

const WARM_UP_TURNS = 3;

const mediansOf = <Name extends string>(named: Record<Name, unknown>, samples: number[][]): Record<Name, number> =>
  Object.fromEntries(Object.keys(named).map((name, at) => [name, median(samples[at] ?? [])])) as Record<Name, number>;

async function sample([workload, client, own]: Run, target: Target): Promise<Sample> {
  const script = fileURLToPath(new URL("sample.js", import.meta.url));
  const args = ["--expose-gc", script, workload, client, JSON.stringify({ ...target, ...own })];
  const { stdout, stderr } = await promisify(execFile)(process.execPath, args, { timeout: 600_000 });
  process.stderr.write(stderr);
  return JSON.parse(stdout.trim().split("\n").at(-1) as string);
}

/** Medians by name, with a process for each sample. `peak` has the memory. */
export async function measure<Name extends string>(
  runs: Record<Name, Run>,
  target: Target,
  rounds: number,
): Promise<Record<Name, number> & { peak: Record<Name, number> }> {
  const takers = Object.values<Run>(runs).map((run) => () => sample(run, target));
  const samples = await inTurns(takers, rounds);
  const of = (field: keyof Sample) => samples.map((own) => own.map((one) => one[field]));
  return { ...mediansOf(runs, of("value")), peak: mediansOf(runs, of("mib")) };
}

/** The median time of a turn, by name. The clients share this process and alternate turn by turn, each in a home of its own. */
export async function sideBySide<Name extends string>(
  contenders: Record<Name, Contender>,
  target: Target,
  rounds: number,
  prompt?: string,
): Promise<Record<Name, number>> {
  const [clients, takers] = [[] as Client[], [] as (() => Promise<number>)[]];
  try {
    for (const [name, own] of Object.values<Contender>(contenders)) {
      const client = await (await loadClient(name))({ ...target, codexHome: homeLike(target.codexHome), ...own });
      clients.push(client);
      const ask = await client.thread();
      takers.push(() => timed(() => askFor(ask, prompt)));
    }
    await inTurns(takers, WARM_UP_TURNS);
    return mediansOf(contenders, await inTurns(takers, rounds));
  } finally {
    await Promise.all(clients.map((client) => client.close()));
  }
}
