// No accepted message is lost or run twice.
import { cpSync } from "node:fs";
import { join } from "node:path";
import { createBridge, fileStore, memoryStore } from "@codex-harness/bridge";
import { httpError, stall } from "@codex-harness/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { closing, fake, folder, gate, ROOT } from "../../../../test/support.js";
import { echo, linesOf, realBridge } from "../bridge.fixture.js";

const textsOf = (replies) => replies.map(({ text }) => text);
const promptsOf = ({ requests }) => requests.map(({ prompt }) => prompt);

/** A host's own store has four methods, and no more. */
function ownStore() {
  const { get, put, remove, ids } = memoryStore();
  return { get, put, remove, ids };
}

/** A bridge on the fake server, for tests of many messages or much time. */
async function quickBridge(options) {
  const codex = { codexPath: (await fake()).codexPath, codexHome: folder() };
  return closing(await createBridge({ codex, cwd: folder(), ...options }));
}

function skipAhead(ms) {
  const real = Date.now.bind(Date);
  const spy = vi.spyOn(Date, "now").mockImplementation(() => real() + ms);
  onTestFinished(() => spy.mockRestore());
}

describe.each([
  ["the file store", () => fileStore(folder())],
  ["a host's own store", ownStore],
])("on %s", (_, makeStore) => {
  test("an id runs once, and gives its first outcome, also after a restart", async () => {
    const made = await realBridge(echo, { store: makeStore() });
    const receipts = await Promise.all([
      made.chat.enqueue("One", { id: "a" }),
      made.chat.enqueue("Again", { id: "a" }),
    ]);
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

  test("a message behind a forget is acknowledged only once the forget cannot erase it", async () => {
    const [store, order] = [makeStore(), []];
    const remove = store.remove.bind(store);
    store.remove = (id) => remove(id).then(() => void order.push("erased"));
    const { chat, model } = await realBridge([stall(), echo], { store });
    await chat.enqueue("Old", { id: "a" });
    await model.request(0);
    const forgotten = chat.forget();
    order.push(await chat.enqueue("New", { id: "a" }));
    await forgotten;
    expect(order).toEqual(["erased", { id: "a", duplicate: false }]);
    expect((await chat.outcome("a")).text).toBe("Re: New");
  });

  test("a message is in the transcript while its turn runs, once, and with the time at which it was taken", async () => {
    let taken = 0;
    const onTraffic = ({ message: { method, params } }) => {
      if (method === "item/completed" && params.item.type === "userMessage") taken++;
    };
    const { chat, model } = await realBridge([stall()], { store: makeStore(), codex: { onTraffic } });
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

  test("close leaves durable messages for the next start, and says so", async () => {
    const made = await realBridge([stall()], { store: makeStore(), queueMode: "followup" });
    const [running, waiting, plain] = [
      made.chat.send("One", { id: "1" }),
      made.chat.send("Two", { id: "2" }),
      made.chat.send("Plain"),
    ];
    await made.chat.enqueue("Three", { id: "3" });
    await made.model.request(0);
    made.model.enqueue(echo, echo);
    const chat = await made.restart();
    expect(await running).toMatchObject({ status: "interrupted", error: { code: "aborted" } });
    expect(await waiting).toMatchObject({ queued: true, error: { code: "still_queued" } });
    expect({ waiting: (await waiting).undelivered, plain: (await plain).undelivered }).toEqual({
      waiting: undefined,
      plain: true,
    });
    await expect.poll(() => textsOf(made.delivered)).toEqual(["Re: Two", "Re: Three"]);
    expect((await chat.outcome("1")).status).toBe("interrupted");
  });

  test("a reply that fails is tried again under its id, in order, also by the next bridge", async () => {
    const [attempts, second] = [[], gate()];
    const failing = (_, reply) =>
      attempts.push(reply) === 2
        ? (second.open() ?? Promise.reject(new Error("Offline")))
        : Promise.reject(new Error("Offline"));
    const made = await realBridge(echo, { store: makeStore(), host: { deliver: failing } });
    expect((await made.chat.send("One", { id: "1" })).deliveryError.code).toBe("delivery_failed");
    expect((await made.chat.send("Two", { id: "2" })).deliveryError.code).toBe("delivery_failed");
    await second.promise;
    await made.restart({ host: {} });
    await expect.poll(() => textsOf(made.delivered)).toEqual(["Re: One", "Re: Two"]);
    expect(new Set(attempts.map(({ id }) => id))).toEqual(new Set([made.delivered[0].id]));
    expect(made.notices).toEqual([]);
  });
});

test("drain lets the running turn finish, delivers, and starts no other", async () => {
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

test("drain stops a turn at its deadline", async () => {
  const { chat, bridge, model } = await realBridge([stall()]);
  const outcome = chat.send("One", { id: "1" });
  await model.request(0);
  await bridge.drain({ timeoutMs: 20 });
  expect((await outcome).status).toBe("interrupted");
});

test("a reply that is refused for good blocks nothing, and neither does one that is a day old", async () => {
  const [delivered, notices] = [[], []];
  const errors = [
    Object.assign(new Error("Blocked"), { retryable: false }),
    new Error("Offline"),
    new Error("Offline"),
  ];
  const deliver = (_, reply) =>
    errors.length > 0 ? Promise.reject(errors.shift()) : delivered.push(reply.inReplyTo[0]);
  const chat = (
    await quickBridge({ host: { deliver, onNotice: (notice) => notices.push(notice.reply.inReplyTo[0]) } })
  ).conversation("a");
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

test("ids are remembered for 7 days, and then pruned at a later write", async () => {
  const [store, names] = [memoryStore(), new Set()];
  const put = (id, name, ...rest) => names.add(name) && store.put(id, name, ...rest);
  const chat = (await quickBridge({ store: { ...store, put } })).conversation("a");
  const kept = async () =>
    JSON.stringify(
      await Promise.all([...names].filter((name) => !name.startsWith("mirror")).map((name) => store.get("a", name))),
    );
  for (let at = 0; at < 40; at++) await chat.send("Hi", { id: `old-${at}` });
  expect((await store.get("a", "work")).value.work.settled.length).toBeLessThan(10);
  expect(await Promise.all([0, 39].map((at) => chat.enqueue("Hi", { id: `old-${at}` })))).toMatchObject([
    { duplicate: true },
    { duplicate: true },
  ]);
  skipAhead(8 * 86_400_000);
  await expect(chat.outcome("old-0")).rejects.toMatchObject({ code: "message_not_found" });
  await chat.send("Hi", { id: "new" });
  await expect.poll(kept).not.toContain("old-");
});

test("a conversation holds 1,000 durable messages, and a host with no places only stores them", async () => {
  const store = memoryStore();
  const bridge = await quickBridge({ store, maxConcurrentTurns: 0 });
  await Promise.all(Array.from({ length: 1000 }, () => bridge.conversation("a").enqueue("Hi")));
  await expect(bridge.conversation("a").enqueue("Hi")).rejects.toMatchObject({ code: "queue_full", retryable: true });
  expect(await linesOf(bridge.conversation("a"))).toEqual([]);
});

test("a message that cannot be stored is refused, and never runs", async () => {
  const store = memoryStore();
  let full = true;
  const put = (...args) => (full ? Promise.reject(new Error("Disk full")) : store.put(...args));
  const { chat, model } = await realBridge(echo, { store: { ...store, put } });
  await expect(chat.enqueue("One", { id: "1" })).rejects.toMatchObject({ code: "store_failed" });
  full = false;
  expect((await chat.send("Two", { id: "1" })).text).toBe("Re: Two");
  expect(promptsOf(model)).toEqual(["Two"]);
});

test("a write that landed though it seemed to fail is not made twice", async () => {
  const store = memoryStore();
  let count = 0;
  const put = async (id, name, ...rest) =>
    (await store.put(id, name, ...rest)) &&
    (name === "work" && count++ % 2 === 0 ? Promise.reject(new Error("Cut")) : true);
  const { chat, delivered } = await realBridge(echo, { store: { ...store, put } });
  await chat.send("One", { id: "1" });
  expect({ delivered: textsOf(delivered), lines: await linesOf(chat) }).toEqual({
    delivered: ["Re: One"],
    lines: ["user: One", "assistant: Re: One"],
  });
});

test("a start reads no conversation that is idle", async () => {
  const [store, read] = [memoryStore(), new Set()];
  const first = await quickBridge({ store });
  await first.conversation("a").send("Hi", { id: "1" });
  await first.close();
  await quickBridge({
    store: { ...store, get: (id, name) => read.add(id) && store.get(id, name), ids: () => expect.unreachable() },
  });
  expect([...read]).toEqual(["codex-harness:unfinished"]);
});

test("work in format 1 is taken up whole", async () => {
  const root = folder();
  cpSync(join(ROOT, "test/stores/work-1"), root, { recursive: true });
  // Its ids must not have expired.
  skipAhead(Date.parse("2026-12-26T12:00Z") - Date.now());
  const delivered = [];
  const bridge = await quickBridge({ store: fileStore(root), host: { deliver: (_, reply) => delivered.push(reply) } });
  const chat = bridge.conversation("room");
  const statuses = await Promise.all(
    ["archived-0", "unsent", "running", "waiting"].map(async (id) => (await chat.outcome(id)).status),
  );
  expect(statuses).toEqual(["completed", "completed", "lost", "completed"]);
  expect(delivered.map(({ inReplyTo }) => inReplyTo[0])).toEqual(["unsent", "waiting"]);
});

test("a backlog runs in order, whoever sent it", async () => {
  const made = await realBridge(echo, { maxConcurrentTurns: 0 });
  const backlog = [["a"], ["b"], ["a"], ["a", "high"], ["a"]];
  for (const [id, [sender, effort]] of backlog.entries())
    await made.chat.enqueue("Hi", { id: `${id}`, sender: { id: sender }, effort });
  await (await made.restart({ maxConcurrentTurns: 1 })).outcome("4");
  expect(made.delivered.flatMap(({ inReplyTo }) => inReplyTo)).toEqual(["0", "1", "2", "3", "4"]);
});
