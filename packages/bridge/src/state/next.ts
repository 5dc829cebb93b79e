import { fingerprint } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import { completedWith, failedToStart, undelivered } from "../api/outcome.js";
import type { EntryBody } from "../api/transcript.js";
import { type Command, isMessage, type Message, needsModel } from "./commands.js";
import { canAttach, cutShort, endAttempt, finish, leaveTurn, settle, stopped, tryShorter } from "./ending.js";
import type { Change, Rules, WorkEvent } from "./events.js";
import { sharingWith, steerable, upNext, waitingIn } from "./line.js";
import { type Batch, type Job, NEW_STATE, type Work } from "./state.js";
import { Step } from "./step.js";
import { toStored } from "./stored-outcome.js";

/** The one function that changes a conversation. It is pure: it names what must be stored and done, and does none of it. */
export function next(work: Work, event: WorkEvent, rules: Rules): Change {
  const step = new Step(work, rules);
  const { state } = step;
  const { job } = state;
  switch (event.type) {
    case "read":
      read(step, event.command, event.settled ?? false);
      break;
    case "recovered":
      recover(step, job);
      break;
    case "caughtUp":
      break;
    case "began":
      begin(step, event.id);
      break;
    case "recorded":
      step.record(...event.entries);
      if (job?.takeover === "attach") job.said = [...(job.said ?? []), ...event.entries.flatMap(replayKey)];
      break;
    case "replied": {
      const { trace } = step.inbox.find(({ token }) => token === job?.token) ?? {};
      step.enqueue({ type: "reply", id: event.reply.id, reply: event.reply, since: rules.now, trace });
      break;
    }
    case "handed": {
      const { kind, retryAt } = event;
      const { first, next: end, failures } = state.outbox[kind];
      if (retryAt === undefined) step.remove.push({ kind, name: "", from: first, before: first + 1 });
      state.outbox[kind] =
        retryAt === undefined
          ? { first: first + 1, next: end, failures: 0 }
          : { first, next: end, failures: failures + 1, retryAt };
      break;
    }
    case "asked":
      state.decisions.push({ ...event.decision, after: step.inbox.at(-1)?.position });
      step.put("decision", { name: event.decision.id }, event.decision);
      break;
    case "decided":
      step.closeDecision(event.id);
      if (job && event.wasUnapproved) job.wasUnapproved = true;
      break;
    case "bound":
      if (state.thread?.id !== event.thread?.id) step.dropRollout(state.thread);
      state.thread = event.thread;
      break;
    case "threadChanged":
      if (state.thread?.id === event.threadId) Object.assign(state.thread, event.changes);
      break;
    case "changed":
      Object.assign(state, event.changes);
      break;
    default:
      if (job) stepJob(step, job, event);
  }
  // An erasure takes all records with it, so a note that came after it waits for the next step.
  if (!step.erase && event.type !== "read") takeNotes(step);
  return step;
}

function read(step: Step, command: Command, settled: boolean): void {
  const { state } = step;
  const { job } = state;
  step.inbox = [...step.inbox, command];
  const done = (output?: unknown): void => step.answer([command], completedWith(output));
  const refuse = (error: CodexError): void => step.answer([command], failedToStart(error), { freesKey: true });
  const hasOtherWork = step.inbox.length > 1;
  if (state.damage && command.type !== "forget") return refuse(new CodexError("store_damaged", state.damage));
  switch (command.type) {
    case "message":
      if (job && (settled || answerStanding(step, command)))
        // It may be a secret, so it is not recorded here. The question records other answers.
        job.batches.push({ clientId: "", tokens: [command.token], state: "taken", recorded: true });
      return;
    case "configure":
      for (const [name, value] of Object.entries(command.changes))
        Object.assign(state.settings, { [name]: value ?? undefined });
      return done();
    case "decide": {
      const kind = "decision" in command.verdict ? "approval" : "question";
      const standing = state.decisions.find(
        (one) => one.id === command.decisionId && one.kind === kind && !one.verdict,
      );
      const keeps = !settled && standing && canAttach(job);
      if (keeps) standing.verdict = command.verdict;
      return done(settled || Boolean(keeps));
    }
    case "cancel": {
      const { target, interrupts } = command;
      const isMeant = (one: Command): boolean =>
        "token" in target ? one.token === target.token : isMessage(one) && one.id === target.messageId;
      const waiting = waitingIn(step, Infinity).filter(isMeant);
      step.answer(waiting, undelivered());
      if (interrupts && step.inbox.some(isMeant)) halt(step);
      return done(waiting.length > 0);
    }
    case "hold":
    case "branch":
      if (hasOtherWork) refuse(new CodexError("action_refused", "The conversation is at work."));
      return;
    case "stop":
    case "reset":
    case "forget": {
      const idleSince = command.type === "forget" ? command.ifIdle : undefined;
      if (idleSince !== undefined && (hasOtherWork || (state.turnEndedAt ?? 0) > idleSince)) return done();
      // What is due later is no part of what runs now.
      const givenBack = waitingIn(step, command.type === "forget" ? Infinity : step.rules.now);
      step.answer(givenBack.filter(needsModel), undelivered());
      return halt(step);
    }
  }
}

