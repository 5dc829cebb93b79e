import { scriptedHome, stall } from "@codex-harness/testing";
import { resolveCodex } from "@codex-harness/transport";
import { ANSWER } from "../script.js";
import { assertAnswered, homeLike, startHost } from "./host-process.js";

/** From the kill of a host in mid-turn until another, whose Codex has yet to start, has gone on with that turn to its answer. */
export async function failoverMs(connectionString: string, leaseMs: number): Promise<number> {
  await using home = await scriptedHome([[stall(new Promise(() => {})), "Never"], ANSWER]);
  const store = { connectionString, leaseMs, schema: crypto.randomUUID() };
  const shared = { store, cwd: home.cwd, codexPath: await resolveCodex(), maxConcurrentTurns: 1 };
  const message = { conversationId: "room", text: "Hello" };
  await using owner = await startHost({ ...shared, codexHome: homeLike(home.codexHome) });
  assertAnswered(await owner.post(message));
  await home.model.request(0);
  await using heir = await startHost({ ...shared, codexHome: homeLike(home.codexHome) });

  const start = performance.now();
  owner.signal("SIGKILL");
  assertAnswered(await heir.post({ ...message, wait: true }));
  const elapsed = performance.now() - start;
  await heir.drain();
  return elapsed;
}
