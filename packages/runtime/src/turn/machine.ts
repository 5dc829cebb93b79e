import { AsyncLocalStorage } from "node:async_hooks";
import { abortError, after, deferred, onAbort } from "@codex-harness/internal";
import { CodexError, type ParamsOf, type TurnError, type Turn as WireTurn } from "@codex-harness/protocol";
import type { Notification } from "@codex-harness/transport";
import type { Input } from "../input/input.js";
import { Budget } from "./budget.js";
import { watchDeadlines } from "./deadlines.js";
import { DraftGate } from "./draft-gate.js";
import type { TurnEvent } from "./events.js";
import { asCodexError, failureOf, interruption } from "./failure.js";
import { OpenQuestions } from "./open-questions.js";
import type { Outcome, OutcomeBase, UnfinishedOutcome } from "./outcome.js";
import type { TurnControl, TurnHandle, TurnPlan, TurnSource } from "./plan.js";
import { TurnRecord } from "./record.js";
import { Run } from "./run.js";
import { Spending } from "./spending.js";
import { Steering } from "./steering.js";
import type { InContext, Track } from "./track.js";
import type { Steered, Turn, TurnLimits } from "./turn.js";
import type { Usage } from "./usage.js";

type State =
  | { phase: "queued" }
  /** The request is out. What arrives is held, since it may belong to another turn. */
  | { phase: "starting"; held: Notification[]; answered: boolean }
  | Run
  | { phase: "over" };

/** How long an idle thread may go without its `turn/completed` before we ask what became of the turn. */
const COMPLETION_GRACE_MS = 2000;

/** Takes one turn from the queue to its one outcome. It holds the thread until the end is certain. */
export class TurnMachine<Output> implements Turn<Output> {
  id: string | undefined;
  /** Runs a callback in the async context of whoever asked for the turn. */
  readonly inContext: InContext = AsyncLocalStorage.snapshot();
  readonly #track: Track;
  readonly #source: TurnSource<Output>;
  readonly #budget: Budget;
  readonly #spending: Spending;
  readonly #limits: TurnLimits;
  readonly #record = new TurnRecord();
  readonly #steering: Steering;
  readonly #outcome = deferred<Outcome<Output>>();
  readonly #cleanups: (() => void)[] = [];
  readonly #stopping = new AbortController();
  /** Why the turn must end as failed, however Codex ends it. */
  #failure: CodexError | undefined;
  #gate: DraftGate | undefined;
  #state: State = { phase: "queued" };
  #plan: TurnPlan<Output> | undefined;
  #starting: Promise<void> | undefined;
  /** The first reason to stop. Asking is no proof, so the turn goes on until Codex confirms. */
  #stopReason: CodexError | undefined;
  #questions: OpenQuestions | undefined;
  /** The turn as Codex first completed it, with a question open. A late answer is a further turn to Codex. */
  #firstPart: WireTurn | undefined;
  #cancelReadBack: (() => void) | undefined;
  #lastRetry: TurnError | undefined;

