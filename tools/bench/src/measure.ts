import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import type { Target } from "./clients/client.js";

export interface Sample {
  ms: number;
  mib: number;
}

export function median(values: number[]): number {
  return values.toSorted((a, b) => a - b)[values.length >> 1] ?? Number.NaN;
}

/** Medians by client. The clients take turns, so that a busy spell of the machine slows them all. */
export async function measure(
  workload: string,
  clients: string[],
  target: Target,
  rounds: number,
): Promise<Record<string, Sample>> {
  const script = fileURLToPath(new URL("sample.js", import.meta.url));
  const samples = new Map(clients.map((client) => [client, [] as Sample[]]));
  for (let round = 0; round < rounds; round++) {
    for (const client of round % 2 ? clients.toReversed() : clients) {
      const args = [script, workload, client, JSON.stringify(target)];
      const { stdout, stderr } = await promisify(execFile)(process.execPath, args, { timeout: 300_000 });
      process.stderr.write(stderr);
      samples.get(client)?.push(JSON.parse(stdout));
    }
  }
  const middle = (all: Sample[]): Sample => ({ ms: median(all.map((s) => s.ms)), mib: median(all.map((s) => s.mib)) });
  return Object.fromEntries([...samples].map(([client, all]) => [client, middle(all)]));
}