/** Takes a text message as the answer to a question that stands while nobody is attached to its turn. */
function answerStanding({ state }: Step, message: Message): boolean {
  const reply = answerIn(message);
  const question = state.decisions.find(
    ({ kind, sender, verdict, after = 0 }) =>
      kind === "question" && !verdict && sender?.id === message.sender?.id && message.position > after,
  );
  if (reply === undefined || !question || !canAttach(state.job)) return false;
  question.verdict = { reply };
  return true;
}

/** The text of a message that could answer a question. */
export function answerIn({ input, settings, files, at, failedIn }: Message): string | undefined {
  const texts = input.flatMap((part) => (part.type === "text" ? part.text : []));
  return settings || files || at || failedIn || texts.length < input.length ? undefined : texts.join("\n");
}

function halt(step: Step): void {
  const { job } = step.state;
  const isTurn = step.inbox.some((command) => command.token === job?.token && needsModel(command));
  if (!job || !isTurn || job.phase === "ended") return;
  const wasAttachable = canAttach(job);
  job.stopping = true;
  if (job.phase === "running") return void step.effects.push({ type: "interrupt" });
  leaveTurn(step, job, wasAttachable);
  finish(step, job, stopped(cutShort(job)));
}

function recover(step: Step, job: Job | undefined): void {
  const command = step.inbox.find(({ token }) => token === job?.token);
  if (job?.phase === "running" && command && needsModel(command)) endAttempt(step, job, cutShort(job), "crashed");
  // A task is done again from its start.
  else if (job?.phase === "running") step.state.job = undefined;
  if (step.state.job?.phase !== "retrying") for (const { id } of step.state.decisions) step.closeDecision(id);
}

function begin(step: Step, id: string): void {
  const { state, rules } = step;
  if (state.job) return void Object.assign(state.job, { phase: "running", closedToSteering: undefined });
  const command = upNext(step, rules.now)?.command;
  if (!command) return;
  const { token } = command;
  const { failed } = state.thread ?? {};
  const sharesUpTo = step.inbox.at(-1)?.position ?? 0;
  const job: Job = { token, id, phase: "running", batches: [], sharesUpTo, from: state.entries, calls: [0, 0] };
  state.job = job;
  if (!isMessage(command)) return;
  // A message that is run again, and is still the last in the history, goes on from there.
  const isLast = failed !== undefined && failed.turn === command.failedIn;
  if (isLast) Object.assign(job, { id: failed.turn, threadId: state.thread?.id });
  job.batches = [{ clientId: job.id, tokens: [token], state: isLast ? "taken" : "waiting", recorded: isLast }];
  if (failed?.isFull && tryShorter(step, job, new CodexError("turn_failed", "The context window was full.")))
    job.phase = "running";
}

