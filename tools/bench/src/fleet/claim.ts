import assert from "node:assert/strict";
import { createBridge } from "@codex-harness/bridge";
import { postgresStore } from "@codex-harness/postgres";
import pg from "pg";
import type { Target } from "../clients/client.js";
import { median } from "../measure.js";

const ROUNDS = 501;

/** Makes the tables, and gives the statement with which a host claims its work in them. */
async function overhearClaim({ cwd, codexPath, codexHome }: Target, pool: pg.Pool, schema: string): Promise<string> {
  let claim: string | undefined;
  const query = (text: string, values?: unknown[]) => {
    if (text.includes("claimed AS")) claim = text;
    return pool.query(text, values);
  };
  const store = postgresStore({ pool: { query }, schema });
  await using bridge = await createBridge({ store, cwd, codex: { codexPath, codexHome } });
  assert.ifError((await bridge.conversation("due").send("Hello")).error);
  assert.ok(claim, "The host sent no statement that looks like a claim.");
  return claim;
}

/** The median time to claim the one conversation that is due, for each number of idle ones beside it. */
export async function claimMs(target: Target, url: string, sizes: number[]): Promise<{ value: number }[]> {
  const pool = new pg.Pool({ connectionString: url }).on("error", () => {});
  try {
    const all: { schema: string; claim: string; samples: number[] }[] = [];
    for (const size of sizes) {
      const schema = `idle_${size}`;
      all.push({ schema, claim: await overhearClaim(target, pool, schema), samples: [] });
      await pool.query(`
        INSERT INTO ${schema}.hosts VALUES ('bench', 'infinity', true);
        INSERT INTO ${schema}.conversations (key, id, epoch, posted, taken)
        SELECT md5(n::text), to_json(n::text), 1, 1, 1 FROM generate_series(1, ${size}) AS n;
        ANALYZE ${schema}.conversations`);
    }
    for (let round = 0; round < ROUNDS; round++) {
      for (const { schema, claim, samples } of all) {
        const owned = round === 0 ? `id = '"due"'` : "owner = 'bench'";
        await pool.query(`UPDATE ${schema}.conversations SET owner = NULL, due_since = now() WHERE ${owned}`);
        const start = performance.now();
        const { rowCount } = await pool.query(claim, ["bench", 16, [], [], false]);
        samples.push(performance.now() - start);
        assert.equal(rowCount, 1, "The claim did not find the conversation that is due.");
      }
    }
    return all.map(({ samples }) => ({ value: median(samples) }));
  } finally {
    await pool.end();
  }
}
