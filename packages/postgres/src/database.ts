import { createHash } from "node:crypto";
import { checkKinds, checkOptions, messageOf } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import pg from "pg";

/** What is needed of a `pg` pool. */
export interface Queryable {
  query(text: string, values?: unknown[]): Promise<{ rows: unknown[] }>;
}

export interface PostgresOptions {
  connectionString?: string;
  /** A `pg` pool of your own, in place of `connectionString`. It is never ended. */
  pool?: Queryable;
  /** Default: "codex_harness". */
  schema?: string;
  /** How long a host that has gone silent keeps its conversations. Default: 15,000. */
  leaseMs?: number;
}

const CONNECT_TIMEOUT_MS = 5000;
const QUERY_TIMEOUT_MS = 20_000;
/** Connection faults, rollbacks, exhausted resources, shutdowns, and a server that has become a standby. */
const PASSING = /^(08|40|53|57|58|25006)/;
/** A prepared statement is missing, or is there already: a pooler has changed the session. Nothing has run. */
const OTHER_SESSION = ["26000", "42P05"];

/** An id may be long, and may hold a NUL or half a character, which `text` refuses. JSON escapes both. */
export const keyOf = (id: string): string => createHash("sha256").update(JSON.stringify(id)).digest("base64url");

/** `pg` parses it only at the first query, where the failure would look like an outage. */
function checkAddress(connectionString: string): void {
  try {
    new pg.Client({ connectionString });
  } catch (error) {
    const advice = "Characters such as # and / in a password must be percent-encoded.";
    throw new CodexError("invalid_option", `connectionString cannot be used: ${messageOf(error)}. ${advice}`);
  }
}

/**
 * Runs single statements, and never a transaction of several: a frozen host then holds no lock, and a pooler may give
 * each statement another session.
 */
export class Database {
  readonly schema: string;
  readonly leaseMs: number;
  /** What a connection for listening is made with. Absent for a pool that does not say. */
  readonly config: pg.ClientConfig | undefined;
  readonly #given: Queryable | undefined;
  #own: pg.Pool | undefined;
  #keepsSessions = true;

  constructor(options: PostgresOptions) {
    checkKinds({ options: options ?? null }, { options: "object" });
    checkOptions(options, { connectionString: "string", pool: "object", schema: "string", leaseMs: "limit" });
    const { connectionString, pool, schema = "codex_harness", leaseMs = 15_000 } = options;
    if (!connectionString === !pool) {
      throw new CodexError("invalid_option", "postgresStore needs either a connectionString or a pool.");
    }
    if (pool) checkKinds({ "pool.query": pool.query ?? null }, { "pool.query": "function" });
    if (connectionString) checkAddress(connectionString);
    if (schema === "" || Buffer.byteLength(schema) > 63 || schema.includes("\0")) {
      throw new CodexError("invalid_option", "A schema's name has 1 to 63 bytes, and no NUL.");
    }
    if (leaseMs < 500 || leaseMs > 3_600_000)
      throw new CodexError("invalid_option", "leaseMs lies between 500 and 3,600,000.");
    this.schema = schema;
    this.leaseMs = leaseMs;
    this.#given = pool;
    this.config = pool
      ? (pool as Partial<pg.Pool>).options
      : {
          connectionString,
          connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
          query_timeout: QUERY_TIMEOUT_MS,
          keepAlive: true,
        };
    // An idle connection that breaks would otherwise end the process. The pool replaces it.
    const emitter = pool as Partial<pg.Pool> | undefined;
    if (emitter?.listenerCount?.("error") === 0) emitter.on?.("error", () => {});
  }

  /**
   * In `text`, `@table` stands for that table of the schema. `prepare` is for a frequent statement about one
   * conversation, whose best plan does not depend on its values.
   */
  async query<Row>(text: string, values?: unknown[], { prepare = false } = {}): Promise<Row[]> {
    const inSchema = text.replace(/@(\w*)/g, (_, table) => pg.escapeIdentifier(this.schema) + (table && `.${table}`));
    try {
      return (await this.#run(inSchema, values, prepare)).rows as Row[];
    } catch (cause) {
      const { severity, code = "" } = cause as Partial<pg.DatabaseError>;
      const retryable = severity === undefined || PASSING.test(code);
      throw new CodexError("store_failed", `PostgreSQL failed: ${messageOf(cause) || code}`, { cause, retryable });
    }
  }

  async end(): Promise<void> {
    const own = this.#own;
    this.#own = undefined;
    await own?.end();
  }

  async #run(text: string, values: unknown[] | undefined, prepare: boolean): Promise<{ rows: unknown[] }> {
    if (this.#given) return this.#given.query(text, values);
    this.#own ??= new pg.Pool({ ...this.config, allowExitOnIdle: true }).on("error", () => {});
    const name = prepare && this.#keepsSessions ? keyOf(text) : undefined;
    return this.#own.query({ name, text, values }).catch((error) => {
      if (!name || !OTHER_SESSION.includes(error.code)) throw error;
      this.#keepsSessions = false;
      return this.#run(text, values, false);
    });
  }
}
