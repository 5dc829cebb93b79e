import { cpSync, readdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { copyStore, fileStore, memoryStore } from "@codex-harness/bridge";
import { expect, test } from "vitest";
import { joined, whole } from "../../../../test/stores/support.js";
import { folder, ROOT } from "../../../../test/support.js";
import { digestOf } from "./pieces.js";

const DAY = "sessions/2026/12/26";

/** Its folder is both an old file store and the Codex home of two of its threads. */
function fixture(name = "format-1") {
  const codexHome = folder();
  cpSync(join(ROOT, "test/stores", name), codexHome, { recursive: true });
  return { codexHome, source: fileStore(codexHome) };
}

/** A host's own store, with the records of a fixture. */
function fourMethods(root) {
  const files = readdirSync(root, { recursive: true }).filter((name) => /^conversations.*\.json$/.test(name));
  const records = files.map((file) => ({ file, ...JSON.parse(readFileSync(join(root, file), "utf8")) }));
  return {
    ids: async () => [...new Set(records.map(({ conversationId }) => conversationId))],
    get: async (id, name) => records.find((one) => one.conversationId === id && one.file.endsWith(`${name}.json`)),
  };
}

test("a host's own store is copied, on through a second copy, and a second run skips it", async () => {
  const { codexHome } = fixture("work-1");
  const [source, first, second] = [fourMethods(codexHome), fileStore(folder()), memoryStore()];
  expect(await copyStore(source, first, { codexHome })).toEqual({ copied: 1, skipped: 0, threadsNotFound: 1 });
  expect(await copyStore(source, first, { codexHome })).toEqual({ copied: 0, skipped: 1, threadsNotFound: 1 });
  await copyStore(first, second, { codexHome });
  const [{ state, commands, records }, copy] = [await whole(first, "room"), await whole(second, "room")];
  expect(copy).toMatchObject({ state, commands, records });
  expect(await second.conversation("room")).toMatchObject({ state: "running", waiting: 1 });
});

test("a thread comes in pieces, also on a second run after a look in the wrong home", async () => {
  const [{ codexHome, source }, target] = [fixture(), memoryStore()];
  const path = join(DAY, readdirSync(join(codexHome, DAY))[0]);
  writeFileSync(join(codexHome, path), `${JSON.stringify("x".repeat(2.5e6))}\n`, { flag: "a" });
  const before = readdirSync(codexHome, { recursive: true });
  expect(await copyStore(source, target, { codexHome: folder() })).toEqual({ copied: 7, skipped: 0 });
  expect(await copyStore(source, target, { codexHome })).toEqual({ copied: 0, skipped: 7 });
  const { state, ofKind } = await whole(target, "automatic");
  const bytes = readFileSync(join(codexHome, path));
  expect(state.thread.rollout).toEqual([{ path, size: bytes.length, tail: digestOf(bytes.subarray(-4096)) }]);
  expect(ofKind("rollout")).toMatchObject([0, 1, 2].map((at) => ({ name: `${state.thread.id}/0`, index: at << 20 })));
  expect(Buffer.concat(ofKind("rollout").map((piece) => piece.bytes)).equals(bytes)).toBe(true);
  expect(readdirSync(codexHome, { recursive: true })).toEqual(before);
});

test("it says why it stops: a conversation of the target's own, a damaged one, or a compressed thread", async () => {
  const [{ codexHome, source }, target] = [fixture(), memoryStore()];
  await (await joined(target)).post("automatic", "1");
  await expect(copyStore(source, target, { codexHome })).rejects.toMatchObject({ code: "store_conflict" });
  await expect(copyStore(source, fourMethods(codexHome))).rejects.toMatchObject({ code: "invalid_option" });

  const rollout = join(codexHome, DAY, readdirSync(join(codexHome, DAY))[0]);
  renameSync(rollout, `${rollout}.zst`);
  await expect(copyStore(source, memoryStore(), { codexHome })).rejects.toThrow("Codex has compressed");

  const parent = join(codexHome, "conversations");
  writeFileSync(join(parent, readdirSync(parent)[0], "binding.json"), "{");
  await expect(copyStore(source, memoryStore(), { codexHome })).rejects.toMatchObject({ code: "store_damaged" });
});
