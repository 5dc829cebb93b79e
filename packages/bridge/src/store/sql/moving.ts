// A whole conversation, out of the tables and into them.
import { randomUUID } from "node:crypto";
import type { Adoption, StoredRecord, Summary } from "../../api/store.js";
import { readsOf } from "./reads.js";
import {
  type CommandRow,
  commandColumns,
  fromJson,
  type Integer,
  type RecordRow,
  recordColumns,
  recordOf,
  stateColumns,
  toJson,
} from "./rows.js";
import { IS_VACANT, keyOf, type Reader, type Sql } from "./tables.js";

/** Tells a conversation that `copyStore` brought from one that the store has of its own. */
export const COPY_MARK: StoredRecord = { kind: "copy", name: "", index: 0 };

const TABLES = ["@commands", "@records"];
const ROWS_AT_ONCE = 50;
const BYTES_AT_ONCE = 1024 * 1024;

type Columns = Record<string, string | number | Buffer | null>;

interface ExportedCommand extends CommandRow {
  unique_key: string | null;
  size: Integer | null;
  due_at: number | null;
  expires_at: number;
  bytes: number | null;
}

export async function exportFrom(sql: Reader, id: string): Promise<Adoption> {
  const key = keyOf(id);
  const [row] = await sql.query<ReturnType<typeof stateColumns> & { active_at: number }>(
    "SELECT * FROM @conversations WHERE key = $1",
    [key],
  );
  const rows = await sql.query<ExportedCommand>(
    `SELECT token, position, ids, body, result, unique_key, size, due_at, expires_at, length(data) AS bytes
    FROM @commands WHERE key = $1 ORDER BY position`,
    [key],
  );
  const commands: Adoption["commands"] = [];
  for (const { token, position, ids, body, result, unique_key, size, due_at, expires_at, bytes } of rows) {
    commands.push({
      token: fromJson(token),
      position: Number(position),
      ...fromJson<object | undefined>(ids),
      body: fromJson(body),
      size: size === null ? undefined : Number(size),
      dueAt: due_at ?? undefined,
      data: bytes === null ? undefined : await readsOf(sql).data(id, fromJson(token)),
      result:
        result === null
          ? undefined
          : { value: fromJson(result), expiresAt: expires_at, keepsBody: body !== null, freesKey: unique_key === null },
    });
  }
  const summary: Omit<Summary, "seen"> = {
    activity: row?.activity ?? "idle",
    held: fromJson(row?.held ?? "[]"),
    runAt: row?.run_at ?? undefined,
    deliverAt: row?.deliver_at ?? undefined,
  };
  const activeAt = row?.active_at ?? Date.now();
  return { state: fromJson(row?.state ?? null), summary, activeAt, commands, records: recordsIn(sql, key) };
}

async function* recordsIn(sql: Reader, key: string): AsyncGenerator<StoredRecord> {
  const text = `SELECT kind, name, place, value, bytes FROM @records
    WHERE key = $1 AND (kind, name, place) > ($2, $3, $4) ORDER BY kind, name, place LIMIT ${ROWS_AT_ONCE}`;
  for (let last: RecordRow | undefined, isFirst = true; isFirst || last; isFirst = false) {
    const rows: RecordRow[] = await sql.query(text, [key, last?.kind ?? "", last?.name ?? "", last?.place ?? -1]);
    yield* rows.map(recordOf);
    last = rows.at(-1);
  }
}

/** The rows are written bit by bit under a key that no conversation has, and get the real one in a single step. */
export async function adoptInto(sql: Sql, id: string, adoption: Adoption): Promise<boolean> {
  const key = keyOf(id);
  const row = { key, ...conversationColumns(id, adoption) };
  const isUntouched = adoption.replaces ? `c.epoch = 0 AND c.posted = ${Number(row.posted)}` : "false";
  const mayGo = `${sql.unowned} AND (${IS_VACANT} OR ${isUntouched})`;
  const isTaken = async (): Promise<boolean> =>
    (await sql.query(`SELECT 1 FROM @conversations AS c WHERE key = $1 AND NOT (${mayGo})`, [key])).length > 0;
  if (await isTaken()) return false;

  const staging = `${key}~${randomUUID()}`;
  const remove = async (condition: string, values: string[]): Promise<void> => {
    for (const table of TABLES) await sql.query(`DELETE FROM ${table} WHERE ${condition}`, values);
  };
  try {
    await insert(sql, "@commands", adoption.commands, (command, at) => adoptedColumns(staging, command, at + 1));
    await insert(sql, "@records", adoption.records, (record) => ({ key: staging, ...recordColumns(record) }));
    await sql.query(`DELETE FROM @conversations AS c WHERE key = $1 AND ${mayGo}`, [key]);
    await remove("key = $1 AND NOT EXISTS (SELECT 1 FROM @conversations WHERE key = $1)", [key]);
    const values = [...Object.values(row), staging];
    const own = `$${values.length}`;
    const moves = TABLES.flatMap((table) => [
      `UPDATE ${table} SET key = $1 WHERE key = ${own}`,
      // What a try that was killed has left.
      `DELETE FROM ${table} WHERE key > $1 || '~' AND key < $1 || '~~' AND key <> ${own}`,
    ]);
    await sql.atomically([insertOf("@conversations", [row]), ...moves], values);
    return true;
  } catch (error) {
    await remove("key = $1", [staging]).catch(() => {});
    if (await isTaken()) return false;
    throw error;
  }
}

function conversationColumns(id: string, { state, summary, activeAt, commands }: Adoption) {
  const posted = commands.at(-1)?.position ?? commands.length;
  const hasInbox = commands.some(({ result }) => !result);
  const runAt = hasInbox ? Math.min(summary.runAt ?? Infinity, Date.now()) : summary.runAt;
  return {
    id: JSON.stringify(id),
    posted,
    active_at: activeAt,
    ...stateColumns(state, { ...summary, runAt, seen: hasInbox ? 0 : posted }),
  };
}

function adoptedColumns(key: string, { result, ...command }: Adoption["commands"][number], number: number): Columns {
  return {
    key,
    position: command.position ?? number,
    ...commandColumns(command),
    result: result ? (toJson(result.value) ?? "null") : null,
    expires_at: result?.expiresAt ?? null,
    ...(result && !result.keepsBody && { body: null, data: null }),
    ...(result?.freesKey && { unique_key: null }),
  };
}

function insertOf(table: string, rows: Columns[]): string {
  const names = Object.keys(rows[0] ?? {});
  const tuples = rows.map((_, row) => `(${names.map((_, column) => `$${row * names.length + column + 1}`)})`);
  return `INSERT INTO ${table} (${names}) VALUES ${tuples}`;
}

async function insert<Item>(
  sql: Sql,
  table: string,
  items: AsyncIterable<Item> | Iterable<Item>,
  columnsOf: (item: Item, at: number) => Columns,
): Promise<void> {
  const rows: Columns[] = [];
  let [count, bytes] = [0, 0];
  const flush = async (): Promise<void> => {
    if (rows.length > 0) await sql.query(insertOf(table, rows), rows.splice(0).flatMap(Object.values));
    bytes = 0;
  };
  for await (const item of items) {
    const row = columnsOf(item, count++);
    for (const value of Object.values(row)) bytes += typeof value === "number" ? 0 : (value?.length ?? 0);
    if (rows.push(row) === ROWS_AT_ONCE || bytes >= BYTES_AT_ONCE) await flush();
  }
  await flush();
}
