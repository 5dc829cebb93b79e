import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

/** Those that are still a Codex of this run, since pids are reused. The path of each home begins with `home`. */
export function liveServers(pids: number[], home: string): number[] {
  return pids.filter((pid) => {
    try {
      return readFileSync(`/proc/${pid}/environ`, "utf8").includes(`CODEX_HOME=${home}`);
    } catch {
      return false;
    }
  });
}

export async function assertServersEnd(pids: number[], home: string): Promise<void> {
  for (let waited = 0; liveServers(pids, home).length > 0 && waited < 10_000; waited += 100) await sleep(100);
  assert.deepEqual(liveServers(pids, home), [], "Servers were left running.");
}
