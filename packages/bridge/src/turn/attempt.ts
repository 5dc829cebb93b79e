import { randomUUID } from "node:crypto";
import { onAbort } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import type { Codex, Turn } from "@codex-harness/runtime";
import { internalsOf, newClientId } from "@codex-harness/runtime/internal";
import { type ChatOutcome, failedToStart, notBegun } from "../api/outcome.js";
import type { TurnProfile } from "../profile/profiles.js";
import { isMessage } from "../state/commands.js";
import { canAttach } from "../state/ending.js";
import type { Cause } from "../state/events.js";
import type { Job, Work } from "../state/state.js";
import { messagesOf } from "../state/step.js";
import { isLoginRefused, isServerError, isUnusable } from "../thread/faults.js";
import { planThread, type ThreadPlan } from "../thread/plan.js";
import { Follower } from "./follow.js";
import type { LiveTurn } from "./live-turn.js";
import { sendTurn } from "./sending.js";
import { lastRecordsOf } from "./tool-calls.js";

/** After this many 5xx in a row, it may be the history that draws them. */
const SUSPICIOUS_FAILURES = 3;
/** How often a message may go from one host that cannot run it to another. */
const MAX_HAND_OFFS = 5;
const SERVER_GONE = ["process_exited", "connection_closed", "turn_unconfirmed"];

interface End {
  outcome: ChatOutcome;
  cause?: Cause;
  follower?: Follower;
}

/** One attempt at the job's turn, from its profile to the event that says how it ended. */
export class Attempt {
  /** Names the provider, once that is known. */
  provider: string | undefined;
  readonly #turn: LiveTurn;
  /** The provider that it may try though that is down. */
  readonly #pass: string | undefined;
  #profile: TurnProfile | undefined;

  constructor(turn: LiveTurn, pass: string | undefined) {
    this.#turn = turn;
    this.#pass = pass;
  }

