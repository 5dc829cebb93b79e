// Plays random lives of one conversation against `next`: commands that come late and twice, turns that end in every way,
// and a crash at any commit.
import { CodexError } from "@codex-harness/protocol";
import fc from "fast-check";
import { expect, test } from "vitest";
import { completedWith, notBegun, undelivered } from "../api/outcome.js";
import { summaryOf, upNext } from "./line.js";
import { next } from "./next.js";
import { NEW_STATE } from "./state.js";

const BODIES = {
  message: (n) => ({ type: "message", id: `m${n}`, input: [{ type: "text", text: `m${n}` }] }),
  followup: (n) => ({ ...BODIES.message(n), queueMode: "followup" }),
  other: (n) => ({ ...BODIES.message(n), sender: { id: "other" } }),
  later: (n, now) => ({ ...BODIES.message(n), at: now + 5000 }),
  note: (n) => ({ type: "note", id: `n${n}`, text: `n${n}` }),
  configure: (n) => ({ type: "configure", changes: { effort: String(n) } }),
  cancel: (n) => ({ type: "cancel", target: { messageId: `m${n - 1}` } }),
  stop: () => ({ type: "stop" }),
  reseed: () => ({ type: "reseed" }),
};
const failure = (retryable) => new CodexError("turn_failed", "It failed.", { retryable });
const ENDINGS = {
  passing: { status: "failed", error: failure(true) },
  final: { status: "failed", error: new CodexError("turn_failed", "No key.", { details: { httpStatus: 401 } }) },
  serverDied: { status: "lost", error: new CodexError("process_exited", "Codex died.") },
};
const MOVES = [...Object.keys(BODIES), ...Object.keys(ENDINGS), "again", "read", "commit", "crash", "steer", "wait"];

class World {
  now = 1;
  commands = [];
  /** What is committed. The history is the thread's rollout, which each commit takes along. */
  store = { state: NEW_STATE, results: new Map(), records: new Map(), history: [] };
  delivered = [];

  constructor() {
    this.crash();
  }

  post(body, token = `t${this.commands.length}`) {
    if (!this.commands.some((one) => one.token === token))
      this.commands.push({ ...body, token, position: this.commands.length + 1 });
  }

  apply(event) {
    const before = JSON.stringify(this.work);
    const change = next(this.work, event, {
      now: this.now,
      jitter: 0.5,
      retryForMs: 3_600_000,
      tellsEnds: true,
      replaceThreads: true,
    });
    expect(JSON.stringify(this.work), "next changed its argument").toBe(before);
    this.work = { state: change.state, inbox: change.inbox };
    this.staged.push(change);
    return change.effects;
  }

  commit() {
    const { store } = this;
    for (const { results, records } of this.staged.splice(0)) {
      for (const { token, value } of results) {
        expect(store.results.has(token), `${token} got a second result`).toBe(false);
        store.results.set(token, value);
      }
      for (const { kind, index, value } of records) store.records.set(`${kind} ${index}`, value);
    }
    store.state = JSON.parse(JSON.stringify(this.work.state));
    store.history = [...this.history];
    const isUnfinished = this.work.inbox.some(({ type }) => type !== "note");
    if (isUnfinished) expect(summaryOf(this.work, this.seen, this.now).runAt, "nobody would claim it").toBeDefined();
  }

  crash() {
    Object.assign(this, { work: { state: this.store.state, inbox: [] }, staged: [], seen: 0, turn: undefined });
    this.history = [...this.store.history];
    this.read("recovered");
  }

  read(type = "caughtUp") {
    for (const command of this.commands.filter(
      ({ token, position }) => position > this.seen && !this.store.results.has(token),
    )) {
      this.seen = command.position;
      this.apply({ type: "read", command });
    }
    this.apply({ type });
  }

  /** The owner's next step, with a commit before each effect. */
  act() {
    const { job, outbox } = this.work.state;
    if (this.turn)
      return this.turn.unsent.length > 0 && !job.stopping
        ? this.take()
        : this.end(
            job.stopping
              ? { status: "interrupted", error: new CodexError("aborted", "Stopped.") }
              : { status: "completed" },
          );
    for (const kind of ["reply", "end"].filter((one) => outbox[one].first < outbox[one].next)) {
      this.commit();
      this.delivered.push(this.store.records.get(`${kind} ${outbox[kind].first}`));
      return this.apply({ type: "handed", kind });
    }
    const due = upNext(this.work, this.now);
    if (!due || due.at > this.now) return undefined;
    if (due.action === "finish") return this.apply({ type: "settled" });
    this.apply({ type: "began", id: "" });
    if (due.action === "task") return this.apply({ type: "taskEnded", outcome: completedWith() });
    this.apply({ type: "gathered", id: `turn-${due.command.token}`, queueMode: "steer" });
    if (this.work.state.job.threadId)
      this.apply({ type: "checked", arrived: this.history.map(({ clientId }) => clientId) });
    this.apply({ type: "sending", threadId: "thread" });
    this.commit();
    this.turn = { unsent: this.work.state.job.batches.filter(({ state }) => state === "sent") };
    return this.apply({ type: "started", turnId: "turn" });
  }

