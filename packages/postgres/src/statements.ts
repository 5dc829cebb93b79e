// The statements through which hosts meet. A conversation's row is the lock that orders its commands and its commits.
import { CLEARED } from "@codex-harness/bridge/internal";

/** The database's clock, in the unit of `Date.now()`. */
export const NOW = "(extract(epoch FROM clock_timestamp())::float8 * 1000)";
/** Positions and epochs follow the clock, so that a standby that lacks the last ones does not give them again. */
const MICROSECONDS = `(${NOW} * 1000)::bigint`;
const isLive = (member: string): string =>
  `EXISTS (SELECT FROM @members WHERE id = ${member} AND lease_until > clock_timestamp())`;
/** A command makes its conversation due at once, also when the poster's clock is somewhat ahead. */
const isDueToRun = (now: string): string => `run_at <= ${now}::float8 + 60000 AND (run_at <= ${now} OR posted > seen)`;

/**
 * $1 key, $2 id, $3 the poster's time, $4 the deadline, $5 and $6 limits, $7 channel, $8 the poster's name, and from $9
 * on the command. The deadline is checked once more when the row's lock has been got.
 */
export const POST = `
  WITH verdict AS (
    SELECT CASE
      WHEN EXISTS (SELECT FROM @commands WHERE key = $1 AND token = $9) THEN 'stored'
      WHEN EXISTS (SELECT FROM @commands WHERE key = $1 AND unique_key = $11 AND coalesce(expires_at > $3, true))
        THEN 'duplicate'
      WHEN $12::bigint IS NOT NULL AND (count(size) >= $5::float8 OR coalesce(sum(size), 0) + $12 > $6::float8) THEN 'full'
      END AS verdict
    FROM @commands WHERE key = $1 AND result IS NULL),
  conversation AS (
    INSERT INTO @conversations AS old (key, id, posted, active_at, run_at)
    SELECT $1, $2, ${MICROSECONDS}, $3, $3 FROM verdict WHERE verdict IS NULL AND ${NOW} < $4
    ON CONFLICT (key) DO UPDATE
    SET posted = greatest(old.posted + 1, excluded.posted), active_at = $3, run_at = least(old.run_at, $3) WHERE ${NOW} < $4
    RETURNING key, posted, owner),
  expired AS (
    DELETE FROM @commands WHERE key = (SELECT key FROM conversation) AND unique_key = $11 AND expires_at <= $3 RETURNING 1),
  command AS (
    INSERT INTO @commands (key, position, token, message_key, unique_key, size, due_at, ids, body, data)
    SELECT key, posted, $9, $10, $11, $12, $13, $14, $15, $16 FROM conversation, (SELECT count(*) FROM expired) AS first)
  SELECT CASE WHEN key IS NULL THEN verdict ELSE 'stored' END AS verdict, posted, owner, ${NOW} AS now,
    CASE WHEN key IS NOT NULL AND NOT coalesce(starts_with(owner, $8), false)
      THEN pg_notify($7, concat_ws(' ', $8, 'command', key, posted, owner))::text END AS notified
  FROM verdict LEFT JOIN conversation ON true`;

/** $1 member, $2 the time, $3 how many to run, $4 how many to deliver, $5 keys. It reads no idle conversation. */
export const CLAIM = `
  WITH to_run AS (
    SELECT key FROM @conversations WHERE owner IS NULL AND ${isDueToRun("$2")}
    ORDER BY run_at LIMIT $3 FOR NO KEY UPDATE SKIP LOCKED),
  to_deliver AS (
    SELECT key FROM @conversations WHERE owner IS NULL AND deliver_at <= $2
    ORDER BY deliver_at LIMIT $4 FOR NO KEY UPDATE SKIP LOCKED),
  named AS (
    SELECT key FROM @conversations WHERE key = ANY ($5) AND owner IS NULL AND posted > seen FOR NO KEY UPDATE SKIP LOCKED)
  UPDATE @conversations SET owner = $1, epoch = greatest(epoch + 1, ${MICROSECONDS})
  WHERE key = ANY (ARRAY (TABLE to_run UNION ALL TABLE to_deliver UNION ALL TABLE named)) AND ${isLive("$1")}
  RETURNING key, id, epoch, posted, state`;

/** $1 member, $2 keys, $3 their epochs, $4 the time, $5 channel, $6 the sender's name. Gives a row for each that is due. */
export const RELEASE = `
  WITH released AS (
    UPDATE @conversations AS c SET owner = NULL FROM unnest($2::text[], $3::bigint[]) AS given (key, epoch)
    WHERE c.key = given.key AND c.epoch = given.epoch AND owner = $1 RETURNING c.*)
  SELECT pg_notify($5, $6 || ' work') FROM released WHERE ${isDueToRun("$4")} OR deliver_at <= $4`;

