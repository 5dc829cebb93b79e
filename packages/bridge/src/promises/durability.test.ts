// No accepted message is lost or run twice.
import { cpSync } from "node:fs";
import { join } from "node:path";
import { CodexError, fileStore, memoryStore } from "@codex-harness/bridge";
import { httpError, stall } from "@codex-harness/testing";
import { expect, onTestFinished, test, vi } from "vitest";
import { folder, gate, ROOT } from "../../../../test/support.js";
import {
  caughtUp,
  echo,
  fakeBridge,
  linesOf,
  newStore,
  promptsOf,
  realBridge,
  textsOf,
  withCommits,
} from "../bridge.fixture.js";

/** Moves this process's clock, which a database server does not share. So a test that calls it names its store. */
function skipAhead(ms) {
  const [real, clock] = [Date.now.bind(Date), { ms }];
  const spy = vi.spyOn(Date, "now").mockImplementation(() => real() + clock.ms);
  onTestFinished(() => spy.mockRestore());
  return clock;
}

test("an id runs once, and gives its first outcome, also after a restart", async () => {
  const made = await realBridge(echo);
  const receipts = await Promise.all([made.chat.enqueue("One", { id: "a" }), made.chat.enqueue("Again", { id: "a" })]);
  expect(receipts).toEqual([
    { id: "a", duplicate: false },
    { id: "a", duplicate: true },
  ]);
  const { turnId } = await made.chat.outcome("a");
  const chat = await made.restart();
  expect(await chat.send("Third", { id: "a" })).toMatchObject({ status: "completed", text: "Re: One", turnId });
  expect(promptsOf(made.model)).toEqual(["One"]);
  expect(made.delivered).toEqual([{ id: expect.any(String), inReplyTo: ["a"], text: "Re: One", media: [] }]);
  expect(await made.bridge.conversations()).toEqual(["room"]);

  await expect(chat.outcome("b")).rejects.toMatchObject({ code: "message_not_found" });
  await chat.forget();
  await expect(chat.outcome("a")).rejects.toMatchObject({ code: "message_not_found" });
});

test("a message behind a forget is not erased by it", async () => {
  const { chat, model } = await realBridge([stall(), echo]);
  await chat.enqueue("Old", { id: "a" });
  await model.request(0);
  await Promise.all([chat.forget(), chat.enqueue("New", { id: "b" })]);
  expect((await chat.outcome("b")).text).toBe("Re: New");
  expect(await linesOf(chat)).toEqual(["user: New", "assistant: Re: New"]);
});

test("a message is in the transcript while its turn runs, once, and with the time at which it was taken", async () => {
  let taken = 0;
  const onTraffic = ({ message: { method, params } }) => {
    if (method === "item/completed" && params.item.type === "userMessage") taken++;
  };
  const { chat, model } = await realBridge([stall()], { store: memoryStore(), codex: { onTraffic } });
  await chat.enqueue("One", { id: "1" });
  await model.request(0);
  await expect.poll(() => linesOf(chat)).toEqual(["user: One"]);
  await chat.stop();

  const held = gate();
  model.enqueue((request) => held.promise.then(() => echo(request)));
  await chat.enqueue("Two", { id: "2" });
  await expect.poll(() => taken).toBe(2);
  skipAhead(60_000);
  held.open();
  await chat.outcome("2");
  const { entries } = await chat.transcript();
  expect(textsOf(entries)).toEqual(["One", "Two", "Re: Two"]);
  expect(entries[2].at - entries[1].at).toBeGreaterThan(59_000);
});

test.each([
  { retry: true, first: { queued: true }, texts: ["Re: One", "Re: Two", "Re: Plain"] },
  { retry: false, first: { status: "interrupted", error: { code: "aborted" } }, texts: ["Re: Two", "Re: Plain"] },
])(
  "close leaves messages for the next start, also one with no id, under retry: $retry",
  async ({ retry, first, texts }) => {
    const made = await realBridge([stall(), echo, echo, echo], { queueMode: "followup", retry });
    const [running, ...waiting] = [
      made.chat.send("One", { id: "1" }),
      made.chat.send("Two", { id: "2" }),
      made.chat.send("Plain"),
    ];
    await Promise.all([made.model.request(0), caughtUp(made.chat)]);
    await made.restart();
    expect(await running).toMatchObject(first);
    expect(await Promise.all(waiting)).toMatchObject(Array(2).fill({ queued: true, error: { code: "still_queued" } }));
    await expect.poll(() => textsOf(made.delivered)).toEqual(texts);
  },
);

