// What idle conversations cost a host that starts, and one that looks for work.
import assert from "node:assert/strict";
import { join } from "node:path";
import { createBridge } from "@codex-harness/bridge";
import Libsql from "libsql";
import type { Target } from "../clients/client.js";
import { sql } from "../fleet/cluster.js";
import { type StorePlace, storeAt } from "../fleet/store.js";
import { median } from "../timing.js";

const [STARTS, CLAIMS] = [9, 101];
const LIMITS = { count: 1000, size: 1000 };
const ignore = (): void => {};

/** A store with this many copies of a conversation that has had a turn. Its transcript is not copied. */
export async function storeWithIdle(
  count: number,
  { cwd, databaseUrl, codexPath, codexHome }: Target,
): Promise<StorePlace> {
  const schema = `idle_${count}`;
  const place = databaseUrl ? { connectionString: databaseUrl, schema } : join(codexHome, schema);
  {
    await using bridge = await createBridge({ store: storeAt(place), cwd, codex: { codexPath, codexHome } });
    assert.ifError((await bridge.conversation("room").send("Hello")).error);
  }
  const copies = `
    WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < ${count})
    INSERT INTO conversations (key, id, epoch, posted, seen, active_at, state)
    SELECT 'idle ' || n, '"' || n || '"', epoch, posted, seen, active_at, state FROM numbers, conversations`;
  if (typeof place === "string") {
    const database = new Libsql(join(place, "store.db"));
    database.exec(copies);
    database.close();
  } else await sql(place.connectionString, `SET search_path = ${schema}; ${copies}; ANALYZE conversations`);
  return place;
}

/** From `createBridge` until the host has read how much waits. */
export async function startMs(place: StorePlace, { cwd, codexPath, codexHome }: Target): Promise<number> {
  const samples: number[] = [];
  while (samples.length < STARTS) {
    const start = performance.now();
    await using bridge = await createBridge({ store: storeAt(place), cwd, codex: { codexPath, codexHome } });
    assert.ok((await bridge.health()).ready);
    samples.push(performance.now() - start);
  }
  return median(samples);
}

/** Claims the one conversation that is due. */
export async function claimMs(place: StorePlace): Promise<number> {
  const store = storeAt(place);
  const member = await store.join({ onWork: ignore, onCommand: ignore, onPeers: ignore, onError: ignore });
  await store.post("due", { token: "1", body: {} }, LIMITS);
  const samples: number[] = [];
  while (samples.length < CLAIMS) {
    const start = performance.now();
    const [claim] = await member.claim({ toRun: 16, toDeliver: 16, ids: [] });
    samples.push(performance.now() - start);
    assert.ok(claim, "The claim did not find the conversation that is due.");
    await claim.release();
  }
  await member.leave();
  return median(samples);
}
