import { setTimeout as sleep } from "node:timers/promises";
import { after, deferred, onAbort, withDeadline } from "@codex-harness/internal";
import { asCodexError, newClientId } from "@codex-harness/runtime/internal";
import { type ChatOutcome, completedWith, failedToStart } from "./api/outcome.js";
import type { Claim } from "./api/store.js";
import { Ledger } from "./ledger/ledger.js";
import { Outbox } from "./outbox/outbox.js";
import { type Command, type CommandBody, isMessage } from "./state/commands.js";
import type { Effect } from "./state/events.js";
import { nextAttemptOf, type UpNext, upNext, waitingIn } from "./state/line.js";
import { answerIn } from "./state/next.js";
import type { Job, Work } from "./state/state.js";
import { fromStored, type StoredOutcome } from "./state/stored-outcome.js";
import type { InContext } from "./telemetry/spans.js";
import { ConversationThread } from "./thread/conversation-thread.js";
import { Attempt } from "./turn/attempt.js";
import { LiveTurn } from "./turn/live-turn.js";
import type { Services, Workbench } from "./turn/services.js";
import { runTask, sweep } from "./turn/tasks.js";
import { lastRecordsOf } from "./turn/tool-calls.js";

/** What a command has only in the process that posted it. */
export interface Caller {
  inContext?: InContext;
  /** The work of a `hold`. */
  held?: () => Promise<void>;
  /** An outcome from this process is whole, with its items. */
  whole?: ChatOutcome;
}

/** What an owner needs to know of its host. */
export interface HostView {
  callerOf(token: string): Caller | undefined;
  startsTurns(): boolean;
  /** Whether it delivers, and finishes the jobs that need no more of Codex. */
  isWorking(): boolean;
  isDraining(): boolean;
  othersHaveRoom(): boolean;
  onChange(): void;
}

/** What is due later than this is not waited for here, unless the thread is open anyway. */
const WAIT_HERE_MS = 2000;
const AFTER_TURN_MS = 600_000;
/** How long after a failure of the store the conversation is claimed again. */
const RECLAIM_MS = 1000;
/** A turn under which the host has died this often runs alone among its like. */
const SUSPECT_CRASHES = 2;

/** One claimed conversation: reads its commands, applies them, and acts on what has been committed. */
export class Owner {
  readonly ledger: Ledger;
  /** Resolves when the claim has been given up. */
  readonly ended = deferred();
  /** Set while its next turn waits for a place. */
  wantsPlace = true;
  readonly #host: HostView;
  readonly #bench: Workbench;
  readonly #ends: Outbox;
  readonly #leaving = new AbortController();
  #reading: Promise<void> | undefined;
  #hasNews = false;
  #hasRecovered = false;
  #acting: Promise<void> | undefined;
  /** The turn that is next, while it waits for its provider or for a place. */
  #inLine: { token: string; over: AbortController } | undefined;
  /** The provider that was down at the last attempt. */
  #provider: string | undefined;
  /** The turn that runs, or the last one. */
  #turn: LiveTurn | undefined;
  #whole: ChatOutcome | undefined;
  #cancelTimer: (() => void) | undefined;
  #isReviewDue = false;

  /** `predecessor` resolves when this host's last owner of the conversation has let go of its thread. */
  constructor(services: Services, claim: Claim, host: HostView, predecessor: Promise<void> | undefined) {
    const calls = services.callsOf(claim.conversationId);
    const onChange = (): void => this.review();
    const listener = { onChange: this.#onChange.bind(this), secrets: () => calls.hideAnswers };
    const ledger = new Ledger(services.store, claim, services.rules, listener);
    const delivery = {
      ledger,
      calls,
      timeoutMs: services.deliveryTimeoutMs,
      inOwnContext: services.inOwnContext,
      onChange,
    };
    this.ledger = ledger;
    this.#host = host;
    this.#ends = new Outbox("end", delivery);
    this.#bench = {
      ...{ services, ledger, calls },
      thread: new ConversationThread(services, { ledger, calls }, onChange),
      replies: new Outbox("reply", delivery),
      toolCalls: new Set(),
      contextOf: (token) => host.callerOf(token)?.inContext,
    };
    onAbort(ledger.signal, () => queueMicrotask(() => void this.leave()));
    this.hear(predecessor);
  }

