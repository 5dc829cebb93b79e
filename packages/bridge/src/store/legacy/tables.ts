// PostgreSQL's tables of format 1.

import type { StoredRecord } from "../../api/store.js";
import { REMEMBER_MS } from "../../state/commands.js";
import type { RolloutFile } from "../../state/state.js";
import { digestOf, PIECE_BYTES, TAIL_BYTES } from "../pieces.js";
import { adoptInto, COPY_MARK } from "../sql/moving.js";
import type { Sql } from "../sql/tables.js";
import { convert, parseRecord } from "./conversation.js";
import type { OldCommand, OldSettled } from "./shapes.js";

const TABLES = ["hosts", "conversations", "records", "commands", "decisions", "rollouts", "format"];
/** PostgreSQL unpacks a value from its start for each read. */
const READ_BYTES = 8 * PIECE_BYTES;

/** The SQLSTATE with which `SET_OLD_TABLES_ASIDE` fails while a host of the old release is alive. */
export const OLD_HOST_IS_ALIVE = "CH001";

/** From then on every write of the old release fails, for a missing table or column. */
export const SET_OLD_TABLES_ASIDE = `
  LOCK @hosts;
  IF EXISTS (SELECT FROM @hosts WHERE lease_until > clock_timestamp()) THEN RAISE SQLSTATE '${OLD_HOST_IS_ALIVE}'; END IF;
  ${TABLES.map((name) => `ALTER TABLE @${name} RENAME TO old_${name};`).join(" ")}`;

/** While this table is there, the migration is not over. */
export const OLD_TABLE = "old_format";

/** Hosts that start together may all do this, and after a kill the next one goes on. */
export async function migrateTables(sql: Sql): Promise<void> {
  // A host that has fallen behind must not bring back what was forgotten after another had finished.
  const whileUnfinished: Sql = {
    unowned: sql.unowned,
    query: (text, values) => sql.query(text, values),
    atomically: (texts, values) => sql.atomically([`DELETE FROM @${OLD_TABLE} WHERE false`, ...texts], values),
  };
  const text = "SELECT key, id FROM @old_conversations WHERE key > $1 ORDER BY key LIMIT 8";
  for (let after: string | undefined = ""; after !== undefined; ) {
    const rows: { key: string; id: string }[] = await sql.query(text, [after]);
    const migrations = rows.map(({ key, id }) => migrateConversation(whileUnfinished, key, JSON.parse(id)));
    // None may still be at work when a failure is reported.
    await Promise.allSettled(migrations);
    await Promise.all(migrations);
    after = rows.at(-1)?.key;
  }
  await sql.query(`DROP TABLE ${TABLES.map((name) => `@old_${name}`)}`);
}

async function migrateConversation(sql: Sql, key: string, id: string): Promise<void> {
  const text = "SELECT name, value, revision FROM @old_records WHERE key = $1";
  const rows = await sql.query<{ name: string; value: string; revision: number }>(text, [key]);
  const { settled, commands } = await commandsOf(sql, key);
  if (rows.length + commands.length === 0) return;
  const values = new Map(rows.map(({ name, value }) => [name, value]));
  const get = async (name: string): Promise<unknown> => {
    const value = values.get(name);
    return value === undefined ? undefined : parseRecord(name, value);
  };
  const adoption = await convert({ get, names: [...values.keys()], settled, commands });
  const { state, records } = adoption;
  if (rows.some(({ name, revision }) => name === "copy" && revision === 2)) records.push(COPY_MARK);
  if (state.damage) {
    state.damage += ' Its old records are kept, under the kind "damaged".';
    records.push(...rows.map(({ name, value }) => ({ kind: "damaged", name, index: 0, value })));
  }

  const { thread } = state;
  // The thread's own file comes last.
  const parts = await sql.query<Part>(
    `SELECT thread, name, start, length(bytes) AS size FROM @old_rollouts WHERE key = $1 AND thread = $2
    ORDER BY strpos(name, thread) > 0, name, start`,
    [key, thread?.id ?? ""],
  );
  const files = [...new Set(parts.map(({ name }) => name))].map((path) => parts.filter(({ name }) => name === path));
  if (thread && files.length > 0) thread.rollout = await Promise.all(files.map((file) => describe(sql, key, file)));
  async function* all(): AsyncGenerator<StoredRecord> {
    yield* records;
    for (const [number, file] of files.entries()) yield* piecesOf(sql, key, file, number);
  }
  await adoptInto(sql, id, { ...adoption, records: all() });
}

interface Part {
  thread: string;
  name: string;
  start: string;
  size: number;
}

async function read(sql: Sql, key: string, { thread, name, start }: Part, from: number): Promise<Buffer> {
  const text = `SELECT substring(bytes FROM $5::integer FOR ${READ_BYTES}) AS bytes FROM @old_rollouts
    WHERE key = $1 AND thread = $2 AND name = $3 AND start = $4`;
  const rows = await sql.query<{ bytes: Buffer }>(text, [key, thread, name, start, from + 1]);
  return rows[0]?.bytes ?? Buffer.alloc(0);
}

async function describe(sql: Sql, key: string, file: Part[]): Promise<RolloutFile> {
  let tail = Buffer.alloc(0);
  for (const part of file.toReversed()) {
    const lacking = TAIL_BYTES - tail.length;
    if (lacking > 0) tail = Buffer.concat([await read(sql, key, part, Math.max(0, part.size - lacking)), tail]);
  }
  return { path: file[0]?.name ?? "", size: file.reduce((sum, { size }) => sum + size, 0), tail: digestOf(tail) };
}

async function* piecesOf(sql: Sql, key: string, file: Part[], number: number): AsyncGenerator<StoredRecord> {
  let index = 0;
  for (const part of file) {
    for (let from = 0; from < part.size; from += READ_BYTES) {
      const stretch = await read(sql, key, part, from);
      for (let at = 0; at < stretch.length; at += PIECE_BYTES) {
        const bytes = stretch.subarray(at, at + PIECE_BYTES);
        yield { kind: "rollout", name: `${part.thread}/${number}`, index, bytes };
        index += bytes.length;
      }
    }
  }
}

/** A command that an owner has taken and not answered has no body, and is in the conversation's work. */
async function commandsOf(sql: Sql, key: string): Promise<{ settled: OldSettled[]; commands: OldCommand[] }> {
  const rows = await sql.query<{ id: string; body: string; result: string | null; expires_at: number }>(
    `SELECT id, body, result, extract(epoch FROM expires)::float8 * 1000 AS expires_at FROM @old_commands
    WHERE key = $1 AND CASE WHEN result IS NULL THEN body IS NOT NULL ELSE characters IS NOT NULL AND id_key IS NOT NULL END
    ORDER BY position`,
    [key],
  );
  return {
    settled: rows.flatMap(({ id, result, expires_at }) => {
      if (result === null) return [];
      const { deliveryError, storeError, ...outcome } = JSON.parse(result);
      return { id: JSON.parse(id), at: expires_at - REMEMBER_MS, outcome };
    }),
    commands: rows.flatMap(({ body, result }) => (result === null ? JSON.parse(body) : [])),
  };
}
