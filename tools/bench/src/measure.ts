import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import type { Target } from "./clients/client.js";
import type { WORKLOADS } from "./workloads.js";

export interface Sample {
  value: number;
  /** Peak memory. */
  mib: number;
}

/** A workload, and the name of the module in clients/ that runs it. */
export type Run = [workload: keyof typeof WORKLOADS, client: string];

export function median(values: number[]): number {
  return values.toSorted((a, b) => a - b)[values.length >> 1] ?? Number.NaN;
}

async function sample(run: Run, target: Target): Promise<Sample> {
  const args = ["--expose-gc", fileURLToPath(new URL("sample.js", import.meta.url)), ...run, JSON.stringify(target)];
  const { stdout, stderr } = await promisify(execFile)(process.execPath, args, { timeout: 600_000 });
  process.stderr.write(stderr);
  return JSON.parse(stdout.trim().split("\n").at(-1) as string);
}

/** Medians by name. The runs take turns, so that a busy spell of the machine slows them all. */
export async function measure<Name extends string>(
  runs: Record<Name, Run>,
  target: Target,
  rounds: number,
): Promise<Record<Name, Sample>> {
  const all = Object.entries<Run>(runs).map(([name, run]) => ({ name, run, samples: [] as Sample[] }));
  for (let round = 0; round < rounds; round++) {
    for (const { run, samples } of round % 2 ? all.toReversed() : all) samples.push(await sample(run, target));
  }
  const middle = (samples: Sample[]): Sample => ({
    value: median(samples.map(({ value }) => value)),
    mib: median(samples.map(({ mib }) => mib)),
  });
  return Object.fromEntries(all.map(({ name, samples }) => [name, middle(samples)])) as Record<Name, Sample>;
}
