import { setTimeout as sleep } from "node:timers/promises";
import {
  type Claim,
  type Commit,
  type CommitColumns,
  commitColumns,
  fromJson,
  inboxOf,
} from "@codex-harness/bridge/internal";
import { backoffMs, unlessAborted } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import type { Hub } from "./hub.js";
import type { Lease } from "./lease.js";
import { COMMIT_PARTS, commitWith } from "./statements.js";

export interface ClaimedRow {
  key: string;
  id: string;
  epoch: string;
  posted: string;
  state: string | null;
}

/** Each commit raises the conversation's epoch by one, if it has the epoch and the owner that the claim knows. */
export class PostgresClaim implements Claim {
  readonly key: string;
  readonly conversationId: string;
  readonly state: unknown;
  readonly release: () => Promise<void>;
  epoch: number;
  /** The position of the last command that the host was told of. */
  posted: number;
  readonly #hub: Hub;
  readonly #lease: Lease;
  readonly #over = new AbortController();

  constructor(row: ClaimedRow, hub: Hub, lease: Lease, release: (claim: PostgresClaim) => Promise<void>) {
    this.key = row.key;
    this.conversationId = fromJson(row.id);
    this.state = fromJson(row.state);
    this.epoch = Number(row.epoch);
    this.posted = Number(row.posted);
    this.release = () => release(this);
    this.#hub = hub;
    this.#lease = lease;
  }

  get signal(): AbortSignal {
    return this.#over.signal;
  }

  check(): void {
    if (!this.#lease.isValid) this.lose();
    this.signal.throwIfAborted();
  }

  lose(): void {
    const message = "This host's claim on the conversation has ended, so its next owner goes on with it.";
    this.#over.abort(new CodexError("store_conflict", message, { retryable: true }));
  }

  inbox(after: number): ReturnType<Claim["inbox"]> {
    return this.#retrying(() => inboxOf(this.#hub.database, this.key, after));
  }

  async commit(commit: Commit): Promise<void> {
    const { database, waiters } = this.#hub;
    try {
      const columns = commitColumns(commit);
      const { text, values } = this.#statementFor(columns);
      const [row] = await this.#retrying(() => database.query<{ epoch: string }>(text, values));
      if (Number(row?.epoch) !== this.epoch + 1) {
        this.lose();
        throw this.signal.reason;
      }
      this.epoch++;
      waiters.tell(this.key, columns.results);
    } catch (error) {
      this.#over.abort(error);
      throw error;
    }
  }

  #statementFor({ conversation, results, records, ranges, erasure }: CommitColumns): {
    text: string;
    values: unknown[];
  } {
    const { state, activity, held, seen, run_at, deliver_at } = conversation;
    const { channel, name } = this.#hub;
    const hint = results.length > 0 ? `${name} result ${this.key}` : null;
    const values: unknown[] = [this.key, this.#lease.id, this.epoch];
    values.push(state, activity, held, seen, run_at, deliver_at, channel, hint);
    const parts: string[] = [];
    const add = (part: (...placeholders: string[]) => string, ...own: unknown[]): void =>
      void parts.push(part(...own.map((value) => `$${values.push(value)}`)));
    const columnsOf = <Row>(rows: Row[], ...names: (keyof Row)[]): unknown[][] =>
      names.map((column) => rows.map((row) => row[column]));

    if (erasure) {
      add(COMMIT_PARTS.erasedRecords);
      add(COMMIT_PARTS.erasedCommands, erasure.blank, erasure.expires_at, ...columnsOf(results, "token"));
      add(COMMIT_PARTS.erasure, erasure.note);
    } else {
      if (results.length > 0)
        add(COMMIT_PARTS.results, ...columnsOf(results, "token", "result", "expires_at", "keeps_body", "frees_key"));
      if (records.length > 0)
        add(COMMIT_PARTS.records, ...columnsOf(records, "kind", "name", "place", "value", "bytes"));
      for (const range of ranges) add(COMMIT_PARTS.range, range.kind, range.name, range.lowest, range.beyond);
    }
    return { text: commitWith(parts), values };
  }

  /** Waits out an outage for as long as the claim holds, so that a turn need not be lost to it. */
  async #retrying<Value>(work: () => Promise<Value>): Promise<Value> {
    for (let attempt = 0; ; attempt++) {
      this.check();
      try {
        return await unlessAborted("The statement", this.signal, work());
      } catch (error) {
        this.check();
        if (!(error as CodexError).retryable) throw error;
        this.#hub.report(error as CodexError);
        await sleep(backoffMs(Math.min(attempt, 2)));
      }
    }
  }
}
