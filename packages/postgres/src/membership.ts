import { randomUUID } from "node:crypto";
import { after } from "@codex-harness/internal";
import type { Database } from "./database.js";

/** The part of a lease that its host relies on. The rest allows for clocks that run at different speeds. */
const TRUSTED = 0.9;

/**
 * A host's row, whose one lease covers all its conversations. Removing the row frees them. A lease that has run out is
 * never renewed: the host joins again under a new id.
 */
export class Membership {
  readonly id = randomUUID();
  readonly #database: Database;
  readonly #onLapse: () => void;
  #validUntil = 0;
  #cancelLapse: (() => void) | undefined;

  private constructor(database: Database, onLapse: () => void) {
    this.#database = database;
    this.#onLapse = onLapse;
  }

  static async join(database: Database, hasRoom: boolean, onLapse: () => void): Promise<Membership> {
    const membership = new Membership(database, onLapse);
    await membership.#extend("INSERT INTO @hosts VALUES ($1, clock_timestamp() + $2, $3) RETURNING id", hasRoom);
    return membership;
  }

  get isValid(): boolean {
    return performance.now() < this.#validUntil;
  }

  async renew(hasRoom: boolean): Promise<void> {
    await this.#extend(
      `UPDATE @hosts SET lease_until = clock_timestamp() + $2, has_room = $3
      WHERE id = $1 AND lease_until > clock_timestamp() RETURNING id`,
      hasRoom,
    );
  }

  /** Stops relying on the lease, which then runs out. */
  drop(): void {
    this.#validUntil = Number.NEGATIVE_INFINITY;
    this.#cancelLapse?.();
  }

  async leave(): Promise<void> {
    this.drop();
    await this.#database.query("DELETE FROM @hosts WHERE id = $1", [this.id]);
  }

  async #extend(statement: string, hasRoom: boolean): Promise<void> {
    const { leaseMs } = this.#database;
    // Counted from before the request, it ends here before it does in the database.
    const validUntil = performance.now() + leaseMs * TRUSTED;
    const rows = await this.#database.query(statement, [this.id, `${leaseMs} milliseconds`, hasRoom]);
    if (this.#validUntil < 0) return;
    this.#cancelLapse?.();
    this.#validUntil = rows.length > 0 ? Math.max(this.#validUntil, validUntil) : 0;
    this.#cancelLapse = after(Math.max(1, this.#validUntil - performance.now()), () => {
      this.drop();
      this.#onLapse();
    });
  }
}
