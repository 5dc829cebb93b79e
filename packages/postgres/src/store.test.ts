import { readFileSync } from "node:fs";
import { storeConformance } from "@codex-harness/bridge/conformance";
import { postgresStore } from "@codex-harness/postgres";
import pg from "pg";
import { expect, onTestFinished, test } from "vitest";
import { newSchema, sql } from "../../../test/postgres.js";
import { closing } from "../../../test/support.js";
import { allText, database, echo, fleet } from "./fleet.fixture.js";

const db = database();
const storeIn = (schema) => closing(postgresStore({ connectionString: db.url, schema }));

test.each(storeConformance(() => storeIn(db.schema())))("$name", ({ run }) => expect(run()).resolves.toBeUndefined());

test("hosts that start at once all get the tables, and a newer format is refused", async () => {
  const schema = db.schema();
  await Promise.all(Array.from({ length: 8 }, () => storeIn(schema).open()));
  expect(await sql(db.url, `UPDATE ${schema}.format SET version = 2 RETURNING version`)).toHaveLength(1);
  await expect(storeIn(schema).open()).rejects.toThrow("from a newer release");
});

test("it takes the host's own pool and leaves it open, and any schema name stays a name", async () => {
  const [pool, schema] = [new pg.Pool({ connectionString: db.url }), `${db.schema()} "; @x $&`];
  const store = postgresStore({ pool, schema });
  expect(await store.put("c", "record", 1, 0)).toBe(true);
  await store.close();
  await pool.query(`DROP SCHEMA ${pg.escapeIdentifier(schema)} CASCADE`);
  await pool.end();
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

test("format 1 opens, and its waiting message runs in the thread that it had", async () => {
  const made = await fleet(db, echo);
  const dump = readFileSync(new URL("../../../test/stores/postgres-1.sql", import.meta.url), "utf8");
  await sql(db.url, dump.replaceAll("format_one", made.schema));
  const { chat } = await made.host();
  const [first, second] = [await chat.outcome("1"), await chat.outcome("2")];
  expect([first.text, second.text, second.threadId, made.notices]).toEqual(["Re: One", "Re: Two", first.threadId, []]);
  expect(allText(made.model.requests[0])).toContain("Re: One");
});