/** $1 member, $2 its note, $3 the time. Removing a dead host frees its conversations. */
export const POLL = `
  WITH dead AS (
    DELETE FROM @members WHERE id IN (SELECT id FROM @members WHERE lease_until < clock_timestamp() FOR UPDATE SKIP LOCKED)),
  announced AS (UPDATE @members SET note = $2 WHERE id = $1 AND note IS DISTINCT FROM $2 AND lease_until > clock_timestamp())
  SELECT
    ARRAY (SELECT note FROM @members WHERE id <> $1 AND note IS NOT NULL AND lease_until > clock_timestamp() ORDER BY id)
      AS peers,
    ARRAY (SELECT concat_ws(' ', key, epoch, posted) FROM @conversations WHERE owner = $1) AS owned,
    coalesce(
      (SELECT true FROM @conversations WHERE owner IS NULL AND ${isDueToRun("$3")} ORDER BY run_at LIMIT 1),
      (SELECT true FROM @conversations WHERE owner IS NULL AND deliver_at <= $3 ORDER BY deliver_at LIMIT 1)) AS has_work`;

/** $1 keys, $2 tokens. */
export const RESULTS = `
  SELECT key, token, result FROM unnest($1::text[], $2::text[]) AS wanted (key, token)
  JOIN @commands USING (key, token) WHERE result IS NOT NULL`;

/** In the parts of a commit, this is its conversation's key, or null when the commit is refused. */
const KEY = "(SELECT key FROM fenced)";

/** Each takes the placeholders of its values. A commit has only those that it needs, since each costs planning. */
export const COMMIT_PARTS = {
  results: (...columns: string[]): string => `
    UPDATE @commands AS m SET result = given.result, expires_at = given.expires_at,
      body = CASE WHEN keeps_body THEN body END, data = CASE WHEN keeps_body THEN data END,
      unique_key = CASE WHEN NOT frees_key THEN unique_key END
    FROM ${rowsOf(columns, "token text, result text, expires_at float8, keeps_body boolean, frees_key boolean")}
    WHERE key = ${KEY} AND m.token = given.token`,
  records: (...columns: string[]): string => `
    INSERT INTO @records SELECT key, given.*
    FROM fenced, ${rowsOf(columns, "kind text, name text, place bigint, value text, bytes bytea")}
    ON CONFLICT (key, kind, name, place) DO UPDATE SET value = excluded.value, bytes = excluded.bytes`,
  range: (kind: string, name: string, lowest: string, beyond: string): string => `
    DELETE FROM @records WHERE key = ${KEY} AND kind = ${kind} AND (${name}::text IS NULL OR name = ${name})
    AND place >= ${lowest} AND place < ${beyond}`,
  erasedRecords: (): string => `DELETE FROM @records WHERE key = ${KEY}`,
  erasedCommands: (blank: string, expiresAt: string, tokens: string): string => `
    UPDATE @commands SET ${CLEARED}, result = ${blank}, expires_at = ${expiresAt}
    WHERE key = ${KEY} AND (result IS NOT NULL OR token = ANY (${tokens}))`,
  erasure: (note: string): string => `INSERT INTO @erasures SELECT ${NOW}, ${note} FROM fenced`,
};

function rowsOf(arrays: string[], columns: string): string {
  const pairs = columns.split(", ").map((column) => column.split(" "));
  return `unnest(${pairs.map(([, type], at) => `${arrays[at]}::${type}[]`)}) AS given (${pairs.map(([name]) => name)})`;
}

/**
 * $1 key, $2 member, $3 epoch, $4 to $9 the conversation's columns, $10 channel, $11 a hint or null. Gives the epoch
 * that the conversation then has, if it is still the member's. So a second try can tell that the first has landed.
 */
export const commitWith = (parts: string[]): string => `
  WITH own AS (SELECT key, epoch FROM @conversations WHERE key = $1 AND owner = $2 FOR NO KEY UPDATE),
  fenced AS (
    UPDATE @conversations SET epoch = epoch + 1, state = $4, activity = $5, held = $6, deliver_at = $9,
      seen = greatest(seen, $7), run_at = least($8, CASE WHEN posted > greatest(seen, $7) THEN active_at END)
    WHERE key = (SELECT key FROM own WHERE epoch = $3) AND ${isLive("$2")}
    RETURNING key, epoch, CASE WHEN $11::text IS NOT NULL THEN pg_notify($10, $11)::text END)
  ${parts.map((part, at) => `, part_${at} AS (${part})`).join("")}
  SELECT coalesce((SELECT epoch FROM fenced), epoch) AS epoch FROM own`;
