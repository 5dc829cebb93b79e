import { AsyncLocalStorage } from "node:async_hooks";
import { inOrder, Log, type Redact, redactDeep, settlesWithin, withDeadline } from "@codex-harness/internal";
import type { CodexError } from "@codex-harness/protocol";
import type { Pool } from "@codex-harness/runtime";
import { asCodexError } from "@codex-harness/runtime/internal";
import type { Approvals } from "../decisions/approvals.js";
import type { Questions } from "../decisions/questions.js";
import type { Trajectory } from "../diagnostics/trajectory.js";
import type { DraftCheck } from "../hooks/draft-check.js";
import type { Observed, Observer } from "../hooks/hooks.js";
import type { NoticeBody } from "../host.js";
import type { EntryBody } from "../mirror/entries.js";
import { Mirror } from "../mirror/mirror.js";
import { type BridgeOptions, HOOK_TIMEOUT_MS, type Settings } from "../options.js";
import type { Relay } from "../relay/server.js";
import type { SecretAnswers } from "../secret-answers.js";
import { Records } from "../store/records.js";
import type { Store } from "../store/store.js";
import type { Toolbox } from "../tools/toolbox.js";
import { BindingCell } from "./binding.js";
import type { ModelChoices } from "./model-choice.js";

/** What all conversations of one bridge share. */
export interface Shared {
  options: BridgeOptions;
  cwd: string;
  log: Log;
  store: Store;
  pool: Pool;
  /** The connection on which branches run. Absent when supervision is off. */
  supervision: Pool | undefined;
  models: ModelChoices;
  toolbox: Toolbox;
  approvals: Approvals;
  questions: Questions;
  trajectory: Trajectory | undefined;
  secrets: SecretAnswers;
  /** Starts the hook relay on first use. */
  relay(): Promise<Relay>;
}

/** What hooks and tools need to know of the turn that runs, or of the last one. */
export interface TurnState {
  threadId?: string;
  approvalPolicy?: Settings["approvalPolicy"];
  /** Whether Codex is certain to ask us before it applies a patch. */
  patchesAreAsked: boolean;
  /** By call id: the reasons for approvals that were left to Codex's own request. */
  deferred: Map<string, string | undefined>;
  /** Absent when no `beforeFinalize` is in force. */
  drafts?: DraftCheck;
  heartbeat?: Heartbeat;
  /** Runs a callback in the async context of the call that caused the turn's present work. */
  inContext: ReturnType<typeof AsyncLocalStorage.snapshot>;
  /** Aborts on a stop, and on `fail`. */
  signal: AbortSignal;
  /** Stops the turn, which then ends as failed. */
  fail(error: CodexError): void;
}

export interface Heartbeat {
  notification?: string;
  silent?: boolean;
}

export const newTurnState = (signal: AbortSignal, fail: TurnState["fail"]): TurnState => ({
  patchesAreAsked: false,
  deferred: new Map(),
  inContext: AsyncLocalStorage.snapshot(),
  signal,
  fail,
});

/** How long a stop waits for the records of the tool calls that it cut short. */
const LAST_RECORDS_MS = 2000;

/** One conversation's stored state, and its way to the host. */
export class Scope {
  readonly id: string;
  readonly shared: Shared;
  readonly binding: BindingCell;
  readonly mirror: Mirror;
  /** The model provider of the open thread. */
  provider = "";
  turn: TurnState = newTurnState(AbortSignal.abort(), () => {});
  /** The bridge's log, which here also hides this conversation's secret answers. */
  readonly log: Log;
  readonly #hideAnswers: Redact;
  readonly #toolCalls = new Map<Promise<unknown>, AbortController>();
  readonly deliverInOrder = inOrder();
  #writing: Promise<void> = Promise.resolve();
  #batch: EntryBody[] | undefined;
  #storeError: CodexError | undefined;

