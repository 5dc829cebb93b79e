// What becomes of a turn when an attempt ends: it goes on, tries a shorter history, or has its outcome.
import { CodexError } from "@codex-harness/protocol";
import { addUsage, NO_USAGE } from "@codex-harness/runtime/internal";
import { type ChatOutcome, notBegun, undelivered } from "../api/outcome.js";
import { type Command, isMessage } from "./commands.js";
import type { Cause } from "./events.js";
import type { Batch, Job } from "./state.js";
import { messagesOf, type Step } from "./step.js";
import { fromStored, toStored } from "./stored-outcome.js";

/** How often the host or the server may die under one message. */
export const MAX_CRASHES = 5;
const MAX_ATTACHES = 5;
const LONGEST_BACKOFF_MS = 60_000;
/** The shorter histories: up to the last turn that completed, and then a seed of this share of `maxSeedBytes`. */
export const RUNGS = ["fork", 1, 1 / 8, 0] as const;

export const canAttach = (job: Job | undefined): boolean =>
  job?.takeover === "attach" && job.turnId !== undefined && !job.stopping;

/** Whether it holds the answer to a question. That may be a secret, and is never sent as a message. */
const isAnswer = ({ clientId }: Batch): boolean => clientId === "";

/** The outcome of an attempt that was not seen to end. */
export function cutShort({ threadId = "", turnId }: Job): ChatOutcome {
  const error = new CodexError("turn_unconfirmed", "The host ended during the turn. The work may be partly done.");
  return { status: "lost", ...notBegun(), threadId, turnId, error };
}

export const backoffMs = (failures: number, jitter: number): number =>
  Math.round(Math.min(1000 * 2 ** (failures - 1), LONGEST_BACKOFF_MS) * (0.75 + jitter / 2));

/** A login, a quota and a bill are no matter of the history. */
function mayBeTheHistory({ code, retryable, details }: CodexError): boolean {
  const isAccount = [401, 402, 403].includes(details.httpStatus as number);
  const isQuota = ["usageLimitExceeded", "unauthorized"].includes(details.codexErrorInfo as string);
  return code === "turn_failed" && !retryable && !isAccount && !isQuota;
}

export function endAttempt(step: Step, job: Job, outcome: ChatOutcome, cause?: Cause | "crashed"): void {
  const { state, rules } = step;
  const { status, error } = outcome;
  const isCut = status === "lost";
  const attaches =
    canAttach(job) && (cause === "crashed" || cause === "handedOver" || error?.code === "connection_closed");
  const isMessages = job.batches.length > 0;
  const isUnseen = isMessages && job.batches.every((batch) => batch.state === "waiting" && !batch.recorded);
  if (!attaches) leaveTurn(step, job, isCut);
  if (isCut || (cause === "handedOver" && rules.retryForMs > 0 && !job.stopping))
    for (const batch of job.batches) if (batch.state === "sent") batch.inDoubt = true;
  // A turn whose stop Codex has not confirmed stays lost.
  const isStopped = job.stopping && isCut && (cause === "crashed" || error.code !== "turn_unconfirmed");
  if (!error || job.stopping) return finish(step, job, isStopped ? stopped(outcome) : outcome);

  if (cause === "deferred" || cause === "hostFault" || cause === "handedOver") {
    const goesOn = attaches || job.threadId === undefined || isUnseen || (rules.retryForMs > 0 && isMessages);
    if (!goesOn) return finish(step, job, outcome);
    const { since = rules.now, failures = 0, crashes = 0, wasCut } = job.retry ?? {};
    const counts = { since, failures: failures + Number(cause === "hostFault"), crashes };
    job.phase = "retrying";
    // The hour begins with the first failure.
    if (job.retry || job.threadId || cause === "hostFault")
      job.retry = { ...counts, at: rules.now, error: error.toJSON(), wasCut: wasCut || cause === "handedOver" };
    else state.job = undefined;
    return;
  }
  const isRefused = cause === "refused" || mayBeTheHistory(error);
  const isSecond = cause === "refused" || job.trial !== undefined || state.thread?.failed?.isRefused;
  if (isRefused && isSecond && tryShorter(step, job, error)) return;

  const { since = rules.now, failures: before = 0, crashes: earlier = 0, wasCut } = job.retry ?? {};
  const [failures, crashes] = [before + 1, earlier + Number(isCut && error.code !== "connection_closed")];
  const advice = Number(error.details.retryAfterMs ?? 0);
  // Whoever takes a dead host's place has waited already.
  const waitMs = (attaches && failures === 1) || cause === "crashed" ? 0 : backoffMs(failures, rules.jitter);
  const at = rules.now + Math.max(waitMs, advice);
  const isPassing = isMessages && (isCut || error.retryable) && cause !== "refused";
  const inTime = rules.retryForMs > 0 ? at - since <= rules.retryForMs || crashes > earlier : false;
  const mayRunAgain = (attaches || (isCut && isUnseen)) && failures <= MAX_ATTACHES;
  if (!(isPassing && (inTime || mayRunAgain)) || crashes >= MAX_CRASHES) {
    if (attaches) leaveTurn(step, job, true);
    return finish(step, job, crashes >= MAX_CRASHES ? givenUp(outcome) : outcome, isRefused);
  }
  job.phase = "retrying";
  job.retry = { since, at, failures, crashes, error: error.toJSON(), wasCut: wasCut || isCut };
  if (attaches && failures === 1) return;
  const messageIds = messagesOf(step, ...job.batches).map(({ id }) => id);
  step.notify({ type: "retrying", messageIds, attempt: failures, at, error });
}

