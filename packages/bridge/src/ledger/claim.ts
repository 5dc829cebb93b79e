import { randomUUID } from "node:crypto";
import { setImmediate as nextTurnOfLoop, setTimeout as sleep } from "node:timers/promises";
import { backoffMs, deferred, inOrder, onAbort } from "@codex-harness/internal";
import type { CodexError } from "@codex-harness/protocol";
import type { Lease, Rollouts } from "../api/shared-ledger.js";
import type { NewEntry } from "../state/events.js";
import { NO_WORK, type Work } from "../state/work.js";
import { BindingCell } from "./binding.js";
import { OutcomeArchive } from "./outcome-archive.js";
import type { Records } from "./store/records.js";
import { Transcript } from "./transcript.js";

/** The record that is a conversation's commit point. */
interface WorkRecord {
  work: Work;
  /** Tells whether a write that seemed to fail has landed. */
  commitId: string;
  /** The entries of this commit, until the transcript has them at index `from`. */
  tail?: { from: number; entries: NewEntry[] };
}

export interface ClaimParts {
  records: Records;
  /** Runs before each write, to list the conversation where its next owner, or a decision's answer, will look for it. */
  list(work: Work): Promise<void> | undefined;
  /** Present when other hosts share the store. */
  lease?: Pick<Lease, "signal" | "check" | "rollouts">;
  onTranscriptError(error: CodexError): void;
}

const NAME = "work";
/** Tells whether work has changed. A settled outcome never does, and those are most of the record. */
const outlineOf = (work: Work): string =>
  JSON.stringify({ ...work, settled: work.settled.map(({ id, at }) => [id, at]) });
const NOTHING_STORED = { work: NO_WORK, outline: outlineOf(NO_WORK), revision: 0 };
const MAX_ATTEMPTS = 4;
const isWhole = ({ work }: Partial<WorkRecord>): boolean =>
  [work?.inbox, work?.outbox, work?.decisions, work?.settled].every(Array.isArray);

/** Ownership of one conversation's records. Its signal aborts when it is in doubt what they hold. */
export class Claim {
  readonly binding: BindingCell;
  readonly transcript: Transcript;
  readonly outcomes: OutcomeArchive;
  /** Set while the work record cannot be read. Only `erase` mends that. */
  damage: CodexError | undefined;
  readonly #parts: ClaimParts;
  readonly #doubt = new AbortController();
  readonly #inOrder = inOrder();
  #stored = NOTHING_STORED;
  /** What the next write will hold. */
  #staged: { work: () => Work; entries: NewEntry[] } = { work: () => this.stored, entries: [] };
  #next: Promise<void> | undefined;
  #appending: Promise<void> = Promise.resolve();
  #appendsAhead: Promise<void> = Promise.resolve();
  #writes = 0;

