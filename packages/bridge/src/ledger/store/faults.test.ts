import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { CodexError, createBridge, fileStore, memoryStore } from "@codex-harness/bridge";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { closing, folder, node, start } from "../../../../../test/support.js";

const filesIn = (root) =>
  readdirSync(root, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name));
const bridgeOn = async (store) => closing(await createBridge({ store, codex: { codexHome: folder() } }));
const failure = (promise) =>
  promise.then(
    () => "no failure",
    (error) => (error instanceof CodexError ? error.code : error),
  );
const withStore = (root, source) => `
  import process from "node:process";
  import { fileStore } from "@codex-harness/bridge";
  const store = fileStore(${JSON.stringify(root)});
  ${source}`;

describe("a write", () => {
  test("that does not fit fails, and the old record stays", async () => {
    const root = folder();
    const store = closing(fileStore(root));
    await store.put("c", "record", "old", 0);
    await store.close();
    const source = withStore(
      root,
      `console.log(await store.put("c", "record", "x".repeat(100_000), 1).catch((error) => error.code));`,
    );
    const limited = ["-c", 'ulimit -f 16; exec "$0" --input-type=module -e "$1"', process.execPath, source];
    const { stdout, stderr } = await start("sh", limited).done;
    expect(stdout, stderr).toBe("store_failed\n");
    expect(filesIn(root)).toHaveLength(1);
    expect(await store.get("c", "record")).toEqual({ value: "old", revision: 1 });
  });

  // A put this large is under way for many turns of the event loop, and its temporary file shows that it is.
  const signalled = (root, signal) => `
    import { readdirSync } from "node:fs";
    await store.put("c", "record", "old", 0);
    const files = () => readdirSync(${JSON.stringify(root)}, { recursive: true, withFileTypes: true }).filter((one) => one.isFile());
    const watch = () => (files().length > 1 ? process.kill(process.pid, "${signal}") : setImmediate(watch));
    watch();
    await store.put("c", "record", "x".repeat(5_000_000), 1);`;

  test("leaves a signal to the host's handler", async () => {
    const root = folder();
    const source = `const heard = new Promise((resolve) => process.once("SIGTERM", resolve));
      ${signalled(root, "SIGTERM")}
      console.log(await heard);`;
    expect(await node(withStore(root, source)).done).toMatchObject({ code: 0, stdout: "SIGTERM\n" });
  });

  test("that is killed leaves no file past the next start", async () => {
    const root = folder();
    await node(withStore(root, signalled(root, "SIGKILL"))).done;
    expect(filesIn(root)).toHaveLength(2);
    expect(await closing(fileStore(root)).ids()).toEqual(["c"]);
    expect(filesIn(root)).toHaveLength(1);
  });
});

describe("one damaged file", () => {
  const ID = 'the "bad" one';

  async function damagedStore(damage, { withTranscript = false } = {}) {
    const root = folder();
    const store = fileStore(root);
    const bridge = await bridgeOn(store);
    await bridge.conversation(ID).configure({ effort: "low" });
    const [file] = filesIn(root);
    if (withTranscript) await store.put(ID, "mirror-0", { format: 1, entries: [] }, 0);
    for (const id of ["a", "b"]) await bridge.conversation(id).configure({ effort: "low" });
    await bridge.close();
    damage(file);
    return { file, store, bridge: await bridgeOn(store) };
  }
  const empty = (file) => writeFileSync(file, "");
  const edit = (change) => (file) => writeFileSync(file, change(readFileSync(file, "utf8")));
  const intoFolder = (file) => rmSync(file) ?? mkdirSync(file);

  test.each([
    ["empty, beside a whole record", empty, { withTranscript: true }],
    ["a folder, beside a whole record", intoFolder, { withTranscript: true }],
    ["cut short", edit((text) => text.slice(0, -20))],
    ["from a newer release", edit((text) => text.replace('"format":1', '"format":2'))],
  ])("that is %s is listed under its id, named in the error, and can be forgotten", async (_, damage, options) => {
    const { bridge } = await damagedStore(damage, options);
    expect((await bridge.conversations()).sort()).toEqual(["a", "b", ID]);
    await expect(bridge.conversation(ID).status()).rejects.toMatchObject({
      code: "store_damaged",
      message: expect.stringContaining(JSON.stringify(ID)),
    });
    await bridge.conversation(ID).forget();
    expect((await bridge.conversations()).sort()).toEqual(["a", "b"]);
  });

  test.each([
    ["empty", empty],
    ["a folder", intoFolder],
    ["marked with another's id", edit((text) => text.replace(JSON.stringify(ID), '"a"'))],
  ])("that is %s and alone gets a stand-in id, which can only be forgotten", async (_, damage) => {
    const { bridge, store, file } = await damagedStore(damage);
    const ids = (await bridge.conversations()).sort();
    expect(ids).toEqual(["a", "b", expect.stringMatching(/^damaged:/)]);
    const chat = bridge.conversation(ids[2]);
    expect({
      status: await failure(chat.status()),
      put: await failure(store.put(chat.id, "other", 1, 0)),
      byRealId: await failure(bridge.conversation(ID).status()),
    }).toEqual({ status: "store_damaged", put: "store_damaged", byRealId: "store_damaged" });
    await chat.forget();
    expect((await bridge.conversations()).sort()).toEqual(["a", "b"]);
    expect(existsSync(dirname(file))).toBe(false);
  });

  test("is the only thing that a stand-in id reaches", async () => {
    const root = folder();
    const store = closing(fileStore(root));
    await store.put("c", "record", "whole", 0);
    const lookalike = `damaged:${readdirSync(join(root, "conversations"))[0]}`;
    expect(await store.put(lookalike, "record", "its own", 0)).toBe(true);
    await store.remove(lookalike);
    expect(await store.ids()).toEqual(["c"]);
  });
});

