// What goes into a store comes out of it.
import assert from "node:assert/strict";
import type { ListQuery, RecordQuery, StoredRecord } from "../../api/store.js";
import { type Checks, commit, done, LATER, tokensIn } from "./probe.js";

const AWKWARD = ["", "..", "A", "a", "__proto__", "\0", "é", "e\u0301", "\ud800", "\ud801", "'$1@\\", "x".repeat(5000)];
const BYTES = Buffer.from([9, 0, 255, 10, 92]).subarray(1);
const entry = (index: number, name = ""): StoredRecord => ({ kind: "entry", name, index, value: `${name}${index}` });

export const CONTENTS: Checks = {
  async "commands come in order, and a token takes effect once"(host) {
    const names = [..."3142"];
    const claim = await host.own("c", ...names);
    const again = await Promise.all([1, 2, 3].map(() => host.post("c", "5", { uniqueKey: undefined })));
    assert.deepEqual([...again, await host.post("c", "1", { body: "other" })], Array(4).fill("stored"));
    const [, second] = await claim.inbox(0);
    assert.deepEqual(await tokensIn(claim), [...names, "5"]);
    assert.deepEqual(second, { token: "1", position: second?.position, messageId: "1", body: { name: "1" } });
    assert.deepEqual(await tokensIn(claim, second?.position), ["4", "2", "5"]);
  },

  async "a unique key is held until it is freed or has expired"(host, store) {
    const post = (token: string, id: string) => host.post("c", id, { token });
    const rivals = await Promise.all([..."abcd"].map((token) => post(token, "raced")));
    assert.deepEqual(rivals.sort(), ["duplicate", "duplicate", "duplicate", "stored"]);
    const results = [done("held"), done("freed", { freesKey: true }), done("expired", { expiresAt: 1 })];
    await commit(await host.own("c", "held", "freed", "expired"), { results });
    assert.equal((await store.find("c", "freed"))?.result, "Re: freed");
    assert.equal(await store.find("c", "expired"), undefined);
    assert.deepEqual(
      { held: await post("x", "held"), freed: await post("y", "freed"), expired: await post("z", "expired") },
      { held: "duplicate", freed: "stored", expired: "stored" },
    );
    assert.equal((await store.find("c", "freed"))?.token, "y");
    assert.equal(await host.post("other", "held"), "stored");
  },

  async "limits count the commands that have a size and no result"(host) {
    const post = (name: string, size?: number) => host.post("c", name, { size }, { count: 2, size: 10 });
    assert.deepEqual(
      { large: await post("0", 11), first: await post("1", 6), over: await post("2", 5), fits: await post("2", 4) },
      { large: "full", first: "stored", over: "full", fits: "stored" },
    );
    assert.deepEqual({ third: await post("3", 0), unsized: await post("4") }, { third: "full", unsized: "stored" });
    await commit(await host.own("c"), { results: [done("1")] });
    assert.equal(await post("3", 6), "stored");
  },

  async "a result reaches those who wait, and takes the body along unless that is kept"(host, store) {
    for (const name of ["kept", "gone"]) await host.post("c", name, { data: BYTES });
    const [claim, early] = [await host.own("c", "open"), host.result("c", "gone")];
    assert.deepEqual(await store.data("c", "gone"), BYTES);
    await commit(claim, { results: [done("kept", { keepsBody: true, value: null }), done("gone")] });
    assert.deepEqual({ early: await early, late: await host.result("c", "kept") }, { early: "Re: gone", late: null });
    const left = async (name: string) => ({
      body: (await store.find("c", name))?.body,
      data: await store.data("c", name),
    });
    assert.deepEqual(await left("kept"), { body: { name: "kept" }, data: BYTES });
    assert.deepEqual(await left("gone"), { body: undefined, data: undefined });
    await assert.rejects(store.result("c", "open", AbortSignal.timeout(1)));
  },

  async "records are read and removed by range, and replaced by place"(host, store) {
    const claim = await host.own("c", "1");
    const piece = { kind: "rollout", name: "t/0", index: 2 ** 40, bytes: BYTES };
    const decision = { kind: "decision", name: "d", index: 0, value: { kind: "approval" } };
    await commit(claim, { records: [entry(10), entry(2), entry(0), entry(1, "a"), entry(1, "B"), piece, decision] });
    const values = async (query: Partial<RecordQuery> = {}) =>
      (await store.records("c", { kind: "entry", limit: 9, ...query })).map(({ value }) => value);
    assert.deepEqual(await values(), ["0", "2", "10", "B1", "a1"]);
    assert.deepEqual(await values({ name: "", descending: true, limit: 2, before: Infinity }), ["10", "2"]);
    assert.deepEqual(await values({ from: 1, before: 10 }), ["2", "B1", "a1"]);
    assert.deepEqual(await store.records("c", { kind: "rollout", limit: 9 }), [piece]);
    assert.deepEqual(await store.decision("d"), { conversationId: "c", value: decision.value });

    const remove = [{ kind: "entry", name: "", before: 10 }, { kind: "entry", name: "a" }, { kind: "decision" }];
    await commit(claim, { remove, records: ["first", "last"].map((value) => ({ ...entry(10), value })) });
    assert.deepEqual(await values(), ["last", "B1"]);
    for (const name of ["d", "\0"]) assert.equal(await store.decision(name), undefined);
  },

  async "any string is an id of its own, and any JSON a value"(host, store) {
    const value = { texts: AWKWARD, list: [1, null, { deep: true }], large: "x".repeat(100_000) };
    for (const id of AWKWARD) {
      await host.post(id, "1", { body: value });
      assert.equal(await host.post("ids", id, { token: `${AWKWARD.indexOf(id)}` }), "stored");
      const claim = await host.own(id);
      assert.deepEqual({ id: claim.conversationId, body: (await claim.inbox(0))[0]?.body }, { id, body: value });
      await commit(claim, { state: value, results: [done("1", { value })], records: [{ ...entry(0), value }] });
      assert.deepEqual((await store.conversation(id))?.stored, value);
      assert.deepEqual((await store.records(id, { kind: "entry", limit: 1 }))[0]?.value, value);
      assert.deepEqual((await store.find(id, "1"))?.result, value);
      assert.equal((await store.find("ids", id))?.messageId, id);
    }
    assert.deepEqual((await store.list({ limit: 99 })).map(({ id }) => id).sort(), [...AWKWARD, "ids"].sort());
  },

  async "lists and the load tell what waits and what runs"(host, store) {
    await commit(await host.own("idle", "1"), { results: [done("1")] });
    await commit(await host.own("running", "1", "2"), {}, { activity: "running", held: ["1"] });
    await commit(await host.own("asking", "1"), {}, { activity: "asking", held: ["1"] });
    await host.post("waiting", "1", { dueAt: 5 });
    await host.post("later", "1", { dueAt: LATER });
    await store.post("unlisted", { token: "1", body: "stop" }, { count: 1, size: 1 });
    const ids = async (query: Partial<ListQuery>) =>
      (await store.list({ limit: 9, ...query })).map(({ id }) => id).sort();
    assert.deepEqual(await ids({ state: "busy" }), ["asking", "later", "running", "waiting"]);
    assert.deepEqual(await ids({ state: "idle", activeBefore: LATER }), ["idle"]);
    assert.deepEqual(await ids({ state: "waiting" }), ["later", "waiting"]);
    for (const state of ["asking", "running"] as const) assert.deepEqual(await ids({ state }), [state]);
    assert.deepEqual(await ids({ activeBefore: 1 }), []);
    assert.equal(await store.conversation("unlisted"), undefined);
    const { state, waiting } = (await store.conversation("running")) ?? {};
    assert.deepEqual({ state, waiting }, { state: "running", waiting: 1 });
    assert.deepEqual(await store.load(), { running: 2, waiting: 2, oldestDueAt: 5 });

    const first = await store.list({ limit: 2 });
    const rest = await store.list({ after: first.at(-1)?.id, limit: 9 });
    assert.deepEqual([...first, ...rest].map(({ id }) => id).sort(), ["asking", "idle", "later", "running", "waiting"]);
  },

  async "an erasure leaves tokens, what still waits, and other conversations"(host, store) {
    for (const id of ["c", "other"]) await host.post(id, "1", { data: BYTES });
    const [claim, other] = [await host.own("c", "forget"), await host.own("other")];
    for (const one of [claim, other])
      await commit(one, { results: [done("1", { keepsBody: true })], records: [entry(0)] });
    await host.post("c", "next");
    await commit(claim, { state: undefined, results: [done("forget")], erase: { blank: "blank", note: ["thread"] } });
    for (const token of ["1", "forget"]) {
      assert.equal(await host.result("c", token), "blank");
      assert.equal(await store.find("c", token), undefined);
    }
    assert.equal(await store.data("c", "1"), undefined);
    assert.deepEqual(await store.records("c", { kind: "entry", limit: 1 }), []);
    assert.deepEqual(await store.records("other", { kind: "entry", limit: 1 }), [entry(0)]);
    await host.post("c", "1");
    await host.post("c", "1", { token: "again" });
    assert.deepEqual(await tokensIn(claim), ["next", "again"]);

    await commit(claim, { state: undefined, results: [done("next"), done("again")], erase: { blank: 0, note: 2 } });
    assert.equal(await store.conversation("c"), undefined);
    const [first, second] = await store.erasures(0, 9);
    assert.deepEqual({ first: first?.note, second: second?.note }, { first: ["thread"], second: 2 });
    assert.deepEqual(await store.erasures(Number(second?.at), 9), [second]);
  },

  async "an export is adopted whole, or not at all"(host, store) {
    await host.post("c", "1", { data: BYTES });
    const records = [...Array.from({ length: 120 }, (_, at) => entry(at)), { ...entry(0, "bytes"), bytes: BYTES }];
    const results = [done("1", { keepsBody: true, freesKey: true }), done("2")];
    await commit(
      await host.own("c", "2", "3", "4"),
      { state: [1], results, records },
      { activity: "running", held: ["3"] },
    );
    async function* cut(): AsyncGenerator<StoredRecord> {
      yield* records;
      throw new Error("Cut");
    }
    await assert.rejects(store.adopt("copy", { ...(await store.export("c")), records: cut() }), /Cut/);
    assert.deepEqual(await store.records("copy", { kind: "entry", limit: 1 }), []);
    const adopt = async (changes = {}) => store.adopt("copy", { ...(await store.export("c")), ...changes });
    assert.deepEqual(
      { first: await adopt({ state: [0] }), second: await adopt(), replacing: await adopt({ replaces: true }) },
      { first: true, second: false, replacing: true },
    );
    assert.deepEqual(await store.conversation("copy"), { ...(await store.conversation("c")), id: "copy" });
    assert.deepEqual(await store.records("copy", { kind: "entry", limit: 999 }), records);
    assert.deepEqual((await store.export("copy")).commands, (await store.export("c")).commands);

    await host.post("copy", "5");
    assert.equal(await adopt({ replaces: true }), false);
    assert.deepEqual(await tokensIn(await host.own("copy")), ["3", "4", "5"]);
  },
};
