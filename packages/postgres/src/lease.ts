import { setTimeout as sleep } from "node:timers/promises";
import type { Store } from "@codex-harness/bridge";
import type { Lease, PostedCommand, Rollouts } from "@codex-harness/bridge/internal";
import { backoffMs } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import { type Database, keyOf } from "./database.js";
import type { Membership } from "./membership.js";
import { OwnPosts } from "./own-posts.js";
import { type Access, recordsOf, rolloutsOf, toJson } from "./records.js";

export interface OwnedRow {
  key: string;
  id: string;
  epoch: number;
}

export interface LeaseParts {
  database: Database;
  membership: Membership;
  channel: string;
  onAnswered(key: string, position: number, result: string): void;
  /** Runs the release while no search for work does, so that none finds the lease still held afterwards. */
  releasing(release: () => Promise<void>): Promise<void>;
}

/** One conversation under one epoch. Each write locks its row, and checks the epoch and the host's lease. */
export class PostgresLease implements Lease {
  readonly conversationId: string;
  readonly epoch: number;
  readonly store: Store;
  readonly rollouts: Rollouts;
  readonly ownPosts = new OwnPosts();
  /** The last command that the host was told of. */
  posted = 0;
  readonly #key: string;
  readonly #parts: LeaseParts;
  readonly #over = new AbortController();

  constructor({ key, id, epoch }: OwnedRow, parts: LeaseParts) {
    const access: Access = {
      repeats: true,
      read: (text, values = []) => this.#query(text, [key, ...values]),
      write: (changes, values) => this.#write(changes, values),
    };
    this.conversationId = JSON.parse(id);
    this.epoch = epoch;
    this.store = { ...recordsOf(() => access), ids: async () => [this.conversationId] };
    this.rollouts = rolloutsOf(access);
    this.#key = key;
    this.#parts = parts;
  }

  get signal(): AbortSignal {
    return this.#over.signal;
  }

  check(): void {
    if (!this.#parts.membership.isValid) this.lose();
    this.signal.throwIfAborted();
  }

  lose(): void {
    const message = "This host's lease on the conversation has ended, so another host goes on with it.";
    this.#over.abort(new CodexError("store_conflict", message, { retryable: true }));
  }

  async commandsAfter(position: number): Promise<PostedCommand[]> {
    this.check();
    const commands = this.ownPosts.between(position, this.posted) ?? (await this.#selectCommandsAfter(position));
    this.ownPosts.markRead(commands.at(-1)?.position ?? position);
    return commands;
  }

  async #selectCommandsAfter(position: number): Promise<PostedCommand[]> {
    const rows = await this.#query<{ position: number; id: string; body: string | null }>(
      "SELECT position, id, body FROM @commands WHERE key = $1 AND position > $2 AND result IS NULL ORDER BY position",
      [this.#key, position],
    );
    return rows.map((row) => ({
      position: row.position,
      id: JSON.parse(row.id),
      body: JSON.parse(row.body ?? "null") ?? undefined,
    }));
  }

  async markTaken(position: number): Promise<void> {
    // This write need not wait for the disk. Any later commit that depends on it flushes it too.
    await this.#write(
      `changed AS (
        UPDATE @conversations SET taken = greatest(taken, $2) WHERE key IN (SELECT key FROM own)
        RETURNING set_config('synchronous_commit', 'off', true)),
      erased AS (
        UPDATE @commands AS command SET body = NULL FROM own
        WHERE command.key = own.key AND command.position > own.taken AND command.position <= $2)`,
      [position],
    );
  }

  async answer(position: number, result: unknown): Promise<void> {
    const json = toJson(result);
    await this.#write(
      `changed AS (
        UPDATE @commands SET result = $3, body = NULL, expires = now() + keep
        WHERE key IN (SELECT key FROM own) AND position = $2 RETURNING pg_notify($4, $5))`,
      [position, json, this.#parts.channel, `result ${this.#key} ${position}`],
    );
    this.ownPosts.markAnswered(position);
    this.#parts.onAnswered(this.#key, position, json);
  }

  async listDecisions(ids: string[]): Promise<void> {
    await this.#write(
      `changed AS (INSERT INTO @decisions SELECT unnest($2::text[]), key FROM own ON CONFLICT DO NOTHING RETURNING 1),
      settled AS (DELETE FROM @decisions WHERE key IN (SELECT key FROM own) AND id_key <> ALL ($2))`,
      [ids.map(keyOf)],
    );
  }

  release({ unfinished, seen }: { unfinished: boolean; seen: number }): Promise<void> {
    const { database, membership, channel, releasing } = this.#parts;
    return releasing(async () => {
      this.lose();
      // Should this fail, the next search finds the conversation still ours, and takes it up again.
      await database.query(
        `UPDATE @conversations SET owner = NULL, due_since = CASE WHEN $4 OR posted > greatest($5, taken) THEN now() END
        WHERE key = $1 AND epoch = $2 AND owner = $3
        RETURNING CASE WHEN due_since IS NOT NULL THEN pg_notify($6, 'work ')::text END`,
        [this.#key, this.epoch, membership.id, unfinished, seen, channel],
      );
    });
  }

  async #write(changes: string, values: unknown[] = []): Promise<{ changed: boolean }> {
    const next = values.length + 2;
    const [row] = await this.#query<{ owned: boolean; changed: boolean }>(
      `WITH own AS (
        SELECT key, taken FROM @conversations WHERE key = $1 AND epoch = $${next} AND owner = $${next + 1}
        AND EXISTS (SELECT FROM @hosts WHERE id = $${next + 1} AND lease_until > clock_timestamp()) FOR NO KEY UPDATE),
      ${changes} SELECT EXISTS (SELECT FROM own) AS owned, EXISTS (SELECT FROM changed) AS changed`,
      [this.#key, ...values, this.epoch, this.#parts.membership.id],
    );
    if (row?.owned) return row;
    this.lose();
    throw this.signal.reason;
  }

  /** Waits out a restart of the database for as long as the lease holds, so that a turn need not be lost to it. */
  async #query<Row>(text: string, values: unknown[]): Promise<Row[]> {
    for (let attempt = 0; ; attempt++) {
      this.check();
      try {
        return await this.#parts.database.query<Row>(text, values, { prepare: true });
      } catch (error) {
        if (!(error as CodexError).retryable) throw error;
        await sleep(backoffMs(Math.min(attempt, 2)));
      }
    }
  }
}
