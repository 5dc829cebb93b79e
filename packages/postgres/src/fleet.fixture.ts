import { copyFileSync } from "node:fs";
import { join } from "node:path";
import { createBridge } from "@codex-harness/bridge";
import { postgresStore } from "@codex-harness/postgres";
import { afterAll, beforeAll, expect } from "vitest";
import { cluster, newSchema, sql } from "../../../test/postgres.js";
import { closing, folder, home } from "../../../test/support.js";

/** A turn that goes on in another home ends in Codex's note of the new paths, which is no message. */
export const promptOf = ({ messages }) =>
  messages.findLast(({ role, text }) => role === "user" && !text.startsWith("<environment_context>")).text;
export const echo = (request) => request.toolOutput ?? `Re: ${promptOf(request)}`;
/** The options of a host that only posts. It would fail if it started a Codex. */
export const POSTER = { maxConcurrentTurns: 0, codex: { codexPath: "/no/codex" } };
export const allText = ({ messages }) => messages.map(({ text }) => text).join("\n");
export const repliesIn = (request) => allText(request).match(/Re: \w+/g) ?? [];
export const timesSaid = ({ messages }, text) => messages.filter((one) => one.text === text).length;

/** The database of a test file: `DATABASE_URL`, or a cluster of its own. */
export function database({ own = false } = {}) {
  const made = { url: own ? undefined : process.env.DATABASE_URL, schemas: [] };
  made.schema = () => made.schemas[made.schemas.push(newSchema()) - 1];
  beforeAll(async () => void (made.url || Object.assign(made, await cluster())));
  afterAll(async () => {
    if (made.close) return made.close();
    for (const schema of made.schemas) await sql(made.url, `DROP SCHEMA IF EXISTS ${schema} CASCADE`);
  });
  return made;
}

/** Hosts on one schema and one scripted model, each with a Codex home of its own. */
export async function fleet(db, script, { home: homeOptions, ...shared } = {}) {
  const { codexHome: first, cwd, model } = await home(script, homeOptions);
  const [schema, delivered, notices] = [db.schema(), [], []];
  const newHome = () => {
    const path = folder();
    copyFileSync(join(first, "config.toml"), join(path, "config.toml"));
    return path;
  };
  const host = async ({ codexHome = newHome(), leaseMs, url = db.url, pool, ...changes } = {}) => {
    const options = { cwd, steerQuietMs: 1, ...shared, ...changes };
    const recording = { deliver: (_, reply) => delivered.push(reply), onNotice: (notice) => notices.push(notice) };
    const store = postgresStore({ ...(pool ? { pool } : { connectionString: url }), schema, leaseMs });
    const codex = options.codex?.url ? options.codex : { codexHome, ...options.codex };
    const bridge = closing(await createBridge({ store, ...options, codex, host: { ...recording, ...options.host } }));
    return { bridge, chat: bridge.conversation("room"), codexHome };
  };
  const rows = (text) => sql(db.url, text.replaceAll("@", `${schema}.`));
  /** Makes the rows that `when` picks slow to write. `event` is as in a trigger, such as "INSERT ON @records". */
  const slowDown = (event, when = "true") =>
    rows(`
      CREATE OR REPLACE FUNCTION @slow() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(0.3); RETURN NEW; END';
      CREATE TRIGGER slow BEFORE ${event} FOR EACH ROW WHEN (${when}) EXECUTE FUNCTION @slow()`);
  /** The stored state of the only conversation. */
  const state = async () => JSON.parse((await rows("SELECT state FROM @conversations"))[0]?.state ?? "{}");
  /** Resolves once this many hosts have told the others that they run turns. */
  const soundHosts = (count) =>
    expect.poll(() => rows(`SELECT FROM @members WHERE note LIKE '%"isSound":true%'`)).toHaveLength(count);
  return { host, slowDown, state, soundHosts, model, cwd, schema, delivered, notices, rows, newHome, codexHome: first };
}
