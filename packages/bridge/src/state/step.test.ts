import fc from "fast-check";
import { expect, test } from "vitest";
import { notBegun } from "../api/outcome.js";
import { cutShort, durablePart } from "./recovery.js";
import { step } from "./step.js";
import { isMessage, NO_WORK } from "./work.js";

const message = fc.record({
  do: fc.constant("post"),
  durable: fc.boolean(),
  queueMode: fc.constantFrom("steer", "steer", "followup", "collect"),
  sender: fc.constantFrom("ann", "ann", "bob"),
});
const others = [
  "work",
  "work",
  "work",
  "work",
  "work",
  "quiet",
  "quiet",
  "refuse",
  "deliver",
  "fail",
  "task",
  "stop",
  "restart",
];
/** `crash` says whether the process dies just before or just after one of the action's commits. */
const action = fc.record({
  what: fc.oneof(
    { arbitrary: message, weight: 1 },
    { arbitrary: fc.record({ do: fc.constantFrom(...others) }), weight: 3 },
  ),
  crash: fc.record({ commit: fc.nat(1), landed: fc.boolean() }),
});
const CRASH = Symbol("crash");

/** A host and a Codex that do what the step function says, and nothing before it is committed. */
class World {
  stored = NO_WORK;
  work = NO_WORK;
  accepted = new Map();
  outcomes = new Map();
  /** What Codex was given and has kept, with the turn that had it. */
  model = [];
  steered = [];
  replies = [];
  delivered = [];
  ids = 0;

  commit(...events) {
    const effects = events.flatMap((event) => {
      const change = step(this.work, event, 0);
      this.work = change.work;
      return change.effects;
    });
    const dies = this.crash?.commit === 0;
    if (this.crash) this.crash.commit--;
    if (dies && !this.crash.landed) throw CRASH;
    this.stored = JSON.parse(JSON.stringify(durablePart(this.work)));
    for (const { type, id, outcome } of effects) {
      if (type === "settle" && !outcome.queued) this.outcomes.set(id, [...(this.outcomes.get(id) ?? []), outcome]);
    }
    for (const { id, durable } of this.work.outbox) if (durable && !this.replies.includes(id)) this.replies.push(id);
    if (dies) throw CRASH;
    return effects;
  }

  recover() {
    Object.assign(this, { work: this.stored, steered: [], crash: undefined });
    if (this.work.running) this.commit({ type: "ended", outcome: cutShort(this.work.running) });
  }

  give({ clientId, messages }) {
    const turn = this.work.running.job.id;
    this.model.push(...messages.map((one) => ({ ...one, turn })));
    this.commit({ type: "taken", clientId });
  }

  end(status) {
    const reply = status === "completed" ? [{ type: "replied", reply: { id: `r${this.ids++}` } }] : [];
    this.steered = [];
    this.commit(...reply, { type: "ended", outcome: { ...notBegun(), status } });
  }

  /** The next thing that the turn does. */
  advance() {
    const { running, inbox } = this.work;
    if (!running) return inbox.length > 0 && this.commit({ type: "began" });
    const [first] = running.batches;
    if (running.stopping) return this.end("interrupted");
    if (!isMessage(running.job)) return this.commit({ type: "ended", outcome: { ...notBegun(), status: "completed" } });
    if (!first.clientId) return this.commit({ type: "gathered", clientId: `c${this.ids++}`, ids: running.sharers });
    if (!running.threadId) return this.commit({ type: "sending", threadId: "t" }) && this.give(first);
    if (!running.turnId) return this.commit({ type: "started", turnId: "u" });
    return this.steered.length > 0 ? this.give(this.steered.shift()) : this.end("completed");
  }

  act({ do: what, sender, ...rest }) {
    const [head] = this.work.outbox;
    const steer = () => this.commit({ type: "quiet", clientId: `c${this.ids++}` }).flatMap(({ batch }) => batch ?? []);
    if (what === "post") {
      const job = { type: "message", id: this.ids++, input: [], sender: { id: sender }, ...rest };
      this.commit({ type: "posted", job });
      this.accepted.set(job.id, job);
    } else if (what === "task")
      this.commit({ type: "posted", job: { type: "reseed", id: this.ids++, durable: false } });
    else if (what === "work") this.advance();
    else if (what === "quiet") this.steered.push(...steer());
    else if (what === "refuse") for (const { clientId } of steer()) this.commit({ type: "steerFailed", clientId });
    else if (what === "stop") this.commit({ type: "stopped" });
    else if (what === "fail" && head) this.commit({ type: "deliveryFailed", id: head.id, error: { retryable: true } });
    else if (what === "deliver" && head)
      this.delivered.push(head.id) && this.commit({ type: "delivered", id: head.id });
    else if (what === "restart") {
      this.commit({ type: "closed" });
      while (this.work.running) this.advance();
      this.recover();
    }
  }
}

test("with a crash at any commit, each message is settled once, none runs twice, order holds and no reply is lost", () => {
  const seen = new Set();
  const property = fc.property(fc.array(action, { maxLength: 120, size: "max" }), fc.boolean(), (actions, crashes) => {
    const world = new World();
    for (const [at, { what, crash }] of actions.entries()) {
      world.crash = crashes && at % 13 === 12 ? { ...crash } : undefined;
      try {
        world.act(what);
      } catch (error) {
        if (error !== CRASH) throw error;
        world.recover();
      }
    }
    world.crash = undefined;
    while (world.work.running || world.work.inbox.length > 0) world.advance();
    while (world.work.outbox.length > 0) world.act({ do: "deliver" });

    for (const { id, durable } of world.accepted.values()) {
      const outcomes = world.outcomes.get(id) ?? [];
      // A message that is not durable dies with its process.
      expect(durable || !crashes ? [1] : [0, 1], `outcomes of message ${id}`).toContain(outcomes.length);
      const [{ status = "lost", undelivered } = {}] = outcomes;
      const allowed = undelivered ? [0] : status === "lost" ? [0, 1] : [1];
      expect(allowed, `runs of message ${id}`).toContain(world.model.filter((one) => one.id === id).length);
      expect(world.stored.settled.filter((one) => one.id === id)).toHaveLength(durable ? 1 : 0);
      seen.add(undelivered ? "undelivered" : status);
    }
    for (const [at, one] of world.model.entries()) {
      const later = world.model.slice(at + 1);
      // Only a steer may overtake, and not another steer of its own sender.
      const overtaken = later.filter(
        ({ id, queueMode, sender }) =>
          id < one.id && (one.queueMode !== "steer" || (queueMode === "steer" && sender.id === one.sender.id)),
      );
      expect(overtaken, `overtaken by message ${one.id}`).toEqual([]);
      expect(
        later.filter(({ turn, sender }) => turn === one.turn && sender.id !== one.sender.id),
        "a second sender",
      ).toEqual([]);
      if (one.turn !== one.id) seen.add("shared");
    }
    expect([...new Set(world.delivered)].filter((id) => world.replies.includes(id))).toEqual(world.replies);
  });
  fc.assert(property, { seed: 1, numRuns: 600 });
  expect([...seen].sort()).toEqual(["completed", "interrupted", "lost", "shared", "undelivered"]);
});
