import { setTimeout as sleep } from "node:timers/promises";
import type { Store } from "@codex-harness/bridge";
import type { Lease, PostedCommand, Rollouts } from "@codex-harness/bridge/internal";
import { backoffMs } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import { type Database, keyOf } from "./database.js";
import type { Membership } from "./membership.js";
import { OwnPosts } from "./own-posts.js";
import { type Access, recordsOf, rolloutsOf, toJson } from "./records.js";
import { OWN_BY_LEASE } from "./statements.js";
import { jointStatement, type Write, WriteQueue, type Written } from "./writes.js";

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
  /** Runs the release before any further search for work, and again until it has not failed. */
  releasing(release: () => Promise<void>): Promise<void>;
}

/** One ownership of one conversation. Each write locks its row, and checks the epoch and the host's lease. */
export class PostgresLease implements Lease {
  readonly conversationId: string;
  epoch: number;
  readonly store: Store;
  readonly rollouts: Rollouts;
  readonly ownPosts = new OwnPosts();
  /** The last command that the host was told of. */
  posted = 0;
  readonly #key: string;
  readonly #parts: LeaseParts;
  readonly #over = new AbortController();
  readonly #writes = new WriteQueue((writes) => this.#send(writes));

  constructor({ key, id, epoch }: OwnedRow, parts: LeaseParts) {
    const access: Access = {
      repeats: true,
      read: (text, values) => this.#read(text, values),
      write: (write) => this.#writes.add(write),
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
    const rows = await this.#read<{ position: number; id: string; body: string | null }>(
      "SELECT position, id, body FROM @commands WHERE key = $1 AND position > $2 AND result IS NULL ORDER BY position",
      [position],
    );
    return rows.map((row) => ({
      position: row.position,
      id: JSON.parse(row.id),
      body: JSON.parse(row.body ?? "null") ?? undefined,
    }));
  }

  async markTaken(position: number): Promise<void> {
    await this.#writes.add({
      statements: [
        "UPDATE @conversations SET taken = greatest(taken, $2) WHERE key IN (SELECT key FROM own) RETURNING 1",
        `UPDATE @commands AS command SET body = NULL FROM own
        WHERE command.key = own.key AND command.position > own.taken AND command.position <= $2`,
      ],
      values: [position],
      rows: "commands",
      unsynced: true,
    });
  }

  async answer(position: number, result: unknown): Promise<void> {
    const json = toJson(result);
    await this.#writes.add({
      statements: [
        `UPDATE @commands SET result = $3, body = NULL, expires = now() + keep
        WHERE key IN (SELECT key FROM own) AND position = $2 RETURNING pg_notify($4, $5)`,
      ],
      values: [position, json, this.#parts.channel, `result ${this.#key} ${position}`],
      rows: "commands",
    });
    this.ownPosts.markAnswered(position);
    this.#parts.onAnswered(this.#key, position, json);
  }

  async listDecisions(ids: string[]): Promise<void> {
    await this.#writes.add({
      statements: [
        "INSERT INTO @decisions SELECT unnest($2::text[]), key FROM own ON CONFLICT DO NOTHING RETURNING 1",
        "DELETE FROM @decisions WHERE key IN (SELECT key FROM own) AND id_key <> ALL ($2)",
      ],
      values: [ids.map(keyOf)],
      rows: "decisions",
    });
  }

  release({ unfinished, seen }: { unfinished: boolean; seen: number }): Promise<void> {
    const { database, membership, channel, releasing } = this.#parts;
    this.lose();
    const values = [this.#key, this.epoch, membership.id, unfinished, seen, channel];
    return releasing(async () => {
      await database.query(
        `UPDATE @conversations SET owner = NULL, due_since = CASE WHEN $4 OR posted > greatest($5, taken) THEN now() END
        WHERE key = $1 AND epoch = $2 AND owner = $3
        RETURNING CASE WHEN due_since IS NOT NULL THEN pg_notify($6, 'work ')::text END`,
        values,
      );
    });
  }

  #read<Row>(text: string, values: unknown[] = []): Promise<Row[]> {
    return this.#retrying(() => this.#query(text, values));
  }

  async #send(writes: Write[]): Promise<boolean[]> {
    const [row] = await this.#retrying(async (attempt) => {
      if (attempt > 0) await this.#advanceEpoch();
      const own = { text: OWN_BY_LEASE, values: [this.epoch, this.#parts.membership.id] };
      const { text, values } = jointStatement(own, writes);
      return this.#query<Written>(text, values);
    });
    if (row?.owned) return row.changed;
    this.lose();
    throw this.signal.reason;
  }

  /** A write that got no reply may still reach the database, after later ones. A new epoch fences it out. */
  async #advanceEpoch(): Promise<void> {
    const text = "UPDATE @conversations SET epoch = $2 + 1 WHERE key = $1 AND epoch = $2 AND owner = $3";
    await this.#query(text, [this.epoch, this.#parts.membership.id]);
    this.epoch++;
  }

  /** One attempt. In `text`, `$1` is the conversation's key. */
  async #query<Row>(text: string, values: unknown[]): Promise<Row[]> {
    this.check();
    return this.#parts.database.query<Row>(text, [this.#key, ...values], { prepare: true });
  }

  /** Waits out a restart of the database for as long as the lease holds, so that a turn need not be lost to it. */
  async #retrying<Value>(work: (attempt: number) => Promise<Value>): Promise<Value> {
    for (let attempt = 0; ; attempt++) {
      try {
        return await work(attempt);
      } catch (error) {
        this.check();
        if (!(error as CodexError).retryable) throw error;
        await sleep(backoffMs(Math.min(attempt, 2)));
      }
    }
  }
}
