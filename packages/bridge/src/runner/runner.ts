import { randomUUID } from "node:crypto";
import { type Deferred, deferred, onAbort } from "@codex-harness/internal";
import type { CodexError } from "@codex-harness/protocol";
import { type ChatOutcome, failedToStart, stillQueued, undelivered } from "../api/outcome.js";
import type { Claim } from "../ledger/claim.js";
import type { Effect, WorkEvent } from "../state/events.js";
import { canAttach, cutShort } from "../state/recovery.js";
import { fromStored } from "../state/stored-outcome.js";
import type { Verdict } from "../state/work.js";
import { holds, isMessage, isUnfinished, type Job, type Message, needsModel, type Task } from "../state/work.js";
import type { HostCalls } from "../telemetry/host-calls.js";
import type { LocalCaller } from "./conversations.js";
import { Jobs } from "./jobs.js";
import { Outbox } from "./outbox.js";
import type { RunnerParts } from "./parts.js";
import { Steering } from "./steering.js";
import { WorkCell } from "./work-cell.js";

/** Whoever waits in this process for a job. */
interface Caller extends LocalCaller {
  result: Deferred<ChatOutcome>;
  /** Whether the job is known to be stored. */
  stored?: boolean;
}

export interface Posted {
  /** Rejects if the job could not be stored. */
  stored: Promise<void>;
  result: Promise<ChatOutcome>;
}

/** Owns one claimed conversation: starts its jobs in order, and tells their callers how they ended. */
export class Runner {
  readonly claim: Claim;
  readonly calls: HostCalls;
  readonly cell: WorkCell;
  readonly #bridge: RunnerParts;
  readonly #onChange: () => void;
  readonly #callers = new Map<string, Caller>();
  readonly #replies: Outbox;
  readonly #ends: Outbox;
  readonly #steering: Steering;
  readonly #jobs: Jobs;
  #current: Promise<void> | undefined;
  #withdrawRequest: (() => void) | undefined;
  #storeError: CodexError | undefined;
  #startsTurns = true;
  #closed = false;

  constructor(bridge: RunnerParts, claim: Claim, calls: HostCalls, onChange: () => void) {
    const cell = new WorkCell(claim, calls);
    const { deliveryTimeoutMs: timeoutMs, inOwnContext } = bridge;
    const outbox = {
      cell,
      claim,
      calls,
      timeoutMs,
      inOwnContext,
      onChange,
      hasStoreError: () => this.#storeError !== undefined,
    };
    this.claim = claim;
    this.calls = calls;
    this.cell = cell;
    this.#bridge = bridge;
    this.#onChange = onChange;
    this.#replies = new Outbox("reply", outbox);
    this.#ends = new Outbox("end", outbox);
    this.#steering = new Steering(cell, bridge.steerQuietMs, (event) => this.#dispatch(event));
    this.#jobs = new Jobs(bridge, {
      ...{ cell, claim, calls, replies: this.#replies, ends: this.#ends, steering: this.#steering },
      storeErrors: { report: (error) => this.reportStoreError(error), take: () => this.#takeStoreError() },
      contextOf: (id) => this.#callers.get(id)?.inContext,
      onServerGone: onChange,
    });
    onAbort(claim.signal, () => this.#abandon(claim.signal.reason));
  }

  /** Whether a job runs, or something is being handed to the host. */
  get isBusy(): boolean {
    return this.#current !== undefined || this.#replies.isBusy || this.#ends.isBusy || this.#jobs.toolCalls.any;
  }

  /** Whether nothing would be lost with this object. */
  get isAtRest(): boolean {
    const { session } = this.#jobs;
    return (
      !this.isBusy && !isUnfinished(this.cell.work) && !session.isOpen && !session.mayRunOn && this.#callers.size === 0
    );
  }

  /** Whether the next job waits for a place, or for a host that starts turns. */
  get isHeldUp(): boolean {
    const { inbox, running } = this.cell.work;
    return !this.#current && (inbox.length > 0 || running !== undefined);
  }

  /** Whether the conversation's records are about to be erased. */
  get isForgetting(): boolean {
    const { inbox, running } = this.cell.work;
    return (
      !this.claim.signal.aborted && (running?.job.type === "forget" || inbox.some(({ type }) => type === "forget"))
    );
  }

  /** Takes up what an earlier owner left. */
  recover(): void {
    const { running, decisions } = this.cell.work;
    // A turn on a shared server may still run, and is taken over like any job that waits for a place.
    if (!running?.takeover) {
      this.#jobs.expireDecisions(decisions.map(({ id }) => id));
      const endId = this.calls.host.onOutcome && randomUUID();
      if (running) this.cell.apply({ type: "ended", outcome: cutShort(running), endId });
    }
    this.#replies.pump();
    this.#ends.pump();
    this.#advance();
  }

  post(job: Job, caller: LocalCaller): Posted {
    const inContext = caller.inContext && (this.calls.spans?.inTraceOf(job, caller.inContext) ?? caller.inContext);
    const waiting: Caller = { ...caller, inContext, result: deferred() };
    this.#callers.set(job.id, waiting);
    const joins = isMessage(job) && this.#answersQuestion(job);
    const stored = this.#dispatch(joins ? { type: "joined", message: job } : { type: "posted", job }).then(() => {
      waiting.stored = job.durable;
    });
    stored.catch(() => {});
    if (isMessage(job) && this.cell.work.inbox.length > 0 && this.#startsTurns) this.#steering.hear();
    return { stored, result: waiting.result.promise };
  }

