import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { backoffMs, messageOf, unlessAborted } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import type { Turn } from "@codex-harness/runtime";
import { newClientId, toUserInput } from "@codex-harness/runtime/internal";
import { type ChatOutcome, failedToStart, notBegun } from "../api/outcome.js";
import { Session } from "../codex/session.js";
import type { Claim } from "../ledger/claim.js";
import type { TurnProfile } from "../profile/profiles.js";
import type { InContext } from "../state/active-turn.js";
import type { Effect } from "../state/events.js";
import { canAttach, cutShort } from "../state/recovery.js";
import { isDurable, isMessage, type Job, type Message, type Task } from "../state/work.js";
import type { HostCalls } from "../telemetry/host-calls.js";
import { chatTurn } from "./chat-turn.js";
import type { LocalCaller } from "./conversations.js";
import { heartbeatTurn } from "./heartbeat-turn.js";
import { LiveTurn, ToolCalls } from "./live-turn.js";
import { compactionTurn, draftCheckFor, type TurnResult, type TurnRun } from "./model-turn.js";
import type { Outbox } from "./outbox.js";
import type { RunnerParts } from "./parts.js";
import type { Steering } from "./steering.js";
import { forget, reseed, reset, type TaskParts, undo } from "./tasks.js";
import type { WorkCell } from "./work-cell.js";

export interface JobParts {
  cell: WorkCell;
  claim: Claim;
  calls: HostCalls;
  replies: Outbox;
  ends: Outbox;
  steering: Steering;
  storeErrors: { report(error: CodexError): void; take(): CodexError | undefined };
  contextOf(jobId: string): InContext | undefined;
  onServerGone(): void;
}

const MAX_ATTACHES = 5;
const KINDS = { message: "chat", heartbeat: "heartbeat", compact: "compaction" } as const;

/** Carries out one conversation's jobs, one at a time. Each resolves to whom to tell what. */
export class Jobs {
  readonly session: Session;
  readonly toolCalls = new ToolCalls();
  /** The turn that runs. */
  turn: LiveTurn | undefined;
  readonly #bridge: RunnerParts;
  readonly #parts: JobParts;
  #handsOver = false;

  constructor(bridge: RunnerParts, parts: JobParts) {
    const { calls, claim } = parts;
    this.#bridge = bridge;
    this.#parts = parts;
    this.session = new Session(
      bridge.codex,
      { calls, binding: claim.binding, transcript: claim.transcript, rollouts: claim.rollouts },
      parts.onServerGone,
    );
  }

  /** Runs a job that needs the model. `release` gives its place back, which a slow delivery need not hold. */
  async runTurn(job: Job & { type: keyof typeof KINDS }, inContext: InContext, release: () => void): Promise<Effect[]> {
    const { cell, calls, replies, steering } = this.#parts;
    const parts = {
      cell,
      calls,
      replies,
      approvals: this.#bridge.approvals,
      toolCalls: this.toolCalls,
      onLateFailure: () => void this.session.letGo(),
    };
    const turn = new LiveTurn(parts, {
      kind: KINDS[job.type],
      sender: isMessage(job) ? job.sender : undefined,
      inContext,
    });
    const writes: Promise<void>[] = [];
    this.turn = turn;
    const result = await this.#playOut(job, turn, writes);
    await steering.close();
    if (turn.handedOver.aborted) {
      await this.toolCalls.end();
      this.turn = undefined;
      release();
      return [];
    }
    const { status } = result.outcome;
    if (status === "interrupted" || status === "lost") await this.toolCalls.end();
    this.turn = undefined;
    turn.ended = true;
    release();
    const failed = turn.failure && status !== "lost";
    const outcome: ChatOutcome = failed
      ? { ...result.outcome, status: "failed", output: undefined, error: turn.failure as CodexError }
      : result.outcome;
    result.finish?.();
    return this.#end(turn, outcome, writes);
  }

