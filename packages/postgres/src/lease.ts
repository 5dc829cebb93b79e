import { randomUUID } from "node:crypto";
import { after } from "@codex-harness/internal";
import type { Database } from "./database.js";
import { NOW } from "./statements.js";

/** The part of a lease that its host relies on. The rest allows for clocks that run at different speeds. */
const TRUSTED = 0.9;

/**
 * A host's row, whose one lease covers all its conversations. Removing the row frees them. A lease that has run out is
 * never renewed: the host takes another, under a new id.
 */
export class Lease {
  readonly id: string;
  readonly #database: Database;
  readonly #onLapse: () => void;
  #validUntil = 0;
  #cancelLapse: (() => void) | undefined;

  constructor(database: Database, prefix: string, onLapse: () => void) {
    this.id = prefix + randomUUID();
    this.#database = database;
    this.#onLapse = onLapse;
  }

  get isValid(): boolean {
    return performance.now() < this.#validUntil;
  }

  take(): Promise<void> {
    return this.#extend("INSERT INTO @members VALUES ($1, clock_timestamp() + $2)");
  }

  async renew(): Promise<void> {
    if (!this.isValid) return;
    await this.#extend(
      "UPDATE @members SET lease_until = clock_timestamp() + $2 WHERE id = $1 AND lease_until > clock_timestamp()",
    );
  }

  /** Stops relying on the lease, and frees its conversations. If that fails, it runs out by itself. */
  async end(): Promise<void> {
    this.#validUntil = Number.NEGATIVE_INFINITY;
    this.#cancelLapse?.();
    await this.#database.queryAtOnce("DELETE FROM @members WHERE id = $1", [this.id]).catch(() => {});
  }

  async #extend(statement: string): Promise<void> {
    const database = this.#database;
    // Counted from before the request, it ends here before it does in the database.
    const validUntil = performance.now() + database.leaseMs * TRUSTED;
    const values = [this.id, `${database.leaseMs} milliseconds`];
    const [row] = await database.queryAtOnce<{ now: number }>(`${statement} RETURNING ${NOW} AS now`, values);
    if (row) database.setClock(row.now);
    if (this.#validUntil < 0) return;
    this.#cancelLapse?.();
    this.#validUntil = row ? Math.max(this.#validUntil, validUntil) : 0;
    this.#cancelLapse = after(Math.max(1, this.#validUntil - performance.now()), this.#onLapse);
  }
}