  async run(): Promise<void> {
    const turn = this.#turn;
    const { ledger, thread, services } = turn.bench;
    const startedAt = performance.now();
    const end: End = await this.#play().catch((error) => ({ outcome: outcomeOfThrow(error) }));
    await turn.steering.close();
    const { status, error, turnId } = end.outcome;
    if (status === "interrupted" || status === "lost") await lastRecordsOf(turn.bench);
    turn.end();
    const isGivenUp = turn.isHandedOver && status !== "completed";
    const cause = isGivenUp ? "handedOver" : (end.cause ?? (await this.#judge(end.outcome)));
    if (this.#pass) services.outages.gaveUp(this.#pass);
    if (turnId) services.metrics?.attemptEnded(end.outcome, performance.now() - startedAt);
    if (turn.isHandedOver || (!turnId && isUnusable(error))) await thread.letGo();
    await thread.current?.keeper?.catchUp();
    const outcome = (!isGivenUp && end.follower?.finish(end.outcome)) || end.outcome;
    ledger.apply({ type: "attemptEnded", outcome, cause });
  }

  async #play(): Promise<End> {
    const turn = this.#turn;
    const { bench, command, signal } = turn;
    const { ledger, calls, thread, services } = bench;
    if (command.type === "compact" && !ledger.state.thread)
      throw new CodexError("thread_not_found", "There is nothing to compact: the conversation has had no turn.");
    if (!ledger.state.folder) ledger.apply({ type: "changed", changes: { folder: randomUUID() } });
    // The attempt is counted before anything that could end the host.
    if (services.profiles.callsHost || !thread.current) await ledger.fence();
    // Only a person's message can ask for a plan.
    const own = isMessage(command) ? command.settings : { mode: "default" as const };
    const profile = await services.profiles.resolve(calls, [ledger.state.settings, own], signal);
    this.#profile = profile;
    const { queueMode, mode } = profile.settings;
    const attachTo = canAttach(ledger.state.job) ? ledger.state.job?.turnId : undefined;
    this.provider = services.profiles.providerOf(profile);
    if (turn.kind === "chat" && !attachTo && this.provider !== this.#pass && services.outages.isDown(this.provider))
      return { outcome: failedToStart(new CodexError("overloaded", "The provider is down.")), cause: "deferred" };
    ledger.apply({ type: "gathered", id: newClientId(mode), queueMode });
    const job = ledger.state.job as Job;
    turn.id = job.id;

    await turn.toolCalls.load();
    const { codex, release } = await thread.lease(profile, signal);
    try {
      const toolbox = thread.toolboxOf(profile.tools);
      const context = { conversationId: calls.conversationId, kind: turn.kind, sender: turn.sender, signal };
      const plan = await planThread(services, bench, { codex, profile, toolbox }, context);
      const isUp = !attachTo && (await this.#answersOthers(codex, plan, job));
      const end = await this.#runTurn(codex, plan, attachTo);
      return isUp && end.outcome.error && isServerError(end.outcome.error) ? { ...end, cause: "refused" } : end;
    } finally {
      release();
    }
  }

  async #runTurn(codex: Codex, plan: ThreadPlan, attachTo: string | undefined): Promise<End> {
    const turn = this.#turn;
    const { ledger, calls, thread, services } = turn.bench;
    const actor = turn.actor(plan.toolbox);
    turn.place = { provider: "", cwd: plan.options.cwd, hidden: [] };
    const open = await thread.open(codex, plan, actor, attachTo);
    const threadId = open.thread.id;
    turn.open = open;
    turn.place = {
      provider: open.thread.modelProvider,
      cwd: plan.options.cwd,
      get hidden() {
        return internalsOf(open.thread).hiddenPaths;
      },
    };
    const { sent, synced } = attachTo
      ? { sent: open.thread.runningTurn as Turn, synced: undefined }
      : await sendTurn(turn, open, plan, actor);
    // Only now is it known which steered messages an earlier attempt got into the history.
    turn.inReplyTo = unansweredIn(ledger.work);
    const stopListening = onAbort(turn.signal, () => void sent.interrupt());
    const follower = new Follower(turn, {
      onStarted() {
        services.fitness.proven();
        const place = { ledger, codex, filesFolder: plan.filesFolder };
        turn.steering.open({ turn: sent, queueMode: plan.settings.queueMode, place });
      },
      onTaken: () => synced?.confirm(),
      onAnswering: () => services.outages.answered(this.provider ?? ""),
      onCompacted() {
        // The summary need not hold the files and instructions that went with an earlier message.
        const told = { ...ledger.state.thread?.told, attachment: undefined, compacted: true };
        ledger.apply({ type: "threadChanged", threadId, changes: { told } });
        synced
          ?.repeat()
          .catch((error) => turn.signal.aborted || calls.log.failure("Repeating the instructions", error));
      },
    });
    const outcome = await follower.follow(sent).finally(stopListening);
    const { text, items, usage, turnId, status, error } = outcome;
    if (turnId && turn.kind !== "compaction") calls.observe("llmOutput", turn.sender, { threadId, text, items, usage });
    // The attached turn had the config of whoever began it, and only a thread that is opened anew gets ours.
    if (attachTo && !turn.isHandedOver) open.key = "";
    // Closing a connection does not end a server that we only attached to, so new work needs another thread.
    if (
      status === "lost" &&
      !attachTo &&
      codex.pid === undefined &&
      error.code === "turn_unconfirmed" &&
      !ledger.state.branch
    ) {
      ledger.apply({ type: "bound", thread: undefined });
      calls.notify({ type: "threadDetached", threadId, replaced: true });
    }
    return { outcome, follower };
  }

  /** For a history that keeps drawing a 5xx: whether the provider answers a request that has none of it. */
  async #answersOthers(codex: Codex, { options }: ThreadPlan, { retry }: Job): Promise<boolean> {
    const { ledger, services } = this.#turn.bench;
    const mayShorten = services.rules.replaceThreads && !ledger.state.branch;
    if (!retry || retry.failures < SUSPICIOUS_FAILURES || !isServerError(retry.error) || !mayShorten) return false;
    const { cwd, model, config, signal } = options;
    await using probe = await codex.startThread({
      cwd,
      model,
      config,
      signal,
      maxSteps: 1,
      params: { ephemeral: true },
    });
    const { status } = await probe.send("This is a check of the connection. Say OK.", { signal }).outcome;
    return status === "completed";
  }

  /** Tells the other turns of an outage, and finds out whether a failure is this host's own. */
  async #judge({ error, turnId }: ChatOutcome): Promise<Cause | undefined> {
    const { ledger, calls, services } = this.#turn.bench;
    const { outages, fitness, profiles } = services;
    if (!error || this.#turn.signal.aborted) return undefined;
    // A wait that this turn is not given would keep the others unanswered, and without a word.
    const adviceMs = Number(error.details.retryAfterMs ?? 0);
    if (error.code === "turn_failed" && error.retryable && this.provider && adviceMs < services.rules.retryForMs)
      outages.failed(this.provider, calls.conversationId, adviceMs);
    const isOwnServer = this.#profile && !ledger.state.branch && profiles.isOwnServer(this.#profile.server);
    if (!isOwnServer || error.retryable || ["invalid_option", "host_failed"].includes(error.code)) return undefined;
    const mayHandOff = (): boolean =>
      fitness.othersAreSound && (ledger.state.job?.retry?.failures ?? 0) < MAX_HAND_OFFS;
    if (turnId && isLoginRefused(error) && mayHandOff()) fitness.loginRefused(error);
    else if (turnId || (await fitness.check())) return undefined;
    return mayHandOff() ? "hostFault" : undefined;
  }
}

function unansweredIn(work: Work): string[] {
  const { batches } = work.state.job as Job;
  const unanswered = batches.filter((one, at) => !one.answered && (at === 0 || (one.recorded && one.clientId)));
  return messagesOf(work, ...unanswered).map(({ id }) => id);
}

function outcomeOfThrow(thrown: unknown): ChatOutcome {
  const outcome = failedToStart(thrown);
  const { error } = outcome;
  if (error?.code === "budget_exceeded") return { ...notBegun(), status: "interrupted", error };
  if (!error || !SERVER_GONE.includes(error.code)) return outcome;
  // A Codex that exits by itself as it starts would do so again.
  const exits = error.code === "process_exited" && !error.details.signal;
  return {
    ...notBegun(),
    status: "failed",
    error: new CodexError(error.code, error.message, { ...error, cause: error, retryable: !exits }),
  };
}
