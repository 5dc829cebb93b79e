import { failedToStart, stillQueued, undelivered } from "../api/outcome.js";
import { sharingWith, steerable } from "./batching.js";
import type { Change, Effect, WorkEvent } from "./events.js";
import { replayKey } from "./recovery.js";
import { end, recordOf, settle } from "./settling.js";
import {
  type Batch,
  holds,
  isDurable,
  isMessage,
  type Job,
  NO_WORK,
  needsModel,
  type Running,
  type Work,
} from "./work.js";

const GIVE_UP_MS = 86_400_000;
const MAX_KEPT_RESULTS = 8;

const only = (work: Work, ...effects: Effect[]): Change => ({ work, effects });
const without = <One extends { id: string }>(all: One[], id: string): One[] => all.filter((one) => one.id !== id);

/** The one function that changes a conversation's work. It is pure: it names what must be done, and does none of it. */
export function step(work: Work, event: WorkEvent, now: number): Change {
  switch (event.type) {
    case "posted":
      return only({ ...work, inbox: [...work.inbox, event.job] });
    case "began":
      return only(begin(work));
    case "withdrawn": {
      const waiting = work.inbox.find(({ id }) => id === event.id);
      if (waiting) return settle(work, [[waiting, undelivered()]], now);
      return holds(work, event.id) ? halt(work, "stop", [], now) : only(work);
    }
    case "stopped":
      return halt(work, "stop", work.inbox.filter(needsModel), now);
    case "closed": {
      const givenBack = work.inbox.filter((job) => needsModel(job) && !job.durable);
      const change = event.leavesTurn ? giveBack(work, givenBack, now) : halt(work, "close", givenBack, now);
      const kept = work.inbox.filter(({ durable }) => durable);
      return only(
        change.work,
        ...change.effects,
        ...kept.map(({ id }): Effect => ({ type: "settle", id, outcome: stillQueued() })),
      );
    }
    case "recorded": {
      const { running } = work;
      const recorded = running?.takeover === "attach" && [
        ...(running.recorded ?? []),
        ...event.entries.flatMap(replayKey),
      ];
      return only(running && recorded ? { ...work, running: { ...running, recorded } } : work, {
        type: "record",
        entries: event.entries,
      });
    }
    case "replied": {
      const { reply } = event;
      const item = {
        type: "reply",
        id: reply.id,
        reply,
        durable: isDurable(work.running),
        since: now,
        failures: 0,
        trace: work.running?.job.trace,
      } as const;
      return only({ ...work, outbox: [...work.outbox, item] });
    }
    case "delivered":
      return only({ ...work, outbox: without(work.outbox, event.id) });
    case "deliveryFailed": {
      const item = work.outbox.find(({ id }) => id === event.id);
      if (!item) return only(work);
      if (item.durable && event.error.retryable && now - item.since < GIVE_UP_MS) {
        return only({
          ...work,
          outbox: work.outbox.map((one) => (one === item ? { ...item, failures: item.failures + 1 } : one)),
        });
      }
      return only({ ...work, outbox: without(work.outbox, item.id) }, { type: "giveUp", item, error: event.error });
    }
    case "asked":
      return only({ ...work, decisions: [...work.decisions, event.decision] });
    case "answered": {
      const { id, verdict } = event;
      return only({ ...work, decisions: work.decisions.map((one) => (one.id === id ? { ...one, verdict } : one)) });
    }
    case "decided":
      return only({ ...work, decisions: without(work.decisions, event.id) });
    case "archived":
      return only({
        ...work,
        archive: event.archive,
        settled: work.settled.filter(({ id }) => !event.ids.includes(id)),
      });
    case "forgotten":
      // What was sent after the call to forget belongs to the new conversation.
      return only({ ...NO_WORK, inbox: work.inbox, running: work.running });
    default:
      return work.running ? stepRunning(work, work.running, event, now) : only(work);
  }
}