/** Nobody will follow this turn of Codex's again. */
export function leaveTurn(step: Step, job: Job, mayRunOn: boolean): void {
  if (mayRunOn && job.takeover) step.state.mayRunOn = { turnId: job.turnId };
  job.takeover &&= "interrupt";
  job.said = undefined;
  // A sub-agent may still be asking after a turn that ended in order.
  for (const { id, kind, verdict } of mayRunOn ? step.state.decisions : []) {
    const error = new CodexError("turn_unconfirmed", `The ${kind}'s turn was cut.`);
    if (kind === "approval" && !job.takeover) job.wasUnapproved = true;
    if (!verdict) step.notify({ type: "decisionExpired", id, kind, error });
    step.closeDecision(id);
  }
}

export function stopped(outcome: ChatOutcome): ChatOutcome {
  const error = new CodexError("turn_interrupted", "The turn was stopped.");
  return { ...outcome, status: "interrupted", output: undefined, error };
}

function givenUp(outcome: ChatOutcome): ChatOutcome {
  const message = `The host or Codex ended ${MAX_CRASHES} times during this message, so it is given up. ${outcome.error?.message}`;
  return { ...outcome, status: "failed", output: undefined, error: new CodexError("turn_failed", message) };
}

/** Moves the job to the next shorter history. Its messages are sent anew there. Returns whether there is one. */
export function tryShorter(step: Step, job: Job, error: CodexError): boolean {
  const { state, rules } = step;
  const original = job.trial?.original ?? state.thread;
  if (!original || job.batches.length === 0 || state.branch || !rules.replaceThreads) return false;
  const rung = job.trial ? job.trial.rung + 1 : original.good && !original.failed?.isFull ? 0 : 1;
  if (rung >= RUNGS.length) return false;
  if (job.trial) step.dropRollout(state.thread);
  state.thread = undefined;
  const [first, ...steered] = job.batches.filter((batch) => !isAnswer(batch));
  const tokens = [first, ...steered.filter(({ recorded }) => recorded)].flatMap((batch) => batch?.tokens ?? []);
  job.batches = [
    { clientId: job.id, tokens, state: "waiting", recorded: first?.recorded },
    ...job.batches.filter(isAnswer),
  ];
  job.trial = { rung, original };
  job.phase = "retrying";
  const { since = rules.now, crashes = 0 } = job.retry ?? {};
  job.retry = { since, at: rules.now, failures: 0, crashes, error: error.toJSON() };
  return true;
}