  /** From now on, leaves a turn to the next owner as soon as that can attach to it. */
  handOver(): void {
    this.#handsOver = true;
    void this.#parts.steering.close().then(() => this.turn?.handOver());
  }

  /** Runs a job that does not need the model. Its value is the outcome's `output`. */
  async runTask({ type }: Task, held: LocalCaller["held"]): Promise<Effect[]> {
    const { cell, claim, calls, replies, ends } = this.#parts;
    const { session, toolCalls } = this;
    const profile = (): Promise<TurnProfile> => this.#profile();
    const parts: TaskParts = {
      cell,
      claim,
      calls,
      session,
      toolCalls,
      profile,
      supervised: this.#bridge.codex.supervised,
      approvals: this.#bridge.approvals,
    };
    const tasks: Record<string, (parts: TaskParts) => Promise<unknown> | undefined> = {
      reseed,
      reset,
      forget,
      undo,
      sweep: () => session.sweep(profile),
      hold: () => held?.(session, claim),
    };
    let outcome: ChatOutcome;
    try {
      outcome = { status: "completed", ...notBegun(), output: await tasks[type]?.(parts) };
    } catch (error) {
      outcome = failedToStart(error);
    }
    for (const outbox of [replies, ends]) outbox.prune();
    const { effects, committed } = cell.apply({ type: "ended", outcome });
    await committed;
    return effects;
  }

  /** Tells the host of the decisions that can no longer be answered. */
  expireDecisions(ids: string[]): void {
    const { cell, calls } = this.#parts;
    for (const { id, kind, verdict } of cell.work.decisions.filter((one) => ids.includes(one.id))) {
      const error = new CodexError("turn_unconfirmed", `The ${kind}'s turn was lost.`);
      if (!verdict) calls.notify({ type: "decisionExpired", id, kind, error });
      cell.apply({ type: "decided", id });
    }
  }

  /** Follows a turn to its end. On a shared server, it may have begun under another owner or connection. */
  async #playOut(job: Job, turn: LiveTurn, writes: Promise<void>[]): Promise<TurnResult> {
    const { cell, claim, calls, steering } = this.#parts;
    const begun = cell.work.running;
    let result: TurnResult = begun?.takeover
      ? { outcome: cutShort(begun) }
      : await this.#play(job, turn, writes).catch((error) => ({ outcome: failedToStart(error) }));
    const isCutOff = (): boolean =>
      result.outcome.error?.code === "connection_closed" && result.outcome.status === "lost";
    if (!begun?.takeover && !isCutOff()) return result;

    let isFollowed = false;
    const mayAttach = (): boolean => canAttach(cell.work.running) && !turn.signal.aborted && !turn.handedOver.aborted;
    const standing = new Set(begun?.takeover && cell.work.decisions.map(({ id }) => id));
    const sweeps = Boolean(begun?.takeover) || mayAttach();
    for (let attempt = 0; attempt < MAX_ATTACHES && !isFollowed && mayAttach(); attempt++) {
      await Promise.all([steering.close(), this.toolCalls.end(), attempt > 0 && sleep(backoffMs(attempt))]);
      for (const { id } of cell.work.decisions) standing.add(id);
      turn.expectReplay();
      try {
        result = await this.#play(job, turn, writes, cell.work.running?.turnId);
        isFollowed = !isCutOff();
      } catch (error) {
        calls.log.write("warn", `Attaching to the turn failed: ${messageOf(error)}`);
      }
    }
    if (turn.handedOver.aborted || claim.signal.aborted) return result;
    this.expireDecisions(isFollowed ? [...standing] : cell.work.decisions.map(({ id }) => id));
    if (isFollowed || !sweeps) return result;
    this.session.mayRunOn = true;
    await this.session.sweep(() => this.#profile()).catch((error) => calls.log.failure("Stopping a lost turn", error));
    return result;
  }

