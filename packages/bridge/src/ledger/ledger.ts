import { after, inOrder, type Redact, redactDeep } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import type { Claim, Commit, RecordQuery, RecordRange, Store, StoredRecord } from "../api/store.js";
import type { Effect, Rules, WorkEvent } from "../state/events.js";
import { summaryOf } from "../state/line.js";
import { next } from "../state/next.js";
import { NEW_STATE, type Outgoing, type State, type Work } from "../state/state.js";

/** How long a change that nothing waits for may wait for a commit to go with. */
const LINGER_MS = 50;
/** The fields in which the model may repeat a secret answer. */
const PROSE = ["text", "input", "notification", "output"];

type Staged = Required<Pick<Commit, "results" | "records" | "remove">> & Pick<Commit, "erase">;

export interface LedgerListener {
  onChange(effects: Effect[], before: Work): void;
  /** Absent while the conversation has had no secret answer. */
  secrets(): Redact | undefined;
}

const covers = ({ kind, name, from = 0, before = Infinity }: RecordRange, record: StoredRecord): boolean =>
  kind === record.kind && (name ?? record.name) === record.name && record.index >= from && record.index < before;

/** A claimed conversation. Each event is applied at once, and whatever acts on it waits for `commit` first. */
export class Ledger {
  work: Work;
  /** The position of the last command that was read. */
  seen = 0;
  /** Rises with each forget. Work that began before one must record nothing after it. */
  erasures = 0;
  /** Adds to a commit that is about to be made. */
  beforeCommit: (() => void) | undefined;
  readonly store: Store;
  readonly claim: Claim;
  readonly #rules: Omit<Rules, "now" | "jitter">;
  readonly #listener: LedgerListener;
  /** Aborts when this owner must do nothing more. The next one starts from the store. */
  readonly signal: AbortSignal;
  readonly #doubt = new AbortController();
  readonly #inOrder = inOrder();
  #staged: Staged | undefined;
  #last: Promise<void> = Promise.resolve();
  #isQueued = false;
  /** What the last commit stored at the heads of the outbox's queues. */
  #heads: StoredRecord[] = [];
  #cancelLinger: (() => void) | undefined;

  constructor(store: Store, claim: Claim, rules: Omit<Rules, "now" | "jitter">, listener: LedgerListener) {
    this.work = { state: (claim.state as State | undefined) ?? NEW_STATE, inbox: [] };
    this.store = store;
    this.claim = claim;
    this.signal = AbortSignal.any([claim.signal, this.#doubt.signal]);
    this.#rules = rules;
    this.#listener = listener;
  }

  get state(): State {
    return this.work.state;
  }

  apply(event: WorkEvent): Effect[] {
    const before = this.work;
    const change = next(before, event, { ...this.#rules, now: Date.now(), jitter: Math.random() });
    this.work = { state: change.state, inbox: change.inbox };
    if (change.erase) this.erasures++;
    this.stage(change);
    this.#listener.onChange(change.effects, before);
    return change.effects;
  }

  /** Whether somebody may be waiting for the next commit. */
  get hasResults(): boolean {
    return Boolean(this.#staged?.results.length);
  }

  /** Nothing is stored after this. */
  close(): void {
    this.abandon(new CodexError("store_conflict", "This host has given the conversation up."));
  }

  abandon(error: unknown): void {
    this.#doubt.abort(error);
  }

  /** Adds rows to the next commit. */
  stage({ results = [], records = [], remove = [], erase }: Partial<Staged>): void {
    this.#staged ??= { results: [], records: [], remove: [] };
    const staged = this.#staged;
    const isGone = (old: StoredRecord): boolean =>
      erase !== undefined ||
      remove.some((range) => covers(range, old)) ||
      records.some(({ kind, name, index }) => kind === old.kind && index === old.index && name === old.name);
    if (erase || remove.length + records.length > 0)
      staged.records = [...staged.records.filter((old) => !isGone(old)), ...records];
    staged.results.push(...results);
    staged.remove.push(...remove);
    staged.erase ??= erase;
    if (!this.signal.aborted) this.#cancelLinger ??= after(LINGER_MS, () => void this.commit());
  }

  /** Resolves when all that has been applied is stored. A failure aborts the claim, so most callers need not look. */
  commit(): Promise<void> {
    if (this.#staged && !this.#isQueued) {
      this.#isQueued = true;
      this.#last = this.#inOrder(() => this.#write());
      this.#last.catch((error) => this.abandon(error));
    }
    return this.#last;
  }

  /** Commits, and throws unless the conversation is still this host's. Call it before each effect. */
  async fence(): Promise<void> {
    await this.commit();
    this.claim.check();
  }

  /** Records as they stand once all that was applied is stored. */
  async records(query: RecordQuery): Promise<StoredRecord[]> {
    await this.commit();
    return this.store.records(this.claim.conversationId, query);
  }

  /** The head of a queue, once the store has it and knows that the one before was delivered. So a crash repeats only the latest. */
  async outgoing(kind: Outgoing["type"], index: number): Promise<Outgoing | undefined> {
    const known = (): StoredRecord | undefined => this.#heads.find((one) => one.kind === kind && one.index === index);
    if (!known()) await this.commit();
    const record = known() ?? (await this.records({ kind, name: "", from: index, before: index + 1, limit: 1 }))[0];
    // The host may change what it is handed.
    return structuredClone(record?.value) as Outgoing | undefined;
  }

  async #write(): Promise<void> {
    this.signal.throwIfAborted();
    this.beforeCommit?.();
    const { results, records, remove, erase } = this.#staged as Staged;
    this.#cancelLinger?.();
    [this.#staged, this.#cancelLinger, this.#isQueued] = [undefined, undefined, false];
    const hide = this.#listener.secrets();
    const hidden = <Row extends object>(row: Row): Row => (hide ? withoutSecrets(row, hide) : row);
    const { state } = this.work;
    const isUnused = JSON.stringify(state) === JSON.stringify(NEW_STATE);
    const stored = records.map((record) => (record.bytes ? record : hidden(record)));
    this.#heads = [];
    await this.claim.commit({
      state: isUnused ? undefined : hidden(state),
      summary: summaryOf(this.work, this.seen, Date.now()),
      results: results.map(hidden),
      records: stored,
      // A range must not take what was written after it was removed.
      remove: remove.filter((range) => !records.some((record) => covers(range, record))),
      erase,
    });
    this.#heads = stored.filter(
      ({ kind, index }) => (kind === "reply" || kind === "end") && state.outbox[kind].first === index,
    );
  }
}

function withoutSecrets<Row>(row: Row, hide: Redact): Row {
  const json = JSON.stringify(row, (name, value) => (PROSE.includes(name) ? redactDeep(value, hide) : value));
  return JSON.parse(json);
}
