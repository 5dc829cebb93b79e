import assert from "node:assert/strict";
import { scriptedHome, stall } from "@codex-harness/testing";
import { resolveCodex } from "@codex-harness/transport";
import { ANSWER } from "../script.js";
import { homeLike, startHost } from "./host-process.js";

/** From the kill of a host in mid-turn until another, whose Codex has yet to start, has answered the waiting message. */
export async function failoverMs(connectionString: string, leaseMs: number): Promise<number> {
  await using home = await scriptedHome([[stall(new Promise(() => {})), "Never"], ANSWER]);
  const store = { connectionString, leaseMs, schema: crypto.randomUUID() };
  const shared = { store, cwd: home.cwd, codexPath: await resolveCodex(), maxConcurrentTurns: 1 };
  const next = { conversationId: "room", text: "Next" };
  await using owner = await startHost({ ...shared, codexHome: homeLike(home.codexHome) });
  assert.ifError(await owner.post({ conversationId: "room", text: "Hold" }));
  await home.model.request(0);
  await using heir = await startHost({ ...shared, codexHome: homeLike(home.codexHome) });
  assert.ifError(await heir.post(next));

  const start = performance.now();
  owner.signal("SIGKILL");
  assert.ifError(await heir.post({ ...next, wait: true }));
  const elapsed = performance.now() - start;
  await heir.drain();
  return elapsed;
}
