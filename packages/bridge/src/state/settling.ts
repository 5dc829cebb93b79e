import { type ChatOutcome, stillQueued, undelivered } from "../api/outcome.js";
import type { Change, Effect, WorkEvent } from "./events.js";
import { toStored } from "./stored-outcome.js";
import {
  type Batch,
  isDurable,
  isMessage,
  type Job,
  type Message,
  type Outgoing,
  type Running,
  type Work,
} from "./work.js";

/** Gives each job its one outcome, and takes it out of the inbox. */
export function settle(work: Work, results: [Job, ChatOutcome][], now: number): Change {
  const ids = new Set(results.map(([{ id }]) => id));
  const kept = results
    .filter(([job]) => job.durable)
    .map(([{ id }, outcome]) => ({ id, at: now, outcome: toStored(outcome) }));
  return {
    work: {
      ...work,
      inbox: work.inbox.filter(({ id }) => !ids.has(id)),
      settled: [...work.settled.filter(({ id }) => !ids.has(id)), ...kept],
    },
    effects: results.map(([{ id }, outcome]) => ({ type: "settle", id, outcome })),
  };
}

export function recordOf(messages: Message[], turn: string | undefined): Effect {
  const entries = messages.map(({ id, durable, input, sender }) => {
    const text = input.map((part) => (part.type === "text" ? part.text : `[${part.type}]`)).join("\n");
    return { type: "user", text, sender, messageId: durable ? id : undefined, turn } as const;
  });
  return { type: "record", entries };
}

/** Ends the job that runs. Each of its messages gets an outcome, or goes back to the head of the inbox. */
export function end(
  work: Work,
  running: Running,
  { outcome, endId }: WorkEvent & { type: "ended" },
  now: number,
): Change {
  const { job, batches } = running;
  const fates = batches.flatMap((batch) =>
    batch.messages.map((message) => ({ message, fate: fateOf(message, batch, running, outcome) })),
  );
  const results = fates.flatMap(({ message, fate }): [Job, ChatOutcome][] => (fate ? [[message, fate]] : []));
  const back = fates.flatMap(({ message, fate }) => (fate ? [] : message));
  // The model may have these, or they have failed. Either way, a later seed should hold them.
  const unrecorded = batches.filter(({ state }) => state !== "taken").flatMap(({ messages }) => messages);
  const asked = unrecorded.filter((message) => results.some(([one, fate]) => one === message && !fate.undelivered));

  const messageIds = results.flatMap(([{ id }, fate]) => (fate.undelivered ? [] : id));
  const sender = isMessage(job) ? job.sender : undefined;
  const told: Outgoing[] =
    endId && (messageIds.length > 0 || outcome.turnId || outcome.status !== "interrupted")
      ? [
          {
            type: "end",
            id: endId,
            durable: isDurable(running),
            since: now,
            failures: 0,
            outcome: toStored(outcome),
            messageIds,
            sender,
          },
        ]
      : [];
  const rest = { ...work, running: undefined, inbox: [...back, ...work.inbox], outbox: [...work.outbox, ...told] };
  const change = settle(rest, isMessage(job) ? results : [[job, outcome]], now);
  const waiting =
    running.stopping === "close" ? back.map(({ id }): Effect => ({ type: "settle", id, outcome: stillQueued() })) : [];
  return { work: change.work, effects: [recordOf(asked, batches[0]?.clientId), ...change.effects, ...waiting] };
}

/** Nothing means that the message waits for another turn. */
function fateOf(
  message: Message,
  batch: Batch,
  { batches, stopping }: Running,
  outcome: ChatOutcome,
): ChatOutcome | undefined {
  const isFirst = batch === batches[0];
  // Codex may have recorded a batch that was sent, so sending it again could double it.
  if (batch.state === "taken" || (outcome.status === "lost" && batch.state === "sent")) return outcome;
  if (isFirst && outcome.status !== "interrupted") return outcome;
  if (stopping === "close" && message.durable) return undefined;
  if (isFirst) return { ...outcome, undelivered: true };
  return stopping ? undelivered() : undefined;
}