describe("a closed file store", () => {
  test("can be read, refuses changes, and leaves the folder to its next owner", async () => {
    const root = folder();
    const store = closing(fileStore(root));
    const early = store.put("c", "record", "early", 0);
    const closed = store.close();
    const late = [store.put("c", "record", "late", 1), store.remove("c")].map(failure);
    await closed;
    expect(await early).toBe(true);
    expect(await Promise.all(late)).toEqual(["store_failed", "store_failed"]);
    expect(await store.get("c", "record")).toEqual({ value: "early", revision: 1 });
    expect(await store.ids()).toEqual(["c"]);
    await expect(closing(fileStore(root)).open()).resolves.toBeUndefined();
  });

  test("opens again when told to, even while it is closing", async () => {
    const root = folder();
    const store = closing(fileStore(root));
    await Promise.all([store.open(), store.close(), store.open()]);
    expect(await store.put("c", "record", 1, 0)).toBe(true);
    expect(await failure(fileStore(root).open())).toBe("store_locked");
  });

  test("goes on serving a second bridge that had opened it", async () => {
    const store = fileStore(folder());
    const [first, second] = [await bridgeOn(store), await bridgeOn(store)];
    await first.close();
    await second.conversation("c").configure({ effort: "low" });
    await second.close();
    expect(await failure(store.remove("c"))).toBe("store_failed");
  });

  test("is free though its lock file could not be removed", async () => {
    const [root, moved] = [join(folder(), "store"), join(folder(), "store")];
    const store = fileStore(root);
    await store.open();
    // Unlike a change of mode, this stops the superuser too.
    renameSync(root, moved);
    writeFileSync(root, "");
    await expect(store.close()).resolves.toBeUndefined();
    await expect(closing(fileStore(moved)).open()).resolves.toBeUndefined();
  });
});

test("each failure of a file store has a code", async () => {
  const store = fileStore(join(folder({ file: "" }), "file"));
  const calls = [store.open(), store.ids(), store.get("c", "r"), store.put("c", "r", 1, 0), store.remove("c")];
  expect(await Promise.all(calls.map(failure))).toEqual(calls.map(() => "store_failed"));
  const good = closing(fileStore(folder()));
  const slips = [good.put("c", "r", 1n, 0), good.put(7, "r", 1, 0), good.get("c", "../r"), (async () => fileStore())()];
  expect(await Promise.all(slips.map(failure))).toEqual(slips.map(() => "invalid_option"));
});

test.each([
  ["open", () => {}],
  ["ids", (bridge) => bridge.conversations()],
  ["get", (bridge) => bridge.conversation("c").status()],
  ["put", (bridge) => bridge.conversation("c").configure({ effort: "low" })],
  ["remove", (bridge) => bridge.conversation("c").forget()],
])("a store whose %s hangs fails after 30 s", async (method, use) => {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  onTestFinished(() => vi.useRealTimers());
  const hang = () => {
    setImmediate(() => vi.advanceTimersByTime(30_000));
    return new Promise(() => {});
  };
  await expect(bridgeOn({ ...memoryStore(), [method]: hang }).then(use)).rejects.toMatchObject({
    code: "store_failed",
    message: expect.stringContaining("30000 ms"),
  });
});