  async #profile(): Promise<TurnProfile> {
    const { calls, claim } = this.#parts;
    return this.#bridge.profiles.resolve(calls, [(await claim.binding.read()).settings]);
  }

  async #play(job: Job, turn: LiveTurn, writes: Promise<void>[], attachTo?: string): Promise<TurnResult> {
    const { cell, claim, calls, steering, contextOf, storeErrors } = this.#parts;
    const bound = await unlessAborted("The turn", turn.signal, claim.binding.read());
    if (job.type === "compact" && !bound.thread) {
      throw new CodexError("thread_not_found", "There is nothing to compact: the conversation has had no turn.");
    }
    // Only a person's message can ask for a plan.
    const own = isMessage(job) ? job.settings : { mode: "default" as const };
    const profile = await this.#bridge.profiles.resolve(calls, [bound.settings, own], turn.signal);
    const { queueMode, mode } = profile.settings;
    turn.id = attachTo ? cell.work.running?.batches[0]?.clientId : newClientId(mode);
    if (isMessage(job) && !attachTo)
      cell.apply({ type: "gathered", clientId: turn.id as string, queueMode, ids: this.#soundSharers(job, profile) });
    // A new thread is seeded from the transcript.
    if (!this.session.isOpen) await unlessAborted("The turn", turn.signal, claim.transcribed());

    return this.session.hold(
      profile,
      turn,
      (ready) => {
        const inBackground = (write: Promise<void>): void => void writes.push(write.catch(storeErrors.report));
        const run: TurnRun = {
          cell,
          calls,
          turn,
          ready,
          inBackground,
          binding: claim.binding,
          maxRevisions: this.#bridge.maxRevisions,
        };
        turn.connection = ready.codex.signal;
        turn.drafts = draftCheckFor(run);
        if (job.type === "compact") return compactionTurn(run, job.timeoutMs);
        if (job.type === "heartbeat") return heartbeatTurn(run, job.prompt);
        const quiet = this.#bridge.codex.threads.visibleReplies === "message_tool";
        const onStarted = (sent: Turn): void => {
          steering.open(sent, queueMode);
          if (this.#handsOver) this.handOver();
        };
        return chatTurn(run, { quiet, contextOf, onStarted });
      },
      attachTo,
    );
  }

  /** A message's image may have gone while it waited. Such a one fails in a turn of its own. */
  #soundSharers(first: Message, { server }: TurnProfile): string[] {
    const { running, inbox } = this.#parts.cell.work;
    const check = ({ input }: Message): unknown =>
      input.some(({ type }) => type.startsWith("local")) && toUserInput(input, server.url === undefined);
    check(first);
    const waited = new Set(running?.sharers);
    return inbox.flatMap((job) => {
      try {
        if (isMessage(job)) check(job);
        return waited.has(job.id) ? job.id : [];
      } catch {
        return [];
      }
    });
  }

  /** Commits the outcome with the last replies. Whoever waits is told after the first attempt to deliver them. */
  async #end(turn: LiveTurn, outcome: ChatOutcome, writes: Promise<void>[]): Promise<Effect[]> {
    const { cell, claim, calls, ends, storeErrors } = this.#parts;
    const durable = isDurable(cell.work.running);
    const endId = calls.host.onOutcome && turn.kind !== "compaction" ? randomUUID() : undefined;
    const { effects, committed } = cell.apply({ type: "ended", outcome, endId });
    const told =
      endId && cell.work.outbox.some(({ id }) => id === endId) ? ends.expect(endId, turn.inContext) : undefined;
    await Promise.all([committed, ...writes, durable || claim.transcribed()]);
    const deliveryError = (await Promise.all(turn.deliveries.splice(0))).find(Boolean);
    ends.pump();
    await told;
    const storeError = storeErrors.take();
    const whole = { ...outcome, ...(deliveryError && { deliveryError }), ...(storeError && { storeError }) };
    if (turn.kind !== "compaction")
      turn.inContext(() => calls.observe("agentEnd", turn.sender, { threadId: whole.threadId, outcome: whole }));
    return effects.map((effect) =>
      effect.type === "settle" && effect.outcome === outcome ? { ...effect, outcome: whole } : effect,
    );
  }
}