function stepJob(step: Step, job: Job, event: WorkEvent): void {
  const { now } = step.rules;
  const [first] = job.batches;
  const command = step.inbox.filter(({ token }) => token === job.token);
  const batchOf = (clientId: string): Batch | undefined => job.batches.find((batch) => batch.clientId === clientId);
  const take = (batch: Batch | undefined): void => {
    if (batch) step.recordBatch(Object.assign(batch, { state: "taken" }));
  };
  switch (event.type) {
    case "gathered":
      if (job.threadId !== undefined) return;
      job.id = event.id;
      if (!first || job.stopping) return;
      first.clientId = event.id;
      for (const { token } of sharingWith(command[0] as Message, step, event.queueMode, now)) first.tokens.push(token);
      return;
    case "checked": {
      for (const batch of job.batches.filter(({ clientId }) => clientId)) {
        batch.inDoubt = undefined;
        if (event.arrived.includes(batch.clientId)) take(batch);
        else batch.state = "waiting";
      }
      // A steered message that never arrived is steered again.
      job.batches = job.batches.filter((batch) => batch === first || batch.recorded);
      // Codex reports a message before it writes it down. Those that a cut took with it begin the next attempt.
      const [unsent, ...later] = job.batches.filter(({ state }) => state === "waiting");
      unsent?.tokens.push(...later.flatMap(({ tokens }) => tokens));
      job.batches = job.batches.filter((batch) => !later.includes(batch));
      return;
    }
    case "sending":
      Object.assign(job, { threadId: event.threadId, takeover: event.takeover, turnId: undefined });
      for (const batch of job.batches) if (batch.state === "waiting") batch.state = "sent";
      return;
    case "started":
      job.turnId = event.turnId;
      job.wasUnapproved = undefined;
      return;
    case "quiet": {
      const tokens = steerable(step, event.queueMode, now).map(({ token }) => token);
      const batch: Batch = { clientId: event.clientId, tokens, state: "sent" };
      if (tokens.length > 0 && job.batches.push(batch)) step.effects.push({ type: "steer", batch });
      return;
    }
    case "steerFailed":
      job.closedToSteering = true;
      if (!event.inDoubt) job.batches = job.batches.filter((one) => one.recorded || one !== batchOf(event.clientId));
      return;
    case "taken":
      for (const batch of event.afterAnswer ? job.batches : [])
        if (batch.state === "taken" && batch.clientId !== event.clientId) batch.answered = true;
      return take(batchOf(event.clientId));
    case "spent":
      job.spent = event.spent;
      return;
    case "called":
      job.calls[1] = Math.max(job.calls[1], event.index + 1);
      return step.put("call", { index: event.index }, event.call);
    case "attemptEnded":
      return endAttempt(step, job, event.outcome, event.cause);
    case "settled":
      return settle(step, job, event.deliveryError);
    case "taskEnded":
      step.state.job = undefined;
      return step.answer(command, event.outcome);
    case "forgotten": {
      const threads = event.threads.map(({ name, value }) => ({ id: name, ...(value as object) }));
      const earlier = step.inbox.filter(({ position }) => position < (command[0]?.position ?? 0));
      step.answer(earlier, completedWith());
      step.erase = { blank: toStored(undelivered()), note: { folder: step.state.folder, threads } };
      // The forget gets its own result with the next commit, which the erasure does not blank.
      step.state = { ...structuredClone(NEW_STATE), job };
      step.effects.push({ type: "erased" });
    }
  }
}

/** A note keeps its place behind what waits, so that the model reads things in the order in which they were said. */
function takeNotes(step: Step): void {
  if (!step.inbox.some(({ type }) => type === "note")) return;
  const { job } = step.state;
  if (job && (job.batches[0] ? !job.batches[0].recorded : job.threadId === undefined)) return;
  for (const command of waitingIn(step, step.rules.now)) {
    if (command.type !== "note") return;
    step.state.lastNote = step.state.entries;
    step.record({ type: "note", text: command.text, sender: command.sender, messageId: command.id });
    step.answer([command], completedWith());
  }
}

/** Names an entry that comes from a turn's items, and so would come again after an attach. */
export function replayKey(entry: EntryBody): string[] {
  if (entry.type === "assistant") return [fingerprint([entry.type, entry.text, entry.media])];
  return entry.type === "reasoning" || entry.type === "plan" ? [fingerprint([entry.type, entry.text])] : [];
}
