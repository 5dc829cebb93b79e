/** The statements through which hosts meet. The conversation's row is the lock that orders its commands. */

/** $1 key, $2 id, $3 id's key, $4 command's id, $5 body, $6 characters, $7 and $8 limits, $9 keep, $10 claimant, $11 channel, $12 poster. */
export const POST = `
  WITH known AS (SELECT position FROM @commands WHERE key = $1 AND id_key = $3),
  room AS (
    SELECT $6::integer IS NULL OR (count(characters) < $7 AND coalesce(sum(characters), 0) + $6 <= $8) AS enough
    FROM @commands WHERE key = $1 AND result IS NULL),
  claimant AS (SELECT id FROM @hosts WHERE id = $10 FOR KEY SHARE),
  conversation AS (
    INSERT INTO @conversations AS old (key, id, owner, epoch, due_since, posted)
    SELECT $1, $2, (SELECT id FROM claimant), 1, now(), 1 FROM room WHERE enough AND NOT EXISTS (SELECT FROM known)
    ON CONFLICT (key) DO UPDATE SET
      posted = old.posted + 1,
      due_since = coalesce(old.due_since, now()),
      owner = coalesce(old.owner, excluded.owner),
      epoch = old.epoch + (old.owner IS NULL)::integer
    RETURNING posted, owner, epoch),
  command AS (
    INSERT INTO @commands (key, position, id_key, id, body, characters, keep)
    SELECT $1, posted, $3, $4, $5, $6, $9 FROM conversation RETURNING position)
  SELECT position, false AS duplicate, owner, epoch,
    CASE WHEN owner = $12 THEN NULL ELSE pg_notify($11, 'work ' || coalesce(owner, ''))::text END
  FROM command, conversation
  UNION ALL SELECT position, true, NULL, NULL, NULL FROM known`;

/** $1 key, $2 epoch, $3 host. Locks the conversation's row for a write, unless the writer's lease has ended. */
export const OWN_BY_LEASE = `
  SELECT key, taken FROM @conversations WHERE key = $1 AND epoch = $2 AND owner = $3
  AND EXISTS (SELECT FROM @hosts WHERE id = $3 AND lease_until > clock_timestamp()) FOR NO KEY UPDATE`;

/** $1 key, $2 id. Locks the conversation's row for a write that has no lease, and creates it if it is missing. */
export const OWN_ANYWAY = `
  INSERT INTO @conversations (key, id) VALUES ($1, $2)
  ON CONFLICT (key) DO UPDATE SET id = excluded.id RETURNING key, taken`;

/** $1 host, $2 room, $3 and $4 urgent commands, $5 whether to list all that it owns. It reads no idle conversation. */
export const CLAIM = `
  WITH due AS (
    SELECT key FROM @conversations WHERE owner IS NULL AND due_since IS NOT NULL
    ORDER BY due_since LIMIT $2 FOR NO KEY UPDATE SKIP LOCKED),
  urgent AS (
    SELECT c.key FROM @conversations AS c JOIN unnest($3::text[], $4::integer[]) AS wanted (key, position) USING (key)
    WHERE owner IS NULL AND taken < position FOR NO KEY UPDATE OF c SKIP LOCKED),
  claimed AS (
    UPDATE @conversations SET owner = $1, epoch = epoch + 1
    WHERE key = ANY (ARRAY (SELECT key FROM due UNION SELECT key FROM urgent)) RETURNING key, id, epoch, posted)
  SELECT * FROM claimed
  UNION ALL SELECT key, id, epoch, posted FROM @conversations WHERE owner = $1 AND ($5 OR posted > taken)`;

/** $1 host. Removing a dead host frees its conversations, which were due all along. */
export const SURVEY = `
  WITH dead AS (
    DELETE FROM @hosts WHERE id IN (SELECT id FROM @hosts WHERE lease_until < clock_timestamp() FOR UPDATE SKIP LOCKED))
  SELECT EXISTS (SELECT FROM @hosts WHERE id <> $1 AND has_room AND lease_until > clock_timestamp()) AS "othersHaveRoom"`;

/** Drops expired results, and then the rows of conversations that have nothing left. */
export const PRUNE = `
  WITH expired AS (
    DELETE FROM @commands WHERE (key, position) IN (
      SELECT key, position FROM @commands WHERE expires < now() LIMIT 10000 FOR UPDATE SKIP LOCKED)
    RETURNING key, position)
  DELETE FROM @conversations WHERE key IN (
    SELECT key FROM @conversations AS c WHERE key IN (SELECT key FROM expired) AND due_since IS NULL AND owner IS NULL
    AND NOT EXISTS (SELECT FROM @records WHERE key = c.key)
    AND NOT EXISTS (SELECT FROM @commands WHERE key = c.key AND (key, position) NOT IN (SELECT * FROM expired))
    FOR UPDATE SKIP LOCKED)`;

/** $1 key, $2 messages, $3 keep, $4 whether it has work, $5 the mark. A message with no body and no result counts as taken. */
export const ADOPT = `
  WITH conversation AS (
    UPDATE @conversations SET
      posted = posted + json_array_length($2), taken = posted + json_array_length($2), due_since = CASE WHEN $4 THEN now() END
    WHERE key = $1 RETURNING posted - json_array_length($2) AS before),
  commands AS (
    INSERT INTO @commands (key, position, id_key, id, characters, keep, result, expires)
    SELECT $1, before + row_number() OVER (), id_key, id, 0, $3, result, expires
    FROM conversation, json_to_recordset($2) AS message (id_key text, id text, result text, expires timestamptz)
    ON CONFLICT DO NOTHING)
  UPDATE @records SET revision = 2 WHERE key = $1 AND name = $5`;