  private constructor(parts: ClaimParts) {
    this.#parts = parts;
    this.binding = new BindingCell(parts.records);
    this.transcript = new Transcript(parts.records);
    this.outcomes = new OutcomeArchive(parts.records);
    onAbort(parts.lease?.signal, () => this.#doubt.abort(parts.lease?.signal.reason));
  }

  get isShared(): boolean {
    return this.#parts.lease !== undefined;
  }

  get rollouts(): Rollouts | undefined {
    return this.#parts.lease?.rollouts;
  }

  static async load(parts: ClaimParts): Promise<Claim> {
    const claim = new Claim(parts);
    await claim.#load().catch((error: CodexError) => {
      if (error.code !== "store_damaged") throw error;
      claim.damage = error;
    });
    return claim;
  }

  get signal(): AbortSignal {
    return this.#doubt.signal;
  }

  get isWriting(): boolean {
    return this.#writes > 0;
  }

  /** The work as the store holds it. */
  get stored(): Work {
    return this.#stored.work;
  }

  /** Throws unless the conversation is still this owner's. */
  check(): void {
    this.#parts.lease?.check();
    this.signal.throwIfAborted();
  }

  /** Keeps the work and its entries for the next commit, or for the next reader of the transcript. */
  stage(work: () => Work, entries: NewEntry[]): void {
    this.#staged.work = work;
    this.#staged.entries.push(...entries);
  }

  /**
   * Stores the staged work, and with it the entries, in one write. Commits that come during a write go into the next together.
   * Nothing is written for work that has not changed, and then the entries go straight to the transcript.
   */
  commit(): Promise<void> {
    this.#next ??= this.#counted(this.#inOrder(() => this.#flush()));
    return this.#next;
  }

  /** Resolves when no new write can overtake the entries of the commits that have landed, on their way to the transcript. */
  appendsAhead(): Promise<void> {
    return this.#appendsAhead;
  }

  /** Resolves when all that was staged so far is in the transcript, or has failed to get there. */
  async transcribed(): Promise<void> {
    await (this.#staged.entries.length > 0 ? this.commit() : this.#next)?.catch(() => {});
    await this.#inOrder(() => {});
    await this.#appending;
  }

  /** Removes every record of the conversation. */
  erase(): Promise<void> {
    return this.#inOrder(async () => {
      await this.#appending;
      await this.transcript.clear(() => this.binding.removeAll());
      this.#stored = NOTHING_STORED;
      this.damage = undefined;
    });
  }

  async #load(): Promise<void> {
    const stored = await this.#parts.records.read(NAME, isWhole);
    if (!stored) return;
    const { work, tail } = stored.value;
    this.#stored = { work, outline: outlineOf(work), revision: stored.revision };
    if (tail) this.#append(async () => tail.entries.slice(Math.max(0, (await this.transcript.size()) - tail.from)));
  }

  async #flush(): Promise<void> {
    const staged = this.#staged;
    const writes = !this.damage && outlineOf(staged.work()) !== this.#stored.outline;
    // A write replaces the only other copy of the last commit's entries. The events that follow at once share it.
    if (writes) await Promise.all([this.#appendsAhead, nextTurnOfLoop()]);
    this.#next = undefined;
    const entries = staged.entries.splice(0);
    this.check();
    try {
      if (writes) await this.#write(staged.work(), entries);
    } catch (error) {
      this.#doubt.abort(error);
      throw error;
    }
    if (entries.length > 0) this.#append(async () => entries);
  }

  async #write(work: Work, entries: NewEntry[]): Promise<void> {
    const { records, list } = this.#parts;
    const from = entries.length > 0 ? await this.transcript.size().catch(() => undefined) : undefined;
    const record: WorkRecord = {
      work,
      commitId: randomUUID(),
      tail: from === undefined ? undefined : { from, entries },
    };
    const { revision } = this.#stored;
    for (let attempt = 1; ; attempt++) {
      try {
        await list(work);
        const landed = attempt > 1 && (await records.read(NAME, isWhole))?.value.commitId === record.commitId;
        if (!landed) await records.write(NAME, record, revision);
        this.#stored = { work, outline: outlineOf(work), revision: revision + 1 };
        return;
      } catch (error) {
        if (attempt === MAX_ATTEMPTS || (error as CodexError).details.timeoutMs) throw error;
        await sleep(backoffMs(attempt));
      }
    }
  }

  #append(entries: () => Promise<NewEntry[]>): void {
    const sent = deferred();
    const appended = this.#appending
      .then(entries)
      .then((all) => (all.length > 0 ? this.transcript.append(all, sent.resolve) : undefined));
    this.#appending = this.#counted(appended.catch(this.#parts.onTranscriptError));
    // A lease keeps its writes in order. Any other store may finish a later one first.
    this.#appendsAhead = this.isShared ? Promise.race([sent.promise, this.#appending]) : this.#appending;
  }

  #counted(write: Promise<void>): Promise<void> {
    this.#writes++;
    return write.finally(() => this.#writes--);
  }
}