  constructor(track: Track, source: TurnSource<Output>, { signal, ...limits }: TurnControl) {
    this.#track = track;
    this.#source = source;
    this.#budget = new Budget(limits, (reason) => this.#overspend(reason));
    this.#spending = new Spending(track, this.#record, this.#budget);
    this.#limits = limits;
    this.#steering = new Steering(track);
    try {
      this.#cleanups.push(onAbort(signal, () => this.#stop(abortError("The turn", signal))));
    } catch (error) {
      this.#end("failed", asCodexError(error));
    }
    if (this.#state.phase === "queued") track.enter(this);
  }

  get outcome(): Promise<Outcome<Output>> {
    return this.#outcome.promise;
  }

  get isStarting(): boolean {
    return this.#state.phase === "starting";
  }

  get isOver(): boolean {
    return this.#state.phase === "over";
  }

  [Symbol.asyncIterator](): AsyncIterator<TurnEvent> {
    return this.#record.events[Symbol.asyncIterator]();
  }

  steer(input: Input, { clientId }: { clientId?: string } = {}): Promise<Steered> {
    return this.#steering.steer(input, clientId);
  }

  interrupt(): Promise<Outcome<Output>> {
    this.#stop(interruption());
    return this.outcome;
  }

  /** The track calls this when the turn is next in line. */
  async run(): Promise<void> {
    if (typeof this.#source !== "function") return this.#attach(this.#source);
    try {
      const plan = await this.#source(this.#handle());
      if (this.#state.phase !== "queued") return;
      const { events } = this.#record;
      this.#gate = plan.drafts && new DraftGate(plan.drafts, (event) => events.push(event), this.#stopping.signal);
      this.#record.gate = this.#gate;
      if (plan.questions) this.#questions = this.#openQuestions(plan.questions.ask);
      this.#watchDeadlines();
      await this.#startWhenIdle(plan);
    } catch (error) {
      this.#fail(asCodexError(error));
    }
  }

  /** Takes any notification for the thread. */
  receive(notification: Notification): void {
    const state = this.#state;
    if (state.phase === "starting") {
      state.held.push(notification);
      if (state.answered) this.#adoptStarted(state.held);
      return;
    }
    const run = state.phase === "running" && state.owns(notification) ? state : undefined;
    this.#spending.hear(notification, run);
    if (run && notification.method !== "thread/tokenUsage/updated") this.#receiveOwn(run, notification);
  }

  countCalls(): void {
    if (this.id) this.#spending.lookForCalls(this.id);
  }

  /** Tells the reader of what Codex has warned of, once the turn has started. */
  tellWarnings(): void {
    if (this.#state.phase !== "running" || !this.#state.started) return;
    for (const message of this.#track.takeWarnings()) this.#record.emit({ type: "warning", message });
  }

  tell(event: TurnEvent): void {
    if (this.#state.phase === "running") this.#record.emit(event);
  }

  addSubAgentUsage(used: Usage): void {
    this.#spending.addOfSubAgent(used);
  }

  async detach(): Promise<void> {
    if (this.#state.phase === "queued" && !this.#firstPart) return this.#stop(interruption());
    await this.lose(
      new CodexError("thread_closed", "The host let go of the thread. Attach to the turn to learn how it ends."),
    );
  }

  /** The connection has ended and the server is gone. */
  async lose(cause: CodexError): Promise<void> {
    // A reply that came just before the end may still release a held completion.
    if (this.#starting) await this.#starting;
    this.#end("lost", cause);
  }

  #receiveOwn(state: Run, notification: Notification): void {
    const { method, params } = notification;
    switch (method) {
      case "turn/completed": {
        const { turn } = params as ParamsOf<typeof method>;
        if (turn.status !== "completed" || this.#stopReason || !this.#questions?.any) return void this.#complete(turn);
        this.#record.add(notification);
        return void this.#awaitAnswers(turn, this.#questions).catch((error) => this.#fail(asCodexError(error)));
      }
      case "turn/started":
        if (state.started) return;
        state.started = true;
        this.#cancelReadBack?.();
        this.#steering.open(state.id);
        this.#record.emit({ type: "started", turnId: state.id });
        this.tellWarnings();
        return void this.#sendInterrupt(state);
      case "thread/status/changed":
        this.#cancelReadBack?.();
        if ((params as ParamsOf<typeof method>).status.type === "active") return;
        this.#cancelReadBack = after(COMPLETION_GRACE_MS, () => void this.#readBack(state));
        return;
      case "item/started":
      case "item/completed":
        if (method === "item/started") this.#cancelReadBack?.();
        if (this.#questions?.take((params as ParamsOf<typeof method>).item, method === "item/completed")) return;
        this.#steering.see((params as ParamsOf<typeof method>).item);
        this.#budget.see((params as ParamsOf<typeof method>).item, method === "item/started");
        break;
      case "error": {
        const { error, willRetry } = params as ParamsOf<typeof method>;
        if (willRetry) this.#lastRetry = error;
        else state.error = error;
        this.#record.discountRepeatedUsage();
      }
    }
    this.#record.add(notification);
  }

  #handle(): TurnHandle {
    const fail = (error: CodexError): void => {
      if (this.#state.phase !== "over") this.#failure ??= error;
      this.#stop(error);
    };
    return { signal: this.#stopping.signal, ended: this.outcome, fail };
  }

  #openQuestions(ask: NonNullable<TurnPlan<Output>["questions"]>["ask"]): OpenQuestions {
    const over = new AbortController();
    this.#cleanups.push(() => over.abort());
    return new OpenQuestions({ ask: (question) => ask(question, over.signal), steer: (text) => this.steer(text) });
  }

  async #awaitAnswers(turn: WireTurn, questions: OpenQuestions): Promise<void> {
    const waiting: State = { phase: "queued" };
    this.#state = waiting;
    this.#firstPart ??= turn;
    this.#cancelReadBack?.();
    const answers = await questions.rest();
    const plan = answers.length > 0 && (await this.#plan?.questions?.planAnswer(answers));
    if (this.#state !== waiting) return;
    if (!plan) return this.#complete(turn);
    this.#steering.awaitNextPart();
    await this.#startWhenIdle(plan);
  }

  #watchDeadlines(): void {
    const silentForMs = (): number => Math.min(this.#track.silentForMs(), this.#questions?.idleForMs ?? Infinity);
    this.#cleanups.push(watchDeadlines(this.#limits, silentForMs, (reason) => this.#stop(reason)));
  }

  #attach(turn: WireTurn): void {
    const state = new Run(turn.id, { isAttached: true });
    this.id = turn.id;
    this.#state = state;
    this.#receiveOwn(state, { method: "turn/started", params: { turn } });
    this.#record.catchUp(turn.items);
    if (turn.status === "inProgress") this.#watchDeadlines();
    // Codex reads a turn back as interrupted, with no end time, when its server died under it.
    else if (turn.status === "interrupted" && !turn.completedAt) {
      this.#end(
        "lost",
        new CodexError("turn_unconfirmed", "Codex has no result for this turn. Read the thread before you resend."),
      );
    } else void this.#complete(turn, { earlier: true });
  }

  /** Sub-agents can outlive their turn, but not its budget. */
  #overspend(reason: CodexError): void {
    if (this.#state.phase === "over") void this.#track.stopLeftovers();
    else this.#stop(reason);
  }

  async #startWhenIdle(plan: TurnPlan<Output>): Promise<void> {
    this.#plan = plan;
    do {
      while (this.#track.busy && this.#state.phase === "queued") await this.#track.busy.promise;
      if (this.#state.phase === "queued") await plan.ready(this.#stopping.signal);
    } while (this.#track.busy && this.#state.phase === "queued");
    if (this.#state.phase === "queued") this.#starting = this.#start(plan);
  }

  async #start(plan: TurnPlan<Output>): Promise<void> {
    const state: State = { phase: "starting", held: [], answered: false };
    this.#state = state;
    if (plan.message) void this.#steering.track(plan.message);
    try {
      const id = await plan.begin();
      state.answered = true;
      if (typeof id === "object") this.#attach(id);
      else if (id) this.#adopt(id, state.held);
      else this.#adoptStarted(state.held);
    } catch (thrown) {
      const error = asCodexError(thrown);
      // Codex may have begun a turn whose id we will never learn. An empty id stops whichever runs.
      if (error.code === "invalid_reply") void this.#track.interrupt("");
      if (error.code === "request_timeout") this.#track.retire(error);
      else this.#fail(error);
    }
  }

  #adoptStarted(held: Notification[]): void {
    const started = held.find(({ method }) => method === "turn/started");
    const id = (started?.params as ParamsOf<"turn/started"> | undefined)?.turn?.id;
    if (id) this.#adopt(id, held);
  }

  #adopt(id: string, held: Notification[]): void {
    const state = new Run(id);
    this.id = id;
    this.#state = state;
    for (const early of held) this.#track.link.connection.log.guard("A turn", (one) => this.receive(one), early);
    this.#sendInterrupt(state);
  }

  #stop(reason: CodexError): void {
    const state = this.#state;
    if (state.phase === "over" || this.#stopReason) return;
    this.#stopReason = reason;
    this.#stopping.abort(reason);
    if (state.phase === "queued" && !this.#firstPart) return this.#end("interrupted", reason);
    if (state.phase === "queued" && this.#firstPart)
      return void this.#complete({ ...this.#firstPart, status: "interrupted" });
    this.#cleanups.push(after(this.#track.link.interruptGraceMs, () => this.#track.retire(reason)));
    if (state.phase === "running") this.#sendInterrupt(state);
  }

  #sendInterrupt(run: Run): void {
    if (this.#stopReason) run.interrupt(this.#track, () => this.#state === run);
  }

  async #readBack({ id, started, error }: Run): Promise<void> {
    // A review that cannot begin ends with no more than an error.
    if (error && !started) return this.#complete({ id, status: "failed", items: [], error });
    const turn = await this.#track.readTurn(id);
    if (turn?.status === "inProgress") return;
    if (turn) return this.#complete(turn);
    const message = "The thread went idle, but Codex has no result for this turn. Read the thread before you resend.";
    this.#fail(new CodexError("turn_unconfirmed", message));
  }

  /** `earlier` says that the turn ended before we attached, so that what runs now is not its own. */
  async #complete(turn: WireTurn, { earlier = false } = {}): Promise<void> {
    if (!this.#close()) return;
    const completed = turn.status === "completed";
    if (completed) this.#record.addSummary(turn);
    else this.#record.discountRepeatedUsage();
    // Commands and sub-agents outlive an interrupt.
    if (!earlier && (this.#stopReason || turn.status === "interrupted")) await this.#track.stopLeftovers();
    for (const item of turn.status === "interrupted" ? await this.#steering.unannounced(turn.id) : []) {
      this.#steering.see(item);
      this.#record.addItem(item);
    }
    const tidying = this.#plan?.tidy?.();
    if (tidying) await tidying;
    const withheld = this.#gate && (await this.#gate.finish(this.#rawResult(completed), completed));
    const failure = this.#failure ?? withheld;
    const result = this.#result(completed && !failure);
    try {
      if (failure) throw failure;
      if (turn.status === "interrupted") {
        return this.#settle({ status: "interrupted", ...result, error: this.#stopReason ?? interruption() });
      }
      if (!completed) throw failureOf(turn, this.#track.link.connection.log, this.#lastRetry);
      this.#settle({ status: "completed", ...result, output: (await this.#plan?.conclude(result)) as Output });
    } catch (error) {
      this.#settle({ status: "failed", ...result, error: asCodexError(error) });
    }
  }

  #fail(error: CodexError): void {
    const { signal, closed } = this.#track.link.connection;
    if (signal.aborted) void closed.then((cause) => this.#end("lost", cause));
    else this.#end("failed", error);
  }

  #end(status: UnfinishedOutcome["status"], error: CodexError): void {
    if (this.#close()) this.#settle({ status, ...this.#result(false), error });
  }

  /** Only the first caller gets `true`, and with it the right to settle. */
  #close(): boolean {
    if (this.#state.phase === "over") return false;
    this.#state = { phase: "over" };
    for (const cleanup of this.#cleanups) cleanup();
    this.#cancelReadBack?.();
    this.#steering.close();
    return true;
  }

  #result(completed: boolean): OutcomeBase {
    const result = this.#rawResult(completed);
    return this.#gate?.censor(result, completed) ?? result;
  }

  #rawResult(completed: boolean): OutcomeBase {
    return {
      threadId: this.#track.threadId,
      turnId: this.#firstPart?.id ?? this.id,
      ...this.#record.result(completed),
    };
  }

  #settle(outcome: Outcome<Output>): void {
    this.#steering.end();
    this.#record.events.end();
    this.#outcome.resolve(outcome);
    this.#track.leave(this);
  }
}