test("a reply that fails is tried again under its id, in order, also by the next bridge", async () => {
  const [attempts, second] = [[], gate()];
  const failing = (_, reply) =>
    attempts.push(reply) === 2
      ? (second.open() ?? Promise.reject(new Error("Offline")))
      : Promise.reject(new Error("Offline"));
  const made = await realBridge(echo, { host: { deliver: failing } });
  expect((await made.chat.send("One", { id: "1" })).deliveryError.code).toBe("delivery_failed");
  expect((await made.chat.send("Two", { id: "2" })).deliveryError.code).toBe("delivery_failed");
  await second.promise;
  await made.restart({ host: {} });
  await expect.poll(() => textsOf(made.delivered)).toEqual(["Re: One", "Re: Two"]);
  expect(new Set(attempts.map(({ id }) => id))).toEqual(new Set([made.delivered[0].id]));
  expect(made.notices).toEqual([]);
});

test("drain lets the running turn finish, delivers, and leaves a message with no id for the next start", async () => {
  const held = gate();
  const made = await realBridge([[stall(held.promise), "First"], echo]);
  await made.chat.enqueue("One");
  await made.model.request(0);
  const drained = made.bridge.drain();
  const { id } = await made.chat.enqueue("Two");
  held.open();
  await drained;
  expect({ delivered: textsOf(made.delivered), asked: promptsOf(made.model) }).toEqual({
    delivered: ["First"],
    asked: ["One"],
  });
  expect((await (await made.restart()).outcome(id)).text).toBe("Re: Two");
});

test("a heartbeat that a close cuts is over, and does not run at the next start", async () => {
  const made = await realBridge([stall(), echo]);
  const beat = made.chat.heartbeat();
  await made.model.request(0);
  const chat = await made.restart();
  expect(await beat).toMatchObject({ status: "interrupted", error: { code: "aborted" } });
  expect((await chat.send("Hi")).text).toBe("Re: Hi");
});

test("a reply that is refused for good blocks nothing, and neither does one that is a day old", async () => {
  const [delivered, notices] = [[], []];
  const errors = { refused: Object.assign(new Error("Blocked"), { retryable: false }), old: new Error("Offline") };
  const deliver = (_, { inReplyTo: [id] }) => (errors[id] ? Promise.reject(errors[id]) : delivered.push(id));
  const host = { deliver, onNotice: (notice) => notices.push(notice.reply.inReplyTo[0]) };
  const { chat } = await fakeBridge({}, { store: memoryStore(), host });
  await chat.send("Hi", { id: "refused" });
  await chat.send("Hi", { id: "old" });
  expect(notices).toEqual(["refused"]);
  skipAhead(86_400_001);
  await chat.send("Hi", { id: "new" });
  await expect.poll(() => ({ delivered, notices })).toEqual({ delivered: ["new"], notices: ["refused", "old"] });
});

test("onOutcome hears every end, failures too, and again if it throws", async () => {
  const ends = [];
  const onOutcome = (_, { status, messageIds }) =>
    ends.push(`${status} ${messageIds}`) === 3 && Promise.reject(new Error("Offline"));
  let broken = false;
  const { chat } = await realBridge(["Hi", "Quiet", httpError(400)], {
    host: { onOutcome },
    profile: () => (broken ? Promise.reject(new Error("No")) : {}),
  });
  await chat.send("One", { id: "1" });
  await chat.heartbeat();
  await chat.send("Two", { id: "2" });
  broken = true;
  await chat.send("Three", { id: "3" });
  await expect.poll(() => ends).toEqual(["completed 1", "completed ", "failed 2", "failed 2", "failed 3"]);
});

