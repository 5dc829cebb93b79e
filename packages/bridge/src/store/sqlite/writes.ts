import type { Limits, NewCommand, Store } from "../../api/store.js";
import { CLEARED, type CommitColumns, commandColumns } from "../sql/rows.js";
import type { Database } from "./database.js";

export type Posted = Awaited<ReturnType<Store["post"]>>;

export function writePost(database: Database, key: string, id: string, command: NewCommand, limits: Limits): Posted {
  const { token, message_key, unique_key, size, due_at, ids, body, data } = commandColumns(command);
  const now = Date.now();
  return database.transaction(() => {
    const [found] = database.all<{ known: number; held_until: number | null; count: number; size: number }>(
      `SELECT EXISTS (SELECT 1 FROM commands WHERE key = $1 AND token = $2) AS known,
        (SELECT coalesce(expires_at, 9e99) FROM commands WHERE key = $1 AND unique_key = $3) AS held_until,
        count(size) AS count, total(size) AS size
      FROM commands INDEXED BY inbox WHERE key = $1 AND result IS NULL`,
      [key, token, unique_key],
    );
    if (!found || found.known) return "stored";
    if ((found.held_until ?? 0) > now) return "duplicate";
    if (size !== null && (found.count >= limits.count || found.size + size > limits.size)) return "full";
    if (found.held_until !== null)
      database.run("DELETE FROM commands WHERE key = $1 AND unique_key = $2", [key, unique_key]);
    database.run(
      `INSERT INTO conversations (key, id, posted, active_at, run_at) VALUES ($1, $2, $3 * 1000, $3, $3)
      ON CONFLICT (key) DO UPDATE
      SET posted = max(posted + 1, excluded.posted), active_at = $3, run_at = min(coalesce(run_at, $3), $3)`,
      [key, JSON.stringify(id), now],
    );
    database.run(
      `INSERT INTO commands (key, position, token, message_key, unique_key, size, due_at, ids, body, data)
      SELECT key, posted, $2, $3, $4, $5, $6, $7, $8, $9 FROM conversations WHERE key = $1`,
      [key, token, message_key, unique_key, size, due_at, ids, body, data],
    );
    return "stored";
  });
}

export function writeCommit(database: Database, key: string, epoch: number, commit: CommitColumns): void {
  const { conversation, results, records, ranges, erasure } = commit;
  const { state, activity, held, seen, run_at, deliver_at } = conversation;
  database.transaction(() => {
    database.run(
      `UPDATE conversations SET epoch = $2, state = $3, activity = $4, held = $5, seen = max(seen, $6), deliver_at = $8,
        run_at = CASE WHEN posted > max(seen, $6) THEN min(coalesce($7, active_at), active_at) ELSE $7 END
      WHERE key = $1`,
      [key, epoch, state, activity, held, seen, run_at, deliver_at],
    );
    for (const { token, result, expires_at, keeps_body, frees_key } of results) {
      database.run(
        `UPDATE commands SET result = $3, expires_at = $4,
          body = iif($5, body, NULL), data = iif($5, data, NULL), unique_key = iif($6, NULL, unique_key)
        WHERE key = $1 AND token = $2`,
        [key, token, result, expires_at, keeps_body, frees_key],
      );
    }
    for (const { kind, name, lowest, beyond } of ranges) {
      database.run(
        `DELETE FROM records
        WHERE key = $1 AND kind = $2 AND name ${name === null ? ">=" : "="} $3 AND place >= $4 AND place < $5`,
        [key, kind, name ?? "", lowest, beyond],
      );
    }
    for (const { kind, name, place, value, bytes } of records)
      database.run("REPLACE INTO records VALUES ($1, $2, $3, $4, $5, $6)", [key, kind, name, place, value, bytes]);
    if (!erasure) return;
    const { blank, expires_at, note } = erasure;
    database.run("DELETE FROM records WHERE key = $1", [key]);
    database.run(`UPDATE commands SET ${CLEARED}, result = $2, expires_at = $3 WHERE key = $1 AND result IS NOT NULL`, [
      key,
      blank,
      expires_at,
    ]);
    database.run("INSERT INTO erasures SELECT max($1, coalesce(max(at), 0) + 1), $2 FROM erasures", [Date.now(), note]);
  });
  if (erasure) database.checkpoint();
}