  constructor(id: string, shared: Shared) {
    const records = new Records(shared.store, id);
    this.id = id;
    this.shared = shared;
    this.binding = new BindingCell(records);
    this.mirror = new Mirror(records);
    this.#hideAnswers = shared.secrets.inConversation(id);
    const { logger, codex } = shared.options;
    this.log = new Log(logger ?? codex?.logger, (text) => shared.log.redact(this.#hideAnswers(text)));
  }

  /** Adds to the mirror without holding up the turn. What comes during one write goes into the next together. */
  record(...given: EntryBody[]): void {
    if (given.length === 0) return;
    const entries = given.map((entry) => ({
      ...entry,
      ...("text" in entry && { text: this.#hideAnswers(entry.text) }),
      ...("input" in entry && { input: redactDeep(entry.input, this.#hideAnswers) }),
    }));
    if (this.#batch) return void this.#batch.push(...entries);
    this.#batch = entries;
    this.inBackground(
      this.#writing.then(() => {
        this.#batch = undefined;
        return this.mirror.append(entries);
      }),
    );
  }

  /** Counts a write among those that `recorded` waits for, and reports its failure. */
  inBackground(write: Promise<void>): void {
    const reported = write.catch((thrown) => {
      this.#storeError = asCodexError(thrown);
      this.notify({ type: "storeFailed", error: this.#storeError });
    });
    this.#writing = this.#writing.then(() => reported);
  }

  /** Keeps an answer to a secret question out of all that we write, should the model repeat it. */
  hide(secret: string): void {
    this.shared.secrets.add(this.id, secret);
    if (this.turn.threadId) this.shared.secrets.claimThread(this.turn.threadId, this.id);
  }

  /** Runs a tool call. Its signal aborts when it is too late to record the call. */
  trackToolCall<Value>(call: (tooLate: AbortSignal) => Promise<Value>): Promise<Value> {
    const tooLate = new AbortController();
    const running = call(tooLate.signal).finally(() => this.#toolCalls.delete(running));
    this.#toolCalls.set(running, tooLate);
    return running;
  }

  /** Gives the tool calls of a thread that was stopped a moment to be recorded. After it, none is. */
  async endToolCalls(): Promise<void> {
    await settlesWithin(LAST_RECORDS_MS, Promise.allSettled(this.#toolCalls.keys()));
    for (const tooLate of this.#toolCalls.values()) tooLate.abort();
    await this.recorded();
  }

  runHook<Value>(
    what: string,
    signal: AbortSignal | undefined,
    hook: (signal: AbortSignal) => Value | Promise<Value>,
  ): Promise<Value> {
    return withDeadline(what, { timeoutMs: this.shared.options.hookTimeoutMs ?? HOOK_TIMEOUT_MS, signal }, hook);
  }

  /** An observer gets a copy and is not waited for, so it can neither change nor break a turn. */
  observe<Name extends Observer>(name: Name, event: Observed<Name>): void {
    const [{ options }, log] = [this.shared, this.log];
    const observer = options.hooks?.[name] as ((event: object) => unknown) | undefined;
    if (observer)
      log.guard(name, (one) => this.turn.inContext(() => observer.call(options.hooks, copyOf(one))), {
        ...event,
        conversationId: this.id,
      });
  }

  /** Resolves when all that was recorded so far has been written, or has failed. */
  recorded(): Promise<void> {
    return this.#writing;
  }

  get hasStoreError(): boolean {
    return this.#storeError !== undefined;
  }

  /** The failure of a write since the last call. */
  takeStoreError(): CodexError | undefined {
    const error = this.#storeError;
    this.#storeError = undefined;
    return error;
  }

  notify(notice: NoticeBody): void {
    const [{ options }, log] = [this.shared, this.log];
    if ("error" in notice) log.write("error", notice.error.message);
    log.guard("host.onNotice", (one) => options.host?.onNotice?.(one), { ...notice, conversationId: this.id });
  }
}

/** Unlike `structuredClone`, it keeps an error's class and code. */
function copyOf<Value>(value: Value): Value {
  if (Array.isArray(value)) return value.map(copyOf) as Value;
  if (typeof value !== "object" || value === null || value instanceof Error) return value;
  return Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, copyOf(inner)])) as Value;
}