test("an id is remembered for 7 days", async () => {
  const { chat } = await fakeBridge({}, { store: memoryStore() });
  await chat.send("Hi", { id: "old" });
  const clock = skipAhead(6 * 86_400_000);
  expect(await chat.enqueue("Hi", { id: "old" })).toMatchObject({ duplicate: true });
  clock.ms = 8 * 86_400_000;
  await expect(chat.outcome("old")).rejects.toMatchObject({ code: "message_not_found" });
  expect(await chat.enqueue("Hi", { id: "old" })).toMatchObject({ duplicate: false });
});

test("a conversation holds 1,000 messages, and a host with no places only stores them", async () => {
  const { chat, server } = await fakeBridge({}, { maxConcurrentTurns: 0 });
  await Promise.all(Array.from({ length: 1000 }, () => chat.enqueue("Hi")));
  await expect(chat.enqueue("Hi")).rejects.toMatchObject({ code: "queue_full", retryable: true });
  expect({ waiting: (await chat.status()).waiting, servers: server.peers }).toEqual({ waiting: 1000, servers: [] });
});

test("a message that cannot be stored is refused, and never runs", async () => {
  const [store, failures] = [newStore(), [new CodexError("store_failed", "Disk full")]];
  const post = (...args) => (failures.length > 0 ? Promise.reject(failures.pop()) : store.post(...args));
  const { chat, model } = await realBridge(echo, { store: { ...store, post } });
  await expect(chat.enqueue("One", { id: "1" })).rejects.toMatchObject({ code: "store_failed" });
  expect((await chat.send("Two", { id: "1" })).text).toBe("Re: Two");
  expect(promptsOf(model)).toEqual(["Two"]);
});

test("a commit that landed though it seemed to fail is not made twice", async () => {
  const store = withCommits(newStore(), async ({ records }, commit) => {
    await commit();
    if (records.some(({ kind }) => kind === "reply")) throw new Error("Cut");
  });
  const { chat, delivered, model } = await realBridge(echo, { store });
  await chat.send("One");
  await expect.poll(() => textsOf(delivered)).toEqual(["Re: One"]);
  expect({ asked: promptsOf(model), lines: await linesOf(chat) }).toEqual({
    asked: ["One"],
    lines: ["user: One", "assistant: Re: One"],
  });
});

test("a start takes up no conversation that is idle", async () => {
  const [made, named] = [await fakeBridge({}), []];
  await made.chat.send("Hi");
  const store = withCommits(made.store, ({ state }, commit) => named.push(state?.thread?.id) && commit());
  const { threadId } = await made.chat.status();
  await made.restart({ store });
  await made.bridge.conversation("other").send("Hi");
  expect(named).not.toContain(threadId);
});

test("work in format 1 is taken up whole, and the host hears once that its folder has moved", async () => {
  const root = folder();
  cpSync(join(ROOT, "test/stores/work-1"), root, { recursive: true });
  // Its ids must not have expired.
  skipAhead(Date.parse("2026-12-26T12:00Z") - Date.now());
  const made = await realBridge(echo, { store: fileStore(root), cwd: undefined });
  for (const id of ["archived-0", "unsent", "running", "waiting"])
    expect(await made.chat.outcome(id), id).toMatchObject({ status: "completed" });
  expect(made.delivered.flatMap(({ inReplyTo }) => inReplyTo)).toEqual(["unsent", "running", "waiting"]);
  await (await made.restart()).send("Later");
  expect(made.notices.filter(({ type }) => type === "workspaceMoved")).toMatchObject([
    { cwd: expect.stringContaining(made.codexHome), message: expect.stringContaining("Give cwd") },
  ]);
});

test("a backlog runs in order, whoever sent it", async () => {
  const made = await realBridge(echo, { maxConcurrentTurns: 0 });
  const backlog = [["a"], ["b"], ["a"], ["a", "high"], ["a"]];
  for (const [id, [sender, effort]] of backlog.entries())
    await made.chat.enqueue("Hi", { id: `${id}`, sender: { id: sender }, effort });
  await (await made.restart({ maxConcurrentTurns: 1 })).outcome("4");
  expect(made.delivered.flatMap(({ inReplyTo }) => inReplyTo)).toEqual(["0", "1", "2", "3", "4"]);
});
