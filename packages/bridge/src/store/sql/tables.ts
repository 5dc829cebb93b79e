// The tables that SQLite and PostgreSQL both have. In a statement, `@name` stands for the store's table of that name.
import { createHash, randomUUID } from "node:crypto";
import { CodexError } from "@codex-harness/protocol";

/** The version of the tables. A change needs a migration, and a fixture of the old version. */
export const FORMAT = 2;

export interface Reader {
  query<Row>(text: string, values?: unknown[]): Promise<Row[]>;
}

/** A database, for the statements that are the same in both. */
export interface Sql extends Reader {
  /** Makes all the changes, in order, or none. They share the values, and none relies on another's. */
  atomically(texts: string[], values: unknown[]): Promise<void>;
  /** The condition that no host owns the conversation `c`. */
  readonly unowned: string;
}

/** An id may be long, and may hold a NUL or half a character, which `text` refuses. JSON escapes both. */
export const keyOf = (id: string): string => createHash("sha256").update(JSON.stringify(id)).digest("base64url");

/**
 * Each `key` is the hash of an id, and `name` is a type of text that sorts by bytes. Ids, tokens and values are JSON in
 * `text`, since `jsonb` refuses NUL. Times are as from `Date.now()`.
 */
export const tablesWith = (name: string): string => `
  CREATE TABLE @format (version integer NOT NULL, id text NOT NULL);
  INSERT INTO @format VALUES (${FORMAT}, '${randomUUID()}');

  CREATE TABLE @conversations (
    key ${name} PRIMARY KEY,
    id text NOT NULL,
    epoch bigint NOT NULL DEFAULT 0,
    posted bigint NOT NULL,
    seen bigint NOT NULL DEFAULT 0,
    active_at double precision NOT NULL,
    run_at double precision,
    deliver_at double precision,
    activity text NOT NULL DEFAULT 'idle',
    held text NOT NULL DEFAULT '[]',
    state text
  );
  CREATE INDEX to_run ON @conversations (run_at) WHERE run_at IS NOT NULL;
  CREATE INDEX to_deliver ON @conversations (deliver_at) WHERE deliver_at IS NOT NULL;
  CREATE INDEX at_work ON @conversations (key) WHERE activity <> 'idle';
  CREATE INDEX stateless ON @conversations (key) WHERE state IS NULL;

  CREATE TABLE @commands (
    key ${name} NOT NULL,
    token text NOT NULL,
    position bigint NOT NULL,
    message_key text,
    unique_key text,
    size bigint,
    due_at double precision,
    expires_at double precision,
    result text,
    ids text,
    body text,
    data bytea,
    PRIMARY KEY (key, token)
  );
  CREATE INDEX inbox ON @commands (key, position, size, due_at) WHERE result IS NULL;
  CREATE INDEX by_message ON @commands (key, message_key, position) WHERE message_key IS NOT NULL;
  CREATE UNIQUE INDEX by_unique_key ON @commands (key, unique_key) WHERE unique_key IS NOT NULL;
  CREATE INDEX by_expiry ON @commands (expires_at) WHERE expires_at IS NOT NULL;

  CREATE TABLE @records (
    key ${name} NOT NULL,
    kind ${name} NOT NULL,
    name ${name} NOT NULL,
    place bigint NOT NULL,
    value text,
    bytes bytea,
    PRIMARY KEY (key, kind, name, place)
  );
  CREATE INDEX by_decision ON @records (name) WHERE kind = 'decision';

  CREATE TABLE @erasures (at double precision NOT NULL, note text NOT NULL);
  CREATE INDEX by_time ON @erasures (at);`;

export function refuseNewer(what: string, version: number): void {
  if (version <= FORMAT) return;
  throw new CodexError("store_damaged", `${what} has format ${version}, from a newer release. Upgrade codex-harness.`);
}

/** The condition that the conversation `c` has neither a state nor work. */
export const IS_VACANT = `c.state IS NULL AND c.run_at IS NULL AND c.deliver_at IS NULL
  AND NOT EXISTS (SELECT 1 FROM @commands WHERE key = c.key AND result IS NULL)`;

export const PRUNE_EVERY_MS = 60_000;
const PRUNED_AT_ONCE = 1000;

/** Drops expired commands, and then the rows of conversations that have nothing left. */
export async function prune(sql: Sql): Promise<void> {
  const expired = `DELETE FROM @commands WHERE (key, token) IN
    (SELECT key, token FROM @commands WHERE expires_at <= $1 LIMIT ${PRUNED_AT_ONCE}) RETURNING 1`;
  while ((await sql.query(expired, [Date.now()])).length === PRUNED_AT_ONCE);
  await sql.query(`DELETE FROM @conversations AS c WHERE ${IS_VACANT} AND ${sql.unowned}
    AND NOT EXISTS (SELECT 1 FROM @commands WHERE key = c.key) AND NOT EXISTS (SELECT 1 FROM @records WHERE key = c.key)`);
}
