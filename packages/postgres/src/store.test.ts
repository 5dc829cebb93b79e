import { storeConformance } from "@codex-harness/bridge/conformance";
import { keyOf, prune } from "@codex-harness/bridge/internal";
import { postgresStore } from "@codex-harness/postgres";
import pg from "pg";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { newSchema, pooler, sql } from "../../../test/postgres.js";
import { commit, done, joined, tokensIn } from "../../../test/stores/support.js";
import { Database } from "./database.js";
import { database } from "./fleet.fixture.js";

const db = database();
const storeIn = (schema, url = db.url) => postgresStore({ connectionString: url, schema });

test.each(storeConformance(() => storeIn(db.schema())))("$name", ({ run }) => expect(run()).resolves.toBeUndefined());

describe("through PgBouncer", () => {
  let pooled;
  beforeAll(async () => {
    pooled = await pooler(db.url);
  });
  afterAll(() => pooled.close());

  test("polls bring work, commands and results from other processes", async () => {
    const schema = db.schema();
    const [owner, poster] = [await joined(storeIn(schema, pooled.url)), await joined(storeIn(schema, pooled.url))];
    const claimed = owner.until(async () => (await owner.claim({ toRun: 1 }))[0]);
    await poster.post("c", "1");
    const [claim, result] = [await claimed, poster.result("c", "2")];
    await poster.post("c", "2");
    await owner.until(() => owner.heard.has(claim));
    await commit(claim, { results: [done("2")] });
    expect(await result).toBe("Re: 2");
  });
});

test("hints bring them with no poll, and a store that was only opened can post and wait", async () => {
  vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
  onTestFinished(() => vi.useRealTimers());
  const schema = db.schema();
  const [store, tool] = [postgresStore({ connectionString: db.url, schema, leaseMs: 600_000 }), storeIn(schema)];
  const owner = await joined(store);
  const listeners = "SELECT FROM pg_stat_activity WHERE state = 'idle' AND strpos(query, $1) > 0";
  await expect.poll(() => sql(db.url, listeners, [`codex-harness ${keyOf(schema)}`])).toHaveLength(1);
  expect(await tool.open()).toEqual(await store.open());
  onTestFinished(() => Promise.all([tool.close(), store.close()]));
  const post = (token) => tool.post("c", { token, body: token }, { count: 1, size: 1 });
  owner.heard.clear();
  await post("1");
  await owner.until(() => owner.heard.has("work"));
  const [claim, result] = [await owner.own("c"), tool.result("c", "2", new AbortController().signal)];
  await post("2");
  await owner.until(() => owner.heard.has(claim));
  await commit(claim, { results: [done("2")] });
  expect(await result).toBe("Re: 2");
});

test("opening creates nothing, hosts that start at once all get the tables, and a newer format is refused", async () => {
  const schema = db.schema();
  await expect(storeIn(schema).open()).rejects.toThrow("has no store");
  await Promise.all(Array.from({ length: 8 }, () => joined(storeIn(schema))));
  expect(await sql(db.url, `UPDATE ${schema}.format SET version = 3 RETURNING version`)).toHaveLength(1);
  await expect(storeIn(schema).open()).rejects.toThrow("from a newer release");
  await expect(joined(storeIn(schema))).rejects.toThrow("from a newer release");
});

test("it takes the host's own pool and leaves it open, and any schema name stays a name", async () => {
  const [pool, schema] = [new pg.Pool({ connectionString: db.url, max: 1 }), `${db.schema()} "; @x $&`];
  const host = await joined(postgresStore({ pool, schema }));
  expect(await tokensIn(await host.own("c", "1"))).toEqual(["1"]);
  await host.leave();
  await pool.query(`DROP SCHEMA ${pg.escapeIdentifier(schema)} CASCADE`);
  await pool.end();
});

test("expired commands go, and with them the row of a conversation that was erased", async () => {
  const schema = db.schema();
  const host = await joined(storeIn(schema));
  const [gone, kept] = [await host.own("gone", "1"), await host.own("kept", "2", "3")];
  await commit(gone, { state: undefined, results: [done("1")], erase: { blank: null, note: null } });
  await commit(kept, { results: [done("2", { expiresAt: 1 }), done("3")] });
  await Promise.all([gone.release(), kept.release()]);
  const [database, clock] = [new Database({ connectionString: db.url, schema }), vi.spyOn(Date, "now")];
  onTestFinished(() => database.end().finally(() => clock.mockRestore()));
  clock.mockReturnValue(Date.now() + 600_000);
  await prune(database);
  const left = await database.query("SELECT id, token FROM @conversations FULL JOIN @commands USING (key)");
  expect(left).toEqual([{ id: '"kept"', token: '"3"' }]);
});

test("a certificate that is not trusted is no outage, and the error says what to do", async () => {
  const untrusted = Object.assign(new Error("self-signed certificate in certificate chain"), {
    code: "SELF_SIGNED_CERT_IN_CHAIN",
  });
  await expect(postgresStore({ pool: { query: () => Promise.reject(untrusted) } }).open()).rejects.toMatchObject({
    retryable: false,
    message: expect.stringMatching(/sslrootcert=FILE.*uselibpqcompat=true/),
  });
});

test.each([
  ["CREATE DATABASE NAME ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0", "needs UTF8"],
  ["CREATE DATABASE NAME|ALTER DATABASE NAME SET default_transaction_isolation = serializable", "read committed"],
])("a database that would lose messages is refused: %s", async (statements, advice) => {
  const name = newSchema();
  for (const statement of statements.split("|")) await sql(db.url, statement.replace("NAME", name));
  const store = postgresStore({ connectionString: Object.assign(new URL(db.url), { pathname: name }).href });
  onTestFinished(() => store.close().then(() => sql(db.url, `DROP DATABASE ${name} WITH (FORCE)`)));
  await expect(store.open()).rejects.toMatchObject({
    code: "invalid_option",
    message: expect.stringContaining(advice),
  });
});

test.each([
  [{}],
  [{ connectionString: "x", pool: {} }],
  [{ connectionString: "x", leaseMs: 1 }],
  [{ url: "x" }],
  [{ pool: {} }],
  [{ connectionString: "postgres://me:pass#word@127.0.0.1:port/db" }],
  ["x"],
])("%j is refused", (options) =>
  expect(() => postgresStore(options)).toThrow(expect.objectContaining({ code: "invalid_option" })),
);