function stepRunning(work: Work, running: Running, event: WorkEvent, now: number): Change {
  const { job, batches } = running;
  const change = (changes: Partial<Running>, leaving: Job[] = []): Work => {
    const gone = new Set(leaving);
    return { ...work, inbox: work.inbox.filter((one) => !gone.has(one)), running: { ...running, ...changes } };
  };
  const marked = (batch: Batch | undefined, state: Batch["state"]): Batch[] =>
    batches.map((one) => (one === batch ? { ...one, state } : one));

  switch (event.type) {
    case "gathered": {
      if (!isMessage(job)) return only(work);
      const sharers = running.stopping ? [] : sharingWith(job, work.inbox, event);
      const first: Batch = { clientId: event.clientId, messages: [job, ...sharers], state: "waiting" };
      return only(change({ batches: [first, ...batches.slice(1)] }, sharers));
    }
    case "sending":
      return only(change({ threadId: event.threadId, takeover: event.takeover, batches: marked(batches[0], "sent") }));
    case "started":
      return only(change({ turnId: event.turnId }));
    case "quiet": {
      const batch: Batch = {
        clientId: event.clientId,
        messages: steerable(running, work.inbox, event.queueMode),
        state: "sent",
      };
      if (batch.messages.length === 0) return only(work);
      return only(change({ batches: [...batches, batch] }, batch.messages), { type: "steer", batch });
    }
    case "steerFailed": {
      const batch = batches.find(({ clientId, state }) => clientId === event.clientId && state === "sent");
      if (!batch) return only(work);
      if (!event.doubt) return only(change({ closedToSteering: true, batches: marked(batch, "waiting") }));
      const lost = { ...failedToStart(event.doubt), status: "lost", output: undefined, error: event.doubt } as const;
      const rest = change({ closedToSteering: true, batches: batches.filter((one) => one !== batch) });
      const settled = settle(
        rest,
        batch.messages.map((message) => [message, lost]),
        now,
      );
      return only(settled.work, recordOf(batch.messages, batches[0]?.clientId), ...settled.effects);
    }
    case "taken": {
      const batch = batches.find(({ clientId, state }) => clientId === event.clientId && state !== "taken");
      return batch
        ? only(change({ batches: marked(batch, "taken") }), recordOf(batch.messages, batches[0]?.clientId))
        : only(work);
    }
    case "joined":
      // A message that answers a question may be a secret, so its text is dropped here. The question records other answers.
      return only(
        change({
          batches: [...batches, { clientId: "", messages: [{ ...event.message, input: [] }], state: "taken" }],
        }),
      );
    case "toolCalled": {
      const { callId, response } = event;
      const calls = [...running.calls.filter((call) => call.callId !== callId), { callId, response }];
      return only(
        change({ calls: calls.filter((call, at) => !call.response || at >= calls.length - MAX_KEPT_RESULTS) }),
      );
    }
    case "ended":
      return end(work, running, event, now);
    default:
      return only(work);
  }
}

function begin(work: Work): Work {
  const [job, ...inbox] = work.inbox;
  if (!job || work.running) return work;
  const batches: Batch[] = isMessage(job) ? [{ clientId: "", messages: [job], state: "waiting" }] : [];
  return { ...work, inbox, running: { job, batches, sharers: inbox.map(({ id }) => id), calls: [] } };
}

function giveBack(work: Work, jobs: Job[], now: number): Change {
  return settle(
    work,
    jobs.map((job) => [job, undelivered()]),
    now,
  );
}

function halt(work: Work, stopping: "stop" | "close", givenBack: Job[], now: number): Change {
  const change = giveBack(work, givenBack, now);
  const { running } = work;
  if (!running || !needsModel(running.job)) return change;
  return only({ ...change.work, running: { ...running, stopping: running.stopping ?? stopping } }, ...change.effects, {
    type: "interrupt",
  });
}