  /** The outcome of a durable job, now or later. Nothing when the id is unknown. */
  async find(id: string): Promise<{ result: Promise<ChatOutcome> } | undefined> {
    if (holds(this.cell.work, id) && !this.#callers.has(id))
      this.#callers.set(id, { result: deferred(), stored: true });
    const caller = this.#callers.get(id);
    if (caller) return { result: caller.result.promise };
    const settled = await this.claim.outcomes.find(this.cell.work, id, Date.now());
    // An outcome that recovery has just given may be on its way to the store.
    if (settled && this.claim.isWriting) await this.cell.committed();
    return settled && { result: Promise.resolve(fromStored(settled.outcome)) };
  }

  /** Whether this call settled it. */
  settleDecision(id: string, verdict: Verdict): boolean {
    if (this.#bridge.codex.decisions.settle(id, verdict)) return true;
    const { decisions, running } = this.cell.work;
    const { turn } = this.#jobs;
    const kind = "decision" in verdict ? "approval" : "question";
    const stands = decisions.some((one) => one.id === id && one.kind === kind && !one.verdict);
    if (!stands || !canAttach(running) || (turn?.asking.has(id) && !turn.isSuspended)) return false;
    void this.#dispatch({ type: "answered", id, verdict });
    return true;
  }

  /** Starts no more turns, and leaves one on a shared server to the next owner. */
  handOver(): void {
    this.pause();
    this.#jobs.handOver();
  }

  /** Ends the runner's hold on its thread, since another host may run the next turn. */
  async leaveThread(): Promise<void> {
    await this.#jobs.session.letGo();
    this.#bridge.approvals.forget(this.calls.conversationId);
  }

  withdraw(id: string): void {
    void this.#dispatch({ type: "withdrawn", id });
  }

  /** Stops what runs and what waits. Resolves when that has ended. */
  async stop({ sweep }: { sweep: boolean }): Promise<void> {
    const { session, turn } = this.#jobs;
    const [stopped, current] = [this.#dispatch({ type: "stopped" }), this.#current];
    // A turn that is interrupted ends what is left running by itself.
    const swept =
      sweep &&
      !turn &&
      (session.isOpen || session.mayRunOn) &&
      this.post({ type: "sweep", id: randomUUID(), durable: false }, {}).result;
    const [outcome] = await Promise.all([swept || undefined, stopped, current]);
    if (outcome?.error) throw outcome.error;
  }

  /** Starts no more turns. */
  pause(): void {
    this.#startsTurns = false;
    this.#steering.pause();
    this.#advance();
  }

  /** Stops the turn, leaves durable work for the next owner, and resolves when nothing more will be written. */
  async close(): Promise<void> {
    this.pause();
    const leavesTurn = !this.#current || this.#jobs.turn?.handedOver.aborted;
    await this.#dispatch({ type: "closed", leavesTurn }).catch(() => {});
    while (this.#current) await this.#current;
    await this.#jobs.toolCalls.end();
    await Promise.all([this.#replies.close(), this.#ends.close()]);
    if (this.claim.signal.aborted) await this.#jobs.session.letGo();
    await this.cell.committed().catch(() => {});
    await this.claim.transcribed();
    for (const [id, { stored }] of this.#callers) this.#settle(id, stored ? stillQueued() : undelivered());
    this.#closed = true;
  }

  reportStoreError(error: CodexError): void {
    this.#storeError = error;
    this.calls.notify({ type: "storeFailed", error });
  }

  #takeStoreError(): CodexError | undefined {
    const error = this.#storeError;
    this.#storeError = undefined;
    return error;
  }

  #answersQuestion(message: Message): boolean {
    const texts = message.input.flatMap((part) => (part.type === "text" ? part.text : []));
    if (this.#jobs.turn?.kind !== "chat" || message.settings || texts.length < message.input.length) return false;
    const questions = this.#bridge.codex.decisions.questionsOf(this.calls.conversationId);
    return questions.find(({ sender }) => sender?.id === message.sender?.id)?.answer(texts.join("\n")) ?? false;
  }

  #dispatch(event: WorkEvent): Promise<void> {
    const { effects, committed } = this.cell.apply(event);
    // A stop must not wait for the store.
    if (effects.some(({ type }) => type === "interrupt")) this.#jobs.turn?.interrupt();
    this.#advance();
    const told = committed.then(() => this.#tell(effects));
    told.catch(() => {});
    return told;
  }

  #tell(effects: Effect[]): void {
    for (const effect of effects) if (effect.type === "settle") this.#settle(effect.id, effect.outcome);
    this.#onChange();
  }

  #settle(id: string, outcome: ChatOutcome): void {
    this.#callers.get(id)?.result.resolve(outcome);
    this.#callers.delete(id);
  }

  /** Starts the next job, once it has a place if it needs one. */
  #advance(): void {
    const { inbox, running } = this.cell.work;
    const next = running ? running.takeover && running.job : inbox[0];
    const mayStart = next && !this.#current && !this.claim.signal.aborted;
    const startsTurn = mayStart && needsModel(next) && this.#startsTurns;
    // Stopping an earlier owner's turn must not wait for a place.
    if (startsTurn && running?.stopping) {
      this.#withdrawRequest?.();
      return this.#start(() => {});
    }
    if (startsTurn) {
      if (this.#withdrawRequest) return;
      const withdraw = this.#bridge.scheduler.request((release) => this.#start(release));
      if (!this.#current) this.#withdrawRequest = withdraw;
      return;
    }
    this.#withdrawRequest?.();
    this.#withdrawRequest = undefined;
    // An undo needs Codex, which a host that only posts must not start.
    const leftToOthers = next?.type === "undo" && next.durable && this.#bridge.scheduler.places === 0;
    if (mayStart && !needsModel(next) && !leftToOthers) this.#start(() => {});
  }

  #start(release: () => void): void {
    const job = this.cell.work.running?.job ?? (this.cell.work.inbox[0] as Job);
    const { inOwnContext } = this.#bridge;
    const { inContext = this.calls.spans?.inTraceOf(job, inOwnContext) ?? inOwnContext, held } =
      this.#callers.get(job.id) ?? {};
    this.#withdrawRequest = undefined;
    this.cell.apply({ type: "began" });
    const run = (): Promise<Effect[]> =>
      needsModel(job) ? this.#jobs.runTurn(job as Message, inContext, release) : this.#jobs.runTask(job as Task, held);
    this.#current = inContext(run)
      .then(async (effects) => {
        this.#tell(effects);
        const tidied = job.durable && (await this.claim.outcomes.tidy(this.cell.work, Date.now()));
        if (tidied) this.cell.apply({ type: "archived", ...tidied });
      })
      .catch((error) => this.claim.signal.aborted || this.reportStoreError(error))
      .then(() => {
        this.#current = undefined;
        this.#advance();
        this.#onChange();
      });
  }

  /** It is unknown what the store holds, so this owner does nothing more. The next one starts from the store. */
  #abandon(error: CodexError): void {
    if (this.#closed) return;
    this.calls.notify({ type: "storeFailed", error });
    // On a shared server the next owner has the turn by now, or soon will.
    if (!this.#jobs.turn?.handOver()) this.#jobs.turn?.interrupt();
    this.#replies.fail(error);
    this.#ends.fail(error);
    for (const [id, { stored }] of this.#callers) this.#settle(id, stored ? stillQueued(error) : failedToStart(error));
    this.#onChange();
  }
}