  /** Whether it has had no turn on this host yet. */
  get isNew(): boolean {
    return this.#turn === undefined;
  }

  /** Whether a job runs, or something is being handed to the host. */
  get isBusy(): boolean {
    const { replies, toolCalls } = this.#bench;
    return Boolean(this.#reading ?? this.#acting ?? replies.sending ?? this.#ends.sending) || toolCalls.size > 0;
  }

  /** Reads the commands that have come. Resolves when they are applied. */
  hear(first?: Promise<void>): Promise<void> | undefined {
    this.#hasNews = true;
    if (this.#leaving.signal.aborted) return undefined;
    this.#reading ??= this.#bench.services
      .inOwnContext(() => Promise.resolve(first).then(() => this.#read()))
      .catch((error) => this.ledger.abandon(error));
    return this.#reading;
  }

  /** Looks at the work, once the events of this moment have been applied. */
  review(): void {
    if (this.#isReviewDue) return;
    this.#isReviewDue = true;
    this.#bench.services.inOwnContext(() => queueMicrotask(() => this.#advance()));
  }

  /** Cuts what runs, and leaves the rest for the next owner. */
  leave(): Promise<void> {
    if (!this.#leaving.signal.aborted) {
      this.#leaving.abort();
      void this.#leave().finally(this.ended.resolve);
    }
    return this.ended.promise;
  }

  async #read(): Promise<void> {
    const { ledger } = this;
    // What comes after a forget belongs to the new conversation.
    const isForgetting = (): boolean => ledger.work.inbox.some(({ type }) => type === "forget");
    try {
      while (this.#hasNews && !isForgetting()) {
        this.#hasNews = false;
        for (const { token, position, body } of await ledger.claim.inbox(ledger.seen)) {
          if (this.#leaving.signal.aborted) return;
          this.#hasNews ||= isForgetting();
          if (isForgetting()) break;
          const command = { ...(body as CommandBody), token, position };
          ledger.seen = position;
          ledger.apply({ type: "read", command, settled: this.#settlesDecision(command) });
          if (isMessage(command) && !this.#host.isDraining()) this.#turn?.steering.hear();
        }
        ledger.apply({ type: this.#hasRecovered ? "caughtUp" : "recovered" });
        this.#hasRecovered = true;
      }
    } finally {
      this.#reading = undefined;
      this.review();
    }
  }

  #settlesDecision(command: Command): boolean {
    const { services, calls } = this.#bench;
    if (command.type === "decide") return services.decisions.settle(command.decisionId, command.verdict);
    const reply =
      isMessage(command) && this.#turn?.kind === "chat" && !this.#turn.isOver ? answerIn(command) : undefined;
    if (!isMessage(command) || reply === undefined) return false;
    const question = services.decisions
      .questionsOf(calls.conversationId)
      .find(({ sender }) => sender?.id === command.sender?.id);
    return question?.answer(reply, { anyone: true }) ?? false;
  }

  #onChange(effects: Effect[], before: Work): void {
    const { calls, services } = this.#bench;
    calls.spans?.leaveLine(waitingIn(before, Infinity), waitingIn(this.ledger.work, Infinity));
    for (const effect of effects) {
      // A stop must not wait for the store.
      if (effect.type === "interrupt") this.#turn?.interrupt();
      if (effect.type === "notice")
        this.ledger.commit().then(
          () => calls.notify(effect.notice),
          () => {},
        );
      if (effect.type === "notice" && effect.notice.type === "retrying") services.metrics?.retried(effect.notice.error);
      if (effect.type === "ended") this.#whole = effect.outcome;
      if (effect.type === "erased") for (const outbox of [this.#bench.replies, this.#ends]) outbox.release(undefined);
    }
    this.review();
  }

  /** Starts what is due, sets a timer for what is not, and gives the conversation up if nothing keeps it here. */
  #advance(): void {
    this.#isReviewDue = false;
    if (!this.#hasRecovered || this.#leaving.signal.aborted) return;
    const { ledger, replies, calls, thread, services } = this.#bench;
    const [host, now] = [this.#host, Date.now()];
    const outboxes = host.isWorking() ? [...(calls.host.deliver ? [replies] : []), this.#ends] : [];
    // The host hears of a turn's end after its reply.
    for (const outbox of outboxes) if (!replies.sending) outbox.pump();
    if (ledger.hasResults) void ledger.commit();
    if (host.isDraining())
      void this.#turn?.steering.close().then(() => services.store.isShared && this.#turn?.handOver({ onlyThen: true }));

    const next = upNext(ledger.work, now);
    const canDo = next && (next.action === "turn" ? host.startsTurns() : !next.needsCodex || host.isWorking());
    const due = canDo && next.at <= now ? next : undefined;
    if (this.#inLine && (due?.action !== "turn" || due.command?.token !== this.#inLine.token))
      this.#inLine.over.abort();
    if (due && !this.#acting && !this.#inLine) this.#start(due);
    this.wantsPlace &&= this.#inLine !== undefined;

    const times = [canDo ? next.at : undefined, ...outboxes.map(({ queue }) => nextAttemptOf(queue))];
    const wakeAt = Math.min(...times.map((time) => (time !== undefined && time > now ? time : Infinity)));
    this.#cancelTimer?.();
    this.#cancelTimer = after(wakeAt - now, () => this.review());
    const isBetterElsewhere =
      (next && !canDo) || (this.wantsPlace && services.places.free === 0 && host.othersHaveRoom());
    // With no other host to take them, a drain waits for the replies that are to be tried again.
    const owesReplies = host.isDraining() && !services.store.isShared && wakeAt < Infinity;
    const isAtRest = !this.#inLine && (host.isDraining() || (!thread.current && wakeAt - now > WAIT_HERE_MS));
    if (!this.isBusy && !owesReplies && (isBetterElsewhere || isAtRest)) void this.leave();
    host.onChange();
  }

  #start({ action, command }: UpNext): void {
    if (action === "turn" && command) return void this.#waitInLine(command);
    const work = action === "finish" ? this.#finish() : command ? this.#runTask(command) : sweep(this.#bench);
    this.#act(work);
  }

  #act(work: Promise<void>): void {
    this.#acting = work
      .catch((error) => this.ledger.abandon(error))
      .then(() => {
        this.#acting = undefined;
        if (this.#hasNews) void this.hear();
        this.review();
      });
  }

  async #waitInLine(command: Command): Promise<void> {
    const { ledger, services } = this.#bench;
    const inLine = { token: command.token, over: new AbortController() };
    const [{ signal }, pass] = [inLine.over, this.#provider];
    const held: (() => void)[] = [];
    const leavePlace = (): void => held.at(-1)?.();
    const leaveAll = (): void => void held.map((leave) => leave());
    this.#inLine = inLine;
    try {
      if (pass) await services.outages.pass(pass, signal);
      if ((ledger.state.job?.retry?.crashes ?? 0) >= SUSPECT_CRASHES) held.push(await services.suspects.take(signal));
      this.wantsPlace = services.places.free === 0;
      this.review();
      held.push(await services.places.take(signal));
      // What is next may have changed in the moment since it was given its place.
      const next = upNext(ledger.work, Date.now());
      if (next?.action !== "turn" || next.command !== command || !this.#host.startsTurns()) inLine.over.abort();
      signal.throwIfAborted();
      ledger.apply({ type: "began", id: newClientId() });
      const turn = new LiveTurn(this.#bench, command, this.#contextOf(command), leavePlace);
      const attempt = new Attempt(turn, pass);
      this.#turn = turn;
      // The next suspect may end the host, so this one's end is stored before that gets its place.
      const running = turn.inContext(() => attempt.run()).then(() => (held.length > 1 ? ledger.commit() : undefined));
      const end = (): void => {
        this.#provider = attempt.provider;
        leaveAll();
      };
      this.#act(running.finally(end));
    } catch {
      leaveAll();
      if (pass) services.outages.gaveUp(pass);
    }
    this.#inLine = undefined;
    this.review();
  }

  async #runTask(command: Command): Promise<void> {
    const { ledger } = this;
    ledger.apply({ type: "began", id: command.token });
    const outcome = await runTask(this.#bench, command, this.#host.callerOf(command.token)?.held).then(
      completedWith,
      failedToStart,
    );
    if (ledger.state.job) ledger.apply({ type: "taskEnded", outcome });
  }

  /** Lets the host have its say on a turn that has ended, and then tells whoever waits for it. */
  async #finish(): Promise<void> {
    const { ledger, calls, services } = this.#bench;
    const { token, batches, outcome: stored } = ledger.state.job as Job;
    const command = ledger.work.inbox.find((one) => one.token === token);
    const turn = this.#turn?.command.token === token ? this.#turn : undefined;
    const [outcome, isOwn] = [this.#whole ?? fromStored(stored as StoredOutcome), this.#whole !== undefined];
    const inContext = turn?.inContext ?? (command ? this.#contextOf(command) : services.inOwnContext);
    const about = { conversationId: calls.conversationId, sender: turn?.sender, threadId: outcome.threadId };
    this.#whole = undefined;
    const told = isOwn && this.#host.isWorking() && this.#ends.expectLast(inContext);
    const deliveryError = (await Promise.all(turn?.deliveries ?? [])).find(Boolean);
    await told;
    const whole = { ...outcome, ...(deliveryError && { deliveryError }) };
    const { hooks, host } = calls;
    if (hooks.afterTurn && command?.type !== "compact") {
      await ledger.fence();
      const limits = { timeoutMs: AFTER_TURN_MS, signal: this.#leaving.signal };
      const ended = { ...whole, ...about, cwd: turn?.place.cwd || undefined };
      try {
        await inContext(() =>
          withDeadline("afterTurn", limits, (signal) =>
            calls.blocking("afterTurn", () => hooks.afterTurn?.(ended, { signal })),
          ),
        );
      } catch (error) {
        // The next owner runs it again, so that no turn starts on a workspace that was not saved.
        if (limits.signal.aborted) return;
        calls.log.failure("afterTurn", error);
      }
    }
    ledger.claim.check();
    services.metrics?.turnEnded(whole);
    if (command?.type !== "compact")
      inContext(() => calls.observe("agentEnd", about.sender, { threadId: whole.threadId, outcome: whole }));
    if (whole.status === "failed" || whole.status === "lost")
      calls.alert(
        "error",
        `A turn ended as ${whole.status}. ${whole.error.message}`,
        Boolean(host.onOutcome ?? hooks.agentEnd ?? hooks.afterTurn),
      );
    // A message that the model never saw is in no batch, and has its own result.
    const tasks = command && !isMessage(command) ? [token] : [];
    for (const one of [...tasks, ...batches.flatMap(({ tokens }) => tokens)]) {
      const caller = this.#host.callerOf(one);
      if (caller) caller.whole = whole;
    }
    ledger.apply({ type: "settled", deliveryError });
  }

  #contextOf(command: Command): InContext {
    const { services, calls, contextOf } = this.#bench;
    const inContext = contextOf(command.token) ?? services.inOwnContext;
    return calls.spans?.inTraceOf(command, inContext) ?? inContext;
  }

  async #leave(): Promise<void> {
    const { ledger, thread, replies, calls } = this.#bench;
    const outboxes = [replies, this.#ends];
    this.#cancelTimer?.();
    this.#inLine?.over.abort();
    this.#turn?.handOver();
    const tellFailure = (): void => {
      const error = asCodexError(ledger.signal.reason);
      calls.notify({ type: "storeFailed", error });
      for (const outbox of outboxes) outbox.release(error);
    };
    const stopListening = onAbort(ledger.signal, tellFailure);
    // What has been said gets its first attempt, and a turn that has ended its result.
    const isOwed = (outbox: Outbox): boolean => !ledger.signal.aborted && outbox.isExpected;
    const isUnfinished = (): boolean => !ledger.signal.aborted && this.#whole !== undefined;
    for (await this.#reading; this.#acting || isUnfinished() || outboxes.some((one) => one.sending ?? isOwed(one)); ) {
      if (!this.#acting && isUnfinished()) this.#act(this.#finish());
      for (const outbox of outboxes) if (isOwed(outbox) && !replies.sending) outbox.pump();
      await Promise.race([this.#acting, ...outboxes.map(({ sending }) => sending), sleep(50)].filter(Boolean));
    }
    await lastRecordsOf(this.#bench);
    await thread.letGo();
    await ledger.commit().catch(() => {});
    stopListening();
    // A store that fails would fail the next owner at once.
    if (ledger.signal.aborted && this.#host.isWorking()) await sleep(RECLAIM_MS);
    ledger.close();
    await ledger.claim.release();
  }
}
