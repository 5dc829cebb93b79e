import type { Sql } from "@codex-harness/bridge/internal";
import { checkOptions, messageOf, settlesWithin } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import pLimit, { type LimitFunction } from "p-limit";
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
const CONNECTIONS = { work: 8, renewals: 2 };
/** Connection faults, rollbacks, exhausted resources, shutdowns, a standby, a lock's time limit, and a pooler's own errors. */
const PASSING = /^(08|40|53|57|58|25006|55P03|XX000)/;
/** No connection was made. */
const REFUSALS = ["ECONNREFUSED", "57P03", "53300"];
const TLS_FAULT = /certificate|does not support SSL/i;
const TLS_ADVICE =
  "For a private CA, add sslrootcert=FILE to the connection string. With uselibpqcompat=true, sslmode means what it does in psql.";

export const sqlStateOf = (error: unknown): string | undefined => (error as { cause?: { code?: string } }).cause?.code;

/** Whether a statement that failed may have been carried out, or may yet be. */
export function mayLand(error: CodexError): boolean {
  const { code = "", syscall = "" } = (error.cause ?? {}) as NodeJS.ErrnoException;
  return error.retryable && !REFUSALS.includes(code) && !["connect", "getaddrinfo"].includes(syscall);
}

function failure(cause: unknown): CodexError {
  const { severity, code = "" } = cause as Partial<pg.DatabaseError>;
  const why = messageOf(cause) || code;
  if (severity === undefined && TLS_FAULT.test(why))
    return new CodexError("store_failed", `PostgreSQL failed: ${why}. ${TLS_ADVICE}`, { cause });
  const retryable = severity === undefined || PASSING.test(code);
  return new CodexError("store_failed", `PostgreSQL failed: ${why}`, { cause, retryable });
}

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
export class Database implements Sql {
  readonly unowned = "c.owner IS NULL";
  readonly schema: string;
  readonly leaseMs: number;
  /** What a connection for listening is made with. Absent for a pool that does not say. */
  readonly config: pg.ClientConfig | undefined;
  readonly #given: Queryable | undefined;
  readonly #pools = new Map<keyof typeof CONNECTIONS, pg.Pool>();
  /** Statements wait here and not in a pool, so that a renewal finds a connection. */
  readonly #inLine: LimitFunction;
  #clock = { read: 0, at: 0 };

  constructor(options: PostgresOptions) {
    checkOptions({ options: options ?? null }, { options: "object" });
    checkOptions(
      options,
      { connectionString: "string", pool: "object", schema: "string", leaseMs: "limit" },
      "postgresStore",
    );
    const { connectionString, pool, schema = "codex_harness", leaseMs = 15_000 } = options;
    if (!connectionString === !pool) {
      throw new CodexError("invalid_option", "postgresStore needs either a connectionString or a pool.");
    }
    if (pool) checkOptions({ "pool.query": pool.query ?? null }, { "pool.query": "function" });
    if (connectionString) checkAddress(connectionString);
    if (schema === "" || Buffer.byteLength(schema) > 63 || schema.includes("\0")) {
      throw new CodexError("invalid_option", "A schema's name has 1 to 63 bytes, and no NUL.");
    }
    if (leaseMs < 500 || leaseMs > 3_600_000)
      throw new CodexError("invalid_option", "leaseMs lies between 500 and 3,600,000.");
    this.schema = schema;
    this.leaseMs = leaseMs;
    this.#given = pool;
    const given = pool as Partial<pg.Pool> | undefined;
    this.config = given
      ? given.options
      : { connectionString, connectionTimeoutMillis: CONNECT_TIMEOUT_MS, keepAlive: true };
    this.#inLine = pLimit(Math.max(1, Math.min(CONNECTIONS.work, (given?.options?.max ?? Infinity) - 1)));
    // An idle connection that breaks would otherwise end the process. The pool replaces it.
    if (given?.listenerCount?.("error") === 0) given.on?.("error", () => {});
  }

  /** The database's clock shows this time or a later one. */
  get now(): number {
    return this.#clock.read + performance.now() - this.#clock.at;
  }

  /** Call it with what a statement has just read from the database's clock. */
  setClock(read: number): void {
    this.#clock = { read, at: performance.now() };
  }

  /** In `text`, `@table` stands for that table of the schema. A function gives the values when the statement's turn has come. */
  query<Row>(text: string, values?: unknown[] | (() => unknown[])): Promise<Row[]> {
    return this.#inLine(() => this.#run<Row>("work", text, typeof values === "function" ? values() : values));
  }

  /** For the statements on which a lease depends. They wait behind no others. */
  queryAtOnce<Row>(text: string, values: unknown[]): Promise<Row[]> {
    return this.#run("renewals", text, values);
  }

  async atomically(texts: string[], values: unknown[]): Promise<void> {
    const steps = texts.map((text, at) => `step_${at} AS (${text} RETURNING 1)`);
    // Counting makes them run in order, so that rivals meet at the first and never deadlock.
    await this.query(`WITH ${steps} SELECT ${texts.map((_, at) => `(SELECT count(*) FROM step_${at})`)}`, values);
  }

  inSchema(text: string): string {
    return text.replace(/@(\w*)/g, (_, table) => pg.escapeIdentifier(this.schema) + (table && `.${table}`));
  }

  async end(): Promise<void> {
    const pools = [...this.#pools.values()];
    this.#pools.clear();
    await settlesWithin(CONNECT_TIMEOUT_MS, Promise.all(pools.map((pool) => pool.end())));
  }

  async #run<Row>(use: keyof typeof CONNECTIONS, text: string, values: unknown[] | undefined): Promise<Row[]> {
    // A connection that has gone silent must be replaced well within the lease.
    const timeoutMs = use === "work" ? QUERY_TIMEOUT_MS : Math.max(1000, this.leaseMs / 3);
    try {
      const reply = (this.#given ?? this.#pool(use, timeoutMs)).query(this.inSchema(text), values);
      if (this.#given && !(await settlesWithin(QUERY_TIMEOUT_MS, reply))) throw new Error("Query read timeout");
      return (await reply).rows as Row[];
    } catch (cause) {
      throw failure(cause);
    }
  }

  #pool(use: keyof typeof CONNECTIONS, timeoutMs: number): pg.Pool {
    const config = { ...this.config, max: CONNECTIONS[use], query_timeout: timeoutMs, allowExitOnIdle: true };
    const pool = this.#pools.get(use) ?? new pg.Pool(config).on("error", () => {});
    this.#pools.set(use, pool);
    return pool;
  }
}
