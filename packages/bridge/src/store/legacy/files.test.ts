import { createHash } from "node:crypto";
import { once } from "node:events";
import { cpSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { fileStore } from "@codex-harness/bridge";
import { expect, onTestFinished, test } from "vitest";
import { commit, done, JOINED, joined, whole } from "../../../../../test/stores/support.js";
import { folder, node, ROOT } from "../../../../../test/support.js";

const MIGRATED = ["codex-harness.lock", "conversations", "store.db"];

function oldStore(fixture) {
  const root = folder();
  cpSync(join(ROOT, "test/stores", fixture, "conversations"), join(root, "conversations"), { recursive: true });
  const folderOf = (id) => createHash("sha256").update(JSON.stringify(id)).digest("hex");
  const fileOf = (id, name) => join(root, "conversations", folderOf(id), `${name}.json`);
  const read = (id, name) => JSON.parse(readFileSync(fileOf(id, name), "utf8"));
  return { root, store: fileStore(root), folderOf, fileOf, read };
}

const contentsOf = (root) =>
  readdirSync(root, { recursive: true }).map((name) =>
    name.endsWith(".json") ? readFileSync(join(root, name), "utf8") : name,
  );
const namesIn = (root) => readdirSync(root).filter((name) => !name.startsWith("store.db-"));
const idsIn = async (store) => (await store.list({ limit: 99 })).map(({ id }) => id).sort();

test("the first release's conversations are read without a change, and migrate whole", async () => {
  const { root, store, read } = oldStore("format-1");
  const expected = JSON.parse(readFileSync(join(ROOT, "test/stores/format-1/expected.json"), "utf8"));
  const [before, { thread }] = [contentsOf(root), read("automatic", "binding").value];
  async function check() {
    expect(await idsIn(store)).toEqual(Object.keys(expected).sort());
    for (const [id, { status, transcript }] of Object.entries(expected)) {
      const { state, values, ofKind } = await whole(store, id);
      expect(values("entry"), id).toEqual(transcript.entries);
      expect(status, id).toMatchObject(state.settings);
      expect({ id, threadId: state.thread?.id, branchOf: state.branch?.sourceId, damage: state.damage }).toEqual({
        id,
        threadId: status.threadId,
        branchOf: status.branchOf,
      });
      const isListed = ofKind("thread").some(({ name }) => name === status.threadId);
      expect(isListed, id).toBe(Boolean(status.threadId && !status.branchOf));
    }
    const { state } = await whole(store, "automatic");
    const told = { turn: thread.told.turn, attachment: thread.told.attachment };
    expect(state.thread).toEqual({ ...thread, told, noted: state.entries, workedInHostFolder: true });
  }
  await store.open();
  await check();
  expect(contentsOf(root)).toEqual(before);
  const host = await joined(store);
  await check();
  expect(await host.claim({ toRun: 9, toDeliver: 9 })).toEqual([]);
  await store.close();
});

test("archived outcomes, a turn that was only sent, and what waits behind it come along", async () => {
  const { store } = oldStore("work-1");
  await joined(store);
  const { state, commands } = await whole(store, "room");
  const [running, waiting] = commands.filter(({ result }) => !result);
  expect(await idsIn(store)).toEqual(["room"]);
  expect(commands.filter(({ messageId }) => messageId.startsWith("archived-"))).toHaveLength(33);
  expect(state.job.batches).toMatchObject([{ state: "sent", recorded: false, tokens: [running.token] }]);
  expect(waiting).toMatchObject({ messageId: "waiting", uniqueKey: "waiting", size: 4, dueAt: expect.any(Number) });
});

test("a cut turn keeps its call, its approval and what was not delivered, under their ids", async () => {
  const { store, read, fileOf } = oldStore("turn-1");
  const [record, page] = [read("room", "work"), read("room", "mirror-0")];
  const { running, decisions, outbox, settled } = record.value.work;
  // As after a kill between a commit and the write to the transcript.
  const { entries } = structuredClone(page.value);
  record.value.tail = { from: 4, entries: entries.slice(4).map(({ index, ...entry }) => entry) };
  page.value.entries.pop();
  writeFileSync(fileOf("room", "work"), JSON.stringify(record));
  writeFileSync(fileOf("room", "mirror-0"), JSON.stringify(page));

  const host = await joined(store);
  const { state, commands, values } = await whole(store, "room");
  expect(values("entry")).toEqual(entries);
  expect(commands).toMatchObject([
    { messageId: "one", result: { value: settled[0].outcome } },
    { messageId: "two", body: { input: [{ text: "Two" }], sender: { id: "U1" } } },
    { messageId: "three", body: { settings: { effort: "high" } } },
  ]);
  expect(state).toMatchObject({
    settings: { effort: "low" },
    seedFrom: 2,
    decisions,
    job: { phase: "running", from: 4, token: commands[1].token, turnId: running.turnId, calls: [0, 1] },
    outbox: { reply: { first: 0, next: 1 }, end: { first: 0, next: 1 } },
  });
  expect(values("call")).toMatchObject([{ ...running.calls[0], name: "weather" }]);
  expect([...values("reply"), ...values("end")]).toEqual(outbox.map(({ durable, failures, ...rest }) => rest));
  expect(values("thread")).toHaveLength(2);
  expect(await store.decision(decisions[0].id)).toMatchObject({ conversationId: "room" });
  expect(await store.conversation("room")).toMatchObject({ state: "asking", waiting: 1 });
  expect(await host.claimedIds({ toDeliver: 1 })).toEqual(["room"]);
});

test("a damaged conversation costs only itself, and its files stay until it is erased", async () => {
  const { root, store, fileOf, folderOf } = oldStore("format-1");
  const long = (await idsIn(store)).find((id) => folderOf(id).startsWith("550b"));
  writeFileSync(fileOf("automatic", "binding"), readFileSync(fileOf("automatic", "binding")).subarray(0, 90));
  for (const name of ["binding", "mirror-0"]) writeFileSync(fileOf("pending", name), "");
  rmSync(fileOf(long, "mirror-0"));
  const host = await joined(store);
  const damaged = [];
  for (const id of await idsIn(store)) if ((await store.conversation(id)).stored.damage) damaged.push(id);
  expect(damaged).toEqual(["automatic", `damaged:${folderOf("pending")}`, long].sort());
  expect(readdirSync(join(root, "damaged"))).toEqual(["automatic", "pending", long].map(folderOf).sort());
  for (const id of damaged)
    await commit(await host.own(id, "1"), { state: undefined, results: [done("1")], erase: { blank: 0, note: 0 } });
  expect(readdirSync(join(root, "damaged"))).toEqual([]);
});

test("it waits for the old host's end, and then shuts the old release out", async () => {
  const { root, store } = oldStore("turn-1");
  const before = contentsOf(join(root, "conversations"));
  const oldHost = createServer((socket) => socket.destroy()).listen(join(root, "owner-0123456789ab"));
  onTestFinished(() => void oldHost.close());
  await once(oldHost, "listening");
  const refusal = { code: "store_locked", message: expect.stringContaining("older release") };
  await expect(joined(store)).rejects.toMatchObject(refusal);
  expect(contentsOf(join(root, "conversations"))).toEqual(before);

  await new Promise((resolve) => oldHost.close(resolve));
  await (await joined(store)).leave();
  expect(namesIn(root)).toEqual(MIGRATED);
  // The old release begins with this.
  expect(() => mkdirSync(join(root, "conversations"), { recursive: true })).toThrow("EEXIST");

  rmSync(join(root, "conversations"));
  cpSync(join(ROOT, "test/stores/work-1"), root, { recursive: true });
  await expect(joined(store)).rejects.toMatchObject({ code: "store_conflict" });
});

test("a migration that fails leaves the old store as it was", async () => {
  const { root, store, fileOf } = oldStore("format-1");
  const loop = fileOf("branch", "work");
  symlinkSync("work.json", loop);
  await expect(joined(store)).rejects.toMatchObject({ code: "store_failed" });
  expect(statSync(join(root, "conversations")).isDirectory()).toBe(true);
  rmSync(loop);
  await joined(store);
  expect(await idsIn(store)).toHaveLength(7);
});

test("a kill at any step of a migration loses nothing", async () => {
  const summaryOf = async (store) => {
    const { commands, records } = await whole(store, "room");
    return { ids: commands.map(({ messageId }) => messageId), records };
  };
  const expected = await summaryOf(oldStore("turn-1").store);
  let step = 0;
  for (let isKilled = true; isKilled; step++) {
    const { root, store } = oldStore("turn-1");
    const { code, stderr } = await node(`
      import fs from "node:fs";
      import { syncBuiltinESMExports } from "node:module";
      let left = ${step};
      for (const [owner, name] of [[fs, "renameSync"], [fs, "writeFileSync"], [fs, "rmSync"], [fs.promises, "readdir"]]) {
        const real = owner[name];
        owner[name] = (...args) => (left-- === 0 && process.kill(process.pid, "SIGKILL"), real(...args));
      }
      syncBuiltinESMExports();
      ${JOINED(root)}`).done;
    expect([null, 0], stderr).toContain(code);
    isKilled = code === null;
    expect(await summaryOf(store), `Read after step ${step}`).toEqual(expected);
    const host = await joined(store);
    expect(await summaryOf(store), `Joined after step ${step}`).toEqual(expected);
    await host.leave();
    expect(namesIn(root)).toEqual(MIGRATED);
  }
  expect(step).toBeGreaterThan(8);
});
