import { messageOf } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import { refuseNewer, type Sql, tablesWith } from "../sql/tables.js";
import { type Connection, connect, createPrivately, type Statement } from "./driver.js";

/** How long the owner and a reader in another process wait for each other. */
const BUSY_MS = 2000;

/** Gives whatever SQLite or the file system throws a code. */
export function storeFailure(where: string, cause: unknown): CodexError {
  if (cause instanceof CodexError) return cause;
  const why = messageOf(cause);
  return /malformed|not a database/.test(why)
    ? new CodexError("store_damaged", `The store in ${where} is damaged: ${why}. Restore it from a backup.`, { cause })
    : new CodexError("store_failed", `The store in ${where} failed: ${why}`, { cause });
}

/** One connection. Only the folder's owner writes, so who has claimed what is a table in its memory. */
export class Database implements Sql {
  readonly unowned = "c.key NOT IN (SELECT key FROM claimed)";
  readonly id: string;
  readonly #where: string;
  readonly #connection: Connection;
  readonly #statements = new Map<string, { statement: Statement; arity: number }>();
  #isOpen = true;
  #isInTransaction = false;

  static inMemory(): Database {
    return new Database(":memory:", true);
  }

  static toWrite(file: string): Database {
    createPrivately(file);
    return new Database(file, true);
  }

  static toRead(file: string): Database {
    return new Database(file, false);
  }

  private constructor(where: string, writes: boolean) {
    this.#where = where;
    this.#connection = connect(where, { readOnly: !writes });
    try {
      this.exec(`PRAGMA busy_timeout = ${BUSY_MS}; PRAGMA temp_store = MEMORY; PRAGMA secure_delete = ON`);
      if (writes && this.all("SELECT 1 FROM sqlite_master").length === 0)
        this.transaction(() => this.exec(tablesWith("text").replaceAll("@", "")));
      const [format] = this.all<{ version: number; id: string }>("SELECT * FROM format");
      refuseNewer(`The store in ${where}`, format?.version ?? 0);
      this.id = format?.id ?? "";
      if (!writes) return;
      this.exec("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL");
      this.exec("CREATE TEMP TABLE claimed (key text PRIMARY KEY) WITHOUT ROWID");
    } catch (error) {
      this.#connection.close();
      throw error;
    }
  }

  all<Row>(text: string, values: unknown[] = []): Row[] {
    return this.#execute("all", text, values) as Row[];
  }

  run(text: string, values: unknown[] = []): void {
    this.#execute("run", text, values);
  }

  exec(text: string): void {
    this.#guarded(() => this.#connection.exec(text));
  }

  async query<Row>(text: string, values?: unknown[]): Promise<Row[]> {
    return this.all(text, values);
  }

  async atomically(texts: string[], values: unknown[]): Promise<void> {
    this.transaction(() => {
      for (const text of texts) this.run(text, values);
    });
  }

  transaction<Value>(work: () => Value): Value {
    if (this.#isInTransaction) return work();
    this.#begin();
    try {
      const value = work();
      this.exec("COMMIT");
      return value;
    } catch (error) {
      this.#rollBack();
      throw error;
    } finally {
      this.#isInTransaction = false;
    }
  }

  /** A transaction across waits, for a connection that nothing else uses yet. */
  async alone(work: () => Promise<void>): Promise<void> {
    this.#begin();
    try {
      await work();
      this.exec("COMMIT");
    } catch (error) {
      this.#rollBack();
      throw error;
    } finally {
      this.#isInTransaction = false;
    }
  }

  /** Empties the log, which still holds what was deleted. A reader or a full disk can put that off until the next time. */
  checkpoint(): void {
    this.#attempt("PRAGMA wal_checkpoint(TRUNCATE)");
  }

  /** Unless somebody is reading, it leaves one file, which can be read without creating others. */
  closeAsOwner(): void {
    this.checkpoint();
    this.#attempt("PRAGMA busy_timeout = 0; PRAGMA journal_mode = DELETE");
    this.close();
  }

  close(): void {
    if (this.#isOpen) this.#connection.close();
    this.#isOpen = false;
    // `libsql` keeps the file open until they have been collected.
    this.#statements.clear();
  }

  #begin(): void {
    this.exec("BEGIN IMMEDIATE");
    this.#isInTransaction = true;
  }

  #rollBack(): void {
    // After some failures, such as a full disk, SQLite has done so already.
    this.#attempt("ROLLBACK");
  }

  #attempt(text: string): void {
    try {
      this.exec(text);
    } catch {}
  }

  #execute(method: keyof Statement, text: string, values: unknown[]): unknown {
    return this.#guarded(() => {
      const { statement, arity } = this.#statements.get(text) ?? this.#prepare(text);
      // `libsql` would take a lone `null` or `Buffer` for named values, but no statement has one.
      return statement[method](...values.slice(0, arity));
    });
  }

  #prepare(text: string): { statement: Statement; arity: number } {
    const arity = Math.max(0, ...Array.from(text.matchAll(/\$(\d+)/g), ([, number]) => Number(number)));
    const prepared = { statement: this.#connection.prepare(text.replaceAll("@", "").replaceAll("$", "?")), arity };
    this.#statements.set(text, prepared);
    return prepared;
  }

  #guarded<Value>(work: () => Value): Value {
    try {
      if (!this.#isOpen) throw new Error("it is closed.");
      return work();
    } catch (cause) {
      throw storeFailure(this.#where, cause);
    }
  }
}
