import type { Store } from "@codex-harness/bridge";
import type { RolloutPart, Rollouts } from "@codex-harness/bridge/internal";
import { messageOf } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import type { Write } from "./writes.js";

/** The way to one conversation's rows. In a statement, `$1` is its key. */
export interface Access {
  read<Row>(text: string, values?: unknown[]): Promise<Row[]>;
  /** Resolves to whether it changed a row. */
  write(write: Write): Promise<boolean>;
  /** Whether it is the only writer, and may send a write twice when it got no reply. */
  repeats: boolean;
}

export function toJson(value: unknown): string {
  try {
    return JSON.stringify(value) ?? "null";
  } catch (cause) {
    throw new CodexError("invalid_option", `The value is not JSON: ${messageOf(cause)}`, { cause });
  }
}

export function recordsOf(accessTo: (conversationId: string) => Access): Omit<Store, "ids"> {
  return {
    async get(id, name) {
      const text = "SELECT value, revision FROM @records WHERE key = $1 AND name = $2";
      const [row] = await accessTo(id).read<{ value: string; revision: number }>(text, [name]);
      return row && { value: JSON.parse(row.value), revision: row.revision };
    },
    async put(id, name, value, revision) {
      const access = accessTo(id);
      return access.write({
        statements: [
          `INSERT INTO @records AS old SELECT key, $2, $3, $4 + 1 FROM own
          WHERE $4 = 0 OR EXISTS (SELECT FROM @records WHERE key = $1 AND name = $2)
          ON CONFLICT (key, name) DO UPDATE SET value = $3, revision = $4 + 1
          WHERE old.revision = $4 OR ($5 AND old.revision = $4 + 1 AND old.value = $3)
          RETURNING 1`,
        ],
        values: [name, toJson(value), revision, access.repeats],
        rows: `record ${name}`,
      });
    },
    async remove(id) {
      await accessTo(id).write({
        statements: [
          "DELETE FROM @records WHERE key IN (SELECT key FROM own) RETURNING 1",
          "DELETE FROM @rollouts WHERE key IN (SELECT key FROM own)",
          "DELETE FROM @decisions WHERE key IN (SELECT key FROM own)",
          // Whoever waits on another host still has to get the results, so they stay for a minute, without their ids.
          `UPDATE @commands AS command SET id_key = NULL, id = '""', keep = '1 minute', expires = now() + '1 minute'
          FROM own WHERE command.key = own.key AND command.position <= own.taken`,
        ],
        values: [],
      });
    },
  };
}

export function rolloutsOf(access: Access): Rollouts {
  return {
    async read(threadId) {
      const text = "SELECT name, start, bytes FROM @rollouts WHERE key = $1 AND thread = $2 ORDER BY name, start";
      const rows = await access.read<{ name: string; start: string; bytes: Buffer }>(text, [threadId]);
      return rows.map(({ name, start, bytes }): RolloutPart => ({ name, offset: Number(start), bytes }));
    },
    async append(threadId, { name, offset, bytes }, { only, withNext }) {
      await access.write({
        statements: [
          `INSERT INTO @rollouts SELECT key, $2, $3, $4, $5 FROM own
          ON CONFLICT (key, thread, name, start) DO UPDATE SET bytes = excluded.bytes RETURNING 1`,
          "DELETE FROM @rollouts WHERE $6 AND key IN (SELECT key FROM own) AND (thread < $2 OR thread > $2)",
        ],
        values: [threadId, name, offset, bytes, only],
        rows: "rollouts",
        withNext,
      });
    },
  };
}