  steer() {
    if (!this.turn) return;
    const [effect] = this.apply({ type: "quiet", clientId: `steer-${this.now++}`, queueMode: "steer" });
    this.commit();
    if (effect) this.turn.unsent.push(effect.batch);
  }

  take() {
    const batch = this.turn.unsent.shift();
    this.history.push(batch);
    return this.apply({ type: "taken", clientId: batch.clientId });
  }

  end(ending) {
    if (!this.turn) return undefined;
    this.turn = undefined;
    const inReplyTo = this.work.state.job.batches.flatMap(({ tokens }) => tokens);
    if (ending.status === "completed") this.apply({ type: "replied", reply: { id: `reply-${this.now++}`, inReplyTo } });
    return this.apply({ type: "attemptEnded", outcome: { ...notBegun(), turnId: "turn", ...ending } });
  }

  move(name) {
    if (name in BODIES) this.post(BODIES[name](this.commands.length, this.now));
    else if (name in ENDINGS) this.end(ENDINGS[name]);
    else if (name === "again") this.commands.slice(0, 2).map((old) => this.post(old, old.token));
    else if (name === "wait") this.now += 3000;
    else this[name]();
  }

  runOut() {
    this.read();
    do this.now += 100_000;
    while (this.act());
    this.commit();
  }
}

const moves = fc.array(
  fc.oneof({ weight: 2, arbitrary: fc.constant("act") }, { weight: 3, arbitrary: fc.constantFrom(...MOVES) }),
  { maxLength: 60, size: "max" },
);

test("whatever comes and whenever the host dies, each command has one result, and each message one place in the history", {
  timeout: 180_000,
}, () => {
  const property = fc.property(moves, (names) => {
    const world = new World();
    for (const name of names) world.move(name);
    world.runOut();
    const { results, records, history, state } = world.store;
    const inHistory = history.flatMap(({ tokens }) => tokens);
    const recorded = [...records.values()].flatMap(({ messageId }) => messageId ?? []);
    const replies = new Map(world.delivered.filter(({ type }) => type === "reply").map(({ id, reply }) => [id, reply]));
    const answered = [...replies.values()].flatMap(({ inReplyTo }) => inReplyTo);

    expect({ job: state.job, unanswered: world.commands.filter(({ token }) => !results.has(token)) }).toEqual({
      job: undefined,
      unanswered: [],
    });
    expect(inHistory, "a message is in the history twice").toEqual([...new Set(inHistory)]);
    expect(recorded, "a message is in the transcript twice").toEqual([...new Set(recorded)]);
    expect(answered, "a message has two replies").toEqual([...new Set(answered)]);
    expect(state.settings.effort).toBe(world.commands.findLast(({ type }) => type === "configure")?.changes.effort);
    const mayFail =
      names.some((name) => ["stop", "cancel", "final"].includes(name)) ||
      names.filter((name) => /crash|Died/.test(name)).length >= 5;
    for (const { token, id } of world.commands.filter(({ type }) => type === "message")) {
      const { status, undelivered: isUndelivered } = results.get(token);
      const facts = {
        inHistory: inHistory.includes(token),
        recorded: recorded.includes(id),
        answered: answered.includes(token),
      };
      if (!mayFail) expect(status).toBe("completed");
      if (status === "completed") expect(facts).toEqual({ inHistory: true, recorded: true, answered: true });
      if (isUndelivered) expect(facts).toEqual({ inHistory: false, recorded: false, answered: false });
    }
    const inOrder = world.commands
      .filter(({ type, at, sender, queueMode }) => type === "message" && !at && !sender && !queueMode)
      .map(({ token }) => token);
    expect(inHistory.filter((token) => inOrder.includes(token))).toEqual(
      inOrder.filter((token) => inHistory.includes(token)),
    );
  });
  fc.assert(property, { seed: Number(process.env.SEED ?? 1), numRuns: Number(process.env.RUNS ?? 1000) });
});

test("the state is as small with a thousand messages waiting as with one", () => {
  const sizeWith = (count) => {
    const world = new World();
    for (let n = 0; n < count; n++)
      world.work.inbox.push({ ...BODIES.followup(n), token: `t${n}`, position: 1000 + n });
    world.act();
    return JSON.stringify(world.store.state).length;
  };
  expect(sizeWith(1000)).toBe(sizeWith(1));
});

test("a stop does not call a message undelivered that was sent before a cut", () => {
  const world = new World();
  for (const name of ["message", "read", "act"]) world.move(name);
  world.crash();
  world.apply({ type: "began", id: "" });
  for (const name of ["stop", "read"]) world.move(name);
  world.apply({ type: "attemptEnded", outcome: undelivered() });
  world.runOut();
  const { status, undelivered: isUndelivered } = world.store.results.get("t0");
  expect({ status, isUndelivered }).toEqual({ status: "interrupted", isUndelivered: undefined });
});