/** Gives the job its outcome. A steered message that the model has not seen waits for a turn of its own. */
export function finish(step: Step, job: Job, given: ChatOutcome, isRefused = false): void {
  const { state, rules } = step;
  const { usage = NO_USAGE, subAgentUsage = NO_USAGE } = job.spent ?? {};
  // An attempt that is stopped before it begins knows nothing of what earlier ones sent.
  const outcome = {
    ...given,
    undelivered: job.batches.length > 0 ? undefined : given.undelivered,
    usage,
    subAgentUsage,
  };
  const command = step.inbox.find(({ token }) => token === job.token) as Command;
  // Codex may have recorded a batch that was sent before a cut, so sending it again could double it.
  for (const batch of job.batches) if (batch.inDoubt) step.recordBatch(batch);
  const unseen = job.batches.filter(({ recorded }, at) => !recorded && (at > 0 || outcome.status === "interrupted"));
  job.batches = job.batches.filter((batch) => !unseen.includes(batch));
  for (const batch of unseen) {
    if (batch.clientId === job.id) step.answer(messagesOf(step, batch), { ...outcome, undelivered: true });
    else if (job.stopping) step.answer(messagesOf(step, batch), undelivered());
  }
  judgeHistory(step, job, outcome, isRefused);
  state.usage = addUsage(addUsage(state.usage, usage), subAgentUsage);
  state.turnEndedAt = rules.now;
  if (job.calls[1] > 0) step.remove.push({ kind: "call" });

  const messageIds = messagesOf(step, ...job.batches).map(({ id }) => id);
  const isNews = messageIds.length > 0 || outcome.turnId || outcome.status !== "interrupted";
  job.phase = "ended";
  job.outcome = toStored(outcome);
  if (rules.tellsEnds && isNews && command.type !== "compact") {
    const sender = isMessage(command) ? command.sender : undefined;
    step.enqueue({ type: "end", id: job.token, since: rules.now, outcome: job.outcome, messageIds, sender });
  }
  step.effects.push({ type: "ended", outcome, command });
}

/** Keeps a shorter history only if it was answered, and notes how the thread's last turn went. */
function judgeHistory(step: Step, job: Job, { status, error, turnId }: ChatOutcome, isRefused: boolean): void {
  const { state } = step;
  const { trial, from: to = state.entries } = job;
  const from = (trial?.original ?? state.thread)?.failed?.from ?? to;
  if (trial && status === "completed") {
    step.dropRollout(trial.original);
    const text = "The model's API refused the history, so the conversation goes on with a shorter one.";
    if (from < to) step.record({ type: "dropped", from, to, text });
    const refusal = new CodexError("turn_failed", `${text} ${job.retry?.error.message ?? ""}`.trim());
    step.notify({ type: "historyRefused", threadId: trial.original.id, replaced: true, error: refusal });
  } else if (trial) {
    step.dropRollout(state.thread);
    state.thread = trial.original;
  }
  const { thread } = state;
  if (!thread || !turnId) return;
  if (status === "completed") {
    Object.assign(thread, { hadTurn: true, good: { turnId, entries: state.entries }, failed: undefined });
  } else if (status === "failed" && error.code === "turn_failed") {
    // After an overflow, Codex would drop the past without a word.
    const isFull = error.details.codexErrorInfo === "contextWindowExceeded";
    const keeps = state.branch || !step.rules.replaceThreads;
    if (keeps && (isFull || (isRefused && thread.failed?.isRefused)))
      step.notify({ type: "historyRefused", threadId: thread.id, replaced: false, error });
    thread.failed = { turn: job.id, from, isRefused, isFull };
  }
}

/** Tells the callers of a job that has ended. */
export function settle(step: Step, job: Job, deliveryError: CodexError | undefined): void {
  const outcome = {
    ...fromStored(job.outcome as NonNullable<Job["outcome"]>),
    ...(deliveryError && { deliveryError }),
  };
  const isSeen = job.batches[0]?.recorded === true;
  const task = step.inbox.filter((command) => command.token === job.token && !isMessage(command));
  const failedIn = outcome.error && isSeen && job.batches.length === 1 ? job.id : undefined;
  step.answer(messagesOf(step, ...job.batches.filter(isAnswer)), outcome, { dropsBody: true });
  step.answer([...task, ...messagesOf(step, ...job.batches)], outcome, { freesKey: !isSeen, failedIn });
  step.state.job = undefined;
}
