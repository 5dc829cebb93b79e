import {
  FORMAT,
  keyOf,
  migrateTables,
  OLD_HOST_IS_ALIVE,
  OLD_TABLE,
  oldHostIsAlive,
  refuseNewer,
  SET_OLD_TABLES_ASIDE,
  tablesWith,
} from "@codex-harness/bridge/internal";
import { CodexError } from "@codex-harness/protocol";
import { type Database, sqlStateOf } from "./database.js";
import { NOW } from "./statements.js";

const MEMBERS = `
  CREATE TABLE @members (id text PRIMARY KEY, lease_until timestamptz NOT NULL, note text);
  ALTER TABLE @conversations ADD owner text REFERENCES @members ON DELETE SET NULL;
  CREATE INDEX by_owner ON @conversations (owner) WHERE owner IS NOT NULL;`;

interface Found {
  hasSchema: boolean;
  /** 0 when there are no tables. */
  version: number;
  isMigrating: boolean;
  id: string;
}

/** Resolves to the store's id, and changes nothing. */
export async function checkTables(database: Database): Promise<string> {
  const { version, isMigrating, id } = await inspect(database);
  if (version === FORMAT && !isMigrating) return id;
  const has = version === 0 ? "has no store" : "has the tables of an older release";
  throw new CodexError("store_failed", `The schema ${database.schema} ${has}. Start a host on it first.`);
}

/** Creates the tables, or migrates those of an older format. */
export async function prepareTables(database: Database): Promise<void> {
  const found = await inspect(database);
  if (found.version === FORMAT && !found.isMigrating) return;
  try {
    if (found.version < FORMAT) await createTables(database, found);
    if (found.version > 0) await migrateTables(database);
  } catch (error) {
    if (sqlStateOf(error) === OLD_HOST_IS_ALIVE) throw oldHostIsAlive(`the schema ${database.schema}`);
    // A host that started at the same time may have got there first.
    const { version, isMigrating } = await inspect(database);
    if (version === found.version && isMigrating === found.isMigrating) throw error;
    await prepareTables(database);
  }
}

/** One transaction. A host that comes second fails, and changes nothing. */
async function createTables(database: Database, { hasSchema, version }: Found): Promise<void> {
  // The schema's name is inside this quote, and cannot hold its own hash.
  const quote = `$q${keyOf(database.schema).replaceAll("-", "")}$`;
  await database.query(`
    SELECT pg_advisory_xact_lock(hashtext('${keyOf(database.schema)}'));
    ${hasSchema ? "" : "CREATE SCHEMA IF NOT EXISTS @;"}
    ${version > 0 ? `DO ${quote} BEGIN ${SET_OLD_TABLES_ASIDE} END ${quote};` : ""}
    ${tablesWith('text COLLATE "C"')} ${MEMBERS}`);
}

async function inspect(database: Database): Promise<Found> {
  const { schema } = database;
  const [row] = await database.query<
    Record<"encoding" | "isolation", string> & { now: number; tables: string[] | null }
  >(
    `SELECT current_setting('server_encoding') AS encoding, current_setting('transaction_isolation') AS isolation,
      ${NOW} AS now,
      (SELECT ARRAY (SELECT relname::text FROM pg_class WHERE relnamespace = n.oid) FROM pg_namespace AS n WHERE nspname = $1)
        AS tables`,
    [schema],
  );
  const { encoding, isolation, now = 0, tables } = row ?? {};
  database.setClock(now);
  // Under other settings a start succeeds, and then a write fails in the middle of a turn. SQL_ASCII stores any bytes.
  if (encoding !== "UTF8" && encoding !== "SQL_ASCII")
    throw new CodexError("invalid_option", `The database's encoding is ${encoding}. postgresStore needs UTF8.`);
  if (isolation !== "read committed") {
    const advice = "Run: ALTER ROLE CURRENT_USER SET default_transaction_isolation = 'read committed'";
    throw new CodexError("invalid_option", `The database's default isolation is ${isolation}. ${advice}`);
  }
  if (!tables?.includes("format")) return { hasSchema: Boolean(tables), version: 0, isMigrating: false, id: "" };
  // The old table is looked for in the same statement, since a migration may have begun meanwhile.
  const [format] = await database.query<Omit<Found, "hasSchema">>(
    `SELECT *, EXISTS (SELECT FROM pg_tables WHERE schemaname = $1 AND tablename = $2) AS "isMigrating" FROM @format`,
    [schema, OLD_TABLE],
  );
  if (!format) throw new CodexError("store_damaged", `The schema ${schema} has lost the row that gives its format.`);
  refuseNewer(`The schema ${schema}`, format.version);
  return { hasSchema: true, ...format };
}
