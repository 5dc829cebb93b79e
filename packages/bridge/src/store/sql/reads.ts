import type { ConversationRow, ListQuery, Store, StoredCommand, Summary } from "../../api/store.js";
import {
  type Bytes,
  type CommandRow,
  commandOf,
  fromJson,
  type Integer,
  type RecordRow,
  rangeColumns,
  recordOf,
  toBuffer,
  toInteger,
} from "./rows.js";
import { keyOf, type Reader } from "./tables.js";

// In these conditions `c` is a conversation, `m` is a command, and a message counts if it is due by $1.
const EVER = Number.MAX_SAFE_INTEGER;
const WAITS = "m.key = c.key AND m.result IS NULL AND m.due_at <= $1 AND replace(c.held, m.token, '') = c.held";
const IS_LISTED = `(c.state IS NOT NULL OR EXISTS (
  SELECT 1 FROM @commands WHERE key = c.key AND result IS NULL AND coalesce(size, due_at) IS NOT NULL))`;
const ROW = `id, activity, active_at, (SELECT count(*) FROM @commands AS m WHERE ${WAITS}) AS waiting`;

const KEYS_AT_WORK = "SELECT key FROM @conversations WHERE activity <> 'idle' AND key > $2";
const KEYS_WITH_MESSAGES = "SELECT key FROM @commands WHERE result IS NULL AND due_at <= $1 AND key > $2";
const IN_STATE: Record<NonNullable<ListQuery["state"]>, string> = {
  idle: `activity = 'idle' AND NOT EXISTS (SELECT 1 FROM @commands AS m WHERE ${WAITS})`,
  waiting: `key IN (${KEYS_WITH_MESSAGES}) AND activity = 'idle'`,
  busy: `key IN (${KEYS_AT_WORK} UNION ALL ${KEYS_WITH_MESSAGES})`,
  running: `key IN (${KEYS_AT_WORK}) AND activity = 'running'`,
  asking: `key IN (${KEYS_AT_WORK}) AND activity = 'asking'`,
  retrying: `key IN (${KEYS_AT_WORK}) AND activity = 'retrying'`,
};

interface Row {
  id: string;
  activity: Summary["activity"];
  active_at: number;
  waiting: Integer;
}

const rowOf = ({ id, activity, active_at, waiting }: Row): ConversationRow => ({
  id: fromJson(id),
  state: activity === "idle" && Number(waiting) > 0 ? "waiting" : activity,
  waiting: Number(waiting),
  activeAt: active_at,
});

export async function inboxOf(sql: Reader, key: string, after: number): Promise<StoredCommand[]> {
  const text = `SELECT token, position, ids, body, result FROM @commands
    WHERE key = $1 AND position > $2 AND result IS NULL ORDER BY position`;
  return (await sql.query<CommandRow>(text, [key, toInteger(after)])).map(commandOf);
}

type Reads = Pick<Store, "find" | "data" | "records" | "decision" | "conversation" | "list" | "load" | "erasures">;

export const readsOf = (sql: Reader): Reads => ({
  async find(conversationId, messageId) {
    const [row] = await sql.query<CommandRow>(
      `SELECT token, position, ids, body, result FROM @commands
      WHERE key = $1 AND message_key = $2 AND (expires_at IS NULL OR expires_at > $3) ORDER BY position DESC LIMIT 1`,
      [keyOf(conversationId), keyOf(messageId), Date.now()],
    );
    return row && commandOf(row);
  },

  async data(conversationId, token) {
    const text = "SELECT data FROM @commands WHERE key = $1 AND token = $2 AND data IS NOT NULL";
    const [row] = await sql.query<{ data: Bytes }>(text, [keyOf(conversationId), JSON.stringify(token)]);
    return row && toBuffer(row.data);
  },

  async records(conversationId, query) {
    const { kind, name, lowest, beyond } = rangeColumns(query);
    const order = query.descending ? "DESC" : "ASC";
    const rows = await sql.query<RecordRow>(
      `SELECT kind, name, place, value, bytes FROM @records
      WHERE key = $1 AND kind = $2 AND name ${name === null ? ">=" : "="} $3 AND place >= $4 AND place < $5
      ORDER BY name ${order}, place ${order} LIMIT $6`,
      [keyOf(conversationId), kind, name ?? "", lowest, beyond, toInteger(query.limit)],
    );
    return rows.map(recordOf);
  },

  async decision(name) {
    // It comes from outside, and PostgreSQL would refuse a NUL.
    if (name.includes("\0")) return undefined;
    const text = "SELECT id, value FROM @records JOIN @conversations USING (key) WHERE kind = 'decision' AND name = $1";
    const [row] = await sql.query<{ id: string; value: string | null }>(text, [name]);
    return row && { conversationId: fromJson(row.id), value: fromJson(row.value) };
  },

  async conversation(conversationId) {
    const text = `SELECT ${ROW}, state FROM @conversations AS c WHERE key = $2 AND ${IS_LISTED}`;
    const [row] = await sql.query<Row & { state: string | null }>(text, [EVER, keyOf(conversationId)]);
    return row && { ...rowOf(row), stored: fromJson(row.state) };
  },

  async list({ state, activeBefore = Number.MAX_SAFE_INTEGER, after, limit }) {
    const rows = await sql.query<Row>(
      `SELECT ${ROW} FROM @conversations AS c
      WHERE ${state ? IN_STATE[state] : "true"} AND key > $2 AND active_at < $3 AND ${IS_LISTED} ORDER BY key LIMIT $4`,
      [EVER, after === undefined ? "" : keyOf(after), activeBefore, toInteger(limit)],
    );
    return rows.map(rowOf);
  },

  async load() {
    const [row] = await sql.query<{ running: Integer; waiting: Integer; oldest: number | null }>(
      `SELECT (SELECT count(*) FROM @conversations WHERE activity <> 'idle') AS running,
        count(*) AS waiting, min(m.due_at) AS oldest
      FROM @commands AS m CROSS JOIN @conversations AS c WHERE ${WAITS}`,
      [Date.now()],
    );
    return { running: Number(row?.running), waiting: Number(row?.waiting), oldestDueAt: row?.oldest ?? undefined };
  },

  async erasures(since, limit) {
    const text = "SELECT at, note FROM @erasures WHERE at >= $1 ORDER BY at LIMIT $2";
    const rows = await sql.query<{ at: number; note: string }>(text, [since, toInteger(limit)]);
    return rows.map(({ at, note }) => ({ at, note: fromJson(note) }));
  },
});
