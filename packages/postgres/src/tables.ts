import { CodexError } from "@codex-harness/protocol";
import { type Database, keyOf } from "./database.js";

/** The version of the tables. A change needs a migration and a fixture of the old version. */
const FORMAT = 1;

// `key` is the hash of an id. Ids, values, bodies and results are JSON in `text`, since `jsonb` refuses NUL.
const TABLES = `
  CREATE TABLE IF NOT EXISTS @format (version integer PRIMARY KEY);
  CREATE TABLE IF NOT EXISTS @hosts (id text PRIMARY KEY, lease_until timestamptz NOT NULL, has_room boolean NOT NULL);
  CREATE TABLE IF NOT EXISTS @conversations (
    key text PRIMARY KEY,
    id text NOT NULL,
    owner text REFERENCES @hosts ON DELETE SET NULL,
    epoch integer NOT NULL DEFAULT 0,
    due_since timestamptz,
    posted integer NOT NULL DEFAULT 0,
    taken integer NOT NULL DEFAULT 0
  );
  CREATE INDEX IF NOT EXISTS conversations_due ON @conversations (due_since) WHERE owner IS NULL AND due_since IS NOT NULL;
  CREATE INDEX IF NOT EXISTS conversations_owned ON @conversations (owner) WHERE owner IS NOT NULL;
  CREATE TABLE IF NOT EXISTS @records (
    key text NOT NULL, name text NOT NULL, value text NOT NULL, revision integer NOT NULL, PRIMARY KEY (key, name)
  );
  CREATE TABLE IF NOT EXISTS @commands (
    key text NOT NULL,
    position integer NOT NULL,
    id_key text,
    id text NOT NULL,
    body text,
    characters integer,
    keep interval NOT NULL,
    result text,
    expires timestamptz,
    PRIMARY KEY (key, position),
    UNIQUE (key, id_key)
  );
  CREATE INDEX IF NOT EXISTS commands_open ON @commands (key, position) WHERE result IS NULL;
  CREATE INDEX IF NOT EXISTS commands_expiry ON @commands (expires) WHERE expires IS NOT NULL;
  CREATE TABLE IF NOT EXISTS @decisions (id_key text PRIMARY KEY, key text NOT NULL);
  CREATE INDEX IF NOT EXISTS decisions_conversation ON @decisions (key);
  CREATE TABLE IF NOT EXISTS @rollouts (
    key text NOT NULL, thread text NOT NULL, name text NOT NULL, start bigint NOT NULL, bytes bytea NOT NULL,
    PRIMARY KEY (key, thread, name, start)
  );
  INSERT INTO @format SELECT ${FORMAT} WHERE NOT EXISTS (SELECT FROM @format)`;

/** Creates the tables where they are missing. Hosts that start together take turns at a lock. */
export async function prepareTables(database: Database): Promise<void> {
  await checkSettings(database);
  const read = (): Promise<{ version: number }[]> => database.query("SELECT max(version) AS version FROM @format");
  const [{ version } = { version: FORMAT }] = await read().catch(async (error: CodexError) => {
    if ((error.cause as { code?: string }).code !== "42P01") throw error;
    const exists = await database.query("SELECT FROM pg_namespace WHERE nspname = $1", [database.schema]);
    // Statements that are sent as one text run as one transaction. A role may own a schema and yet not create one.
    await database.query(`
      SELECT pg_advisory_xact_lock(hashtext('${keyOf(database.schema)}'));
      ${exists.length === 0 ? "CREATE SCHEMA IF NOT EXISTS @;" : ""} ${TABLES}`);
    return read();
  });
  if (version <= FORMAT) return;
  const message = `The schema ${database.schema} has format ${version}, from a newer release. Upgrade codex-harness.`;
  throw new CodexError("store_damaged", message);
}

/** Under other settings a start succeeds, and then a write fails in the middle of a turn. */
async function checkSettings(database: Database): Promise<void> {
  const [settings] = await database.query<{ encoding: string; isolation: string }>(
    "SELECT current_setting('server_encoding') AS encoding, current_setting('transaction_isolation') AS isolation",
  );
  const { encoding, isolation } = settings ?? {};
  // SQL_ASCII stores whatever bytes it is given.
  if (encoding !== "UTF8" && encoding !== "SQL_ASCII")
    throw new CodexError("invalid_option", `The database's encoding is ${encoding}. postgresStore needs UTF8.`);
  if (isolation !== "read committed") {
    const advice = "Run: ALTER ROLE CURRENT_USER SET default_transaction_isolation = 'read committed'";
    throw new CodexError("invalid_option", `The database's default isolation is ${isolation}. ${advice}`);
  }
}
