import { once } from "node:events";
import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileStore, memoryStore } from "@codex-harness/bridge";
import { storeConformance } from "@codex-harness/bridge/conformance";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { commit, done, JOINED, joined, tokensIn } from "../../../../../test/stores/support.js";
import { folder, node, start } from "../../../../../test/support.js";
import { connect } from "./driver.js";

const filesWith = (root, text) => readdirSync(root).filter((name) => readFileSync(join(root, name)).includes(text));

describe.each([
  ["memoryStore", () => memoryStore()],
  ["fileStore", () => fileStore(folder())],
])("%s", (_, make) => {
  test.each(storeConformance(make))("$name", ({ run }) => expect(run()).resolves.toBeUndefined());

  test("can be read but not changed without a host, and joined again", async () => {
    const store = make();
    const first = await joined(store);
    const { id } = await store.open();
    await first.post("c", "1");
    await first.leave();
    await store.close();
    expect(await store.find("c", "1")).toMatchObject({ token: "1" });
    await expect(first.post("c", "2")).rejects.toMatchObject({ code: "store_locked" });
    expect(await tokensIn(await (await joined(store)).own("c", "3"))).toEqual(["1", "3"]);
    expect(await store.open()).toEqual({ id });
    await store.close();
  });
});

test("the conformance suite catches a store that lets a token in twice", async () => {
  let count = 0;
  const broken = (store = memoryStore()) => ({
    ...store,
    post: (id, command, limits) => store.post(id, { ...command, token: `${count++}` }, limits),
  });
  const { run } = storeConformance(broken).find(({ name }) => name.includes("takes effect once"));
  await expect(run()).rejects.toThrow("Expected values");
});

test("expired commands go, and with them the row of a conversation that was erased", async () => {
  vi.useFakeTimers({ toFake: ["setInterval", "Date"] });
  onTestFinished(() => vi.useRealTimers());
  const root = folder();
  const host = await joined(fileStore(root));
  const [gone, kept] = [await host.own("Erased id", "1"), await host.own("Kept id", "2", "3")];
  await commit(gone, { state: undefined, results: [done("1")], erase: { blank: null, note: null } });
  await commit(kept, { results: [done("2", { expiresAt: Date.now() + 1 }), done("3")] });
  await Promise.all([gone.release(), kept.release()]);
  await vi.advanceTimersByTimeAsync(6 * 60_000);
  const found = ["Erased id", "Re: 2", "Kept id", "Re: 3"].filter((text) => filesWith(root, text).length > 0);
  expect(found).toEqual(["Kept id", "Re: 3"]);
});

describe("a file store", () => {
  test("is private, and has one owner while others read it", async () => {
    const root = join(folder(), "a ?#%20é");
    await expect(fileStore(root).open()).rejects.toMatchObject({ code: "store_failed" });
    expect(existsSync(root)).toBe(false);
    const host = await joined(fileStore(root));
    await host.post("c", "1");
    await expect(joined(fileStore(root))).rejects.toMatchObject({ code: "store_locked" });
    const open = ["", ...readdirSync(root)].filter((name) => statSync(join(root, name)).mode & 0o077);
    expect(open).toEqual([]);

    const { stdout } = await node(`
      import { fileStore } from "@codex-harness/bridge";
      const store = fileStore(${JSON.stringify(root)});
      const { code } = await store.join({}).catch((error) => error);
      await store.open();
      console.log(JSON.stringify({ code, ...(await store.load()) }));`).done;
    expect(JSON.parse(stdout)).toMatchObject({ code: "store_locked", waiting: 1 });
  });

  test("at rest is read without a change to its folder", async () => {
    const root = folder();
    const host = await joined(fileStore(root));
    await host.post("c", "1");
    await host.leave();
    const contents = () => readdirSync(root).map((name) => ({ name, bytes: readFileSync(join(root, name), "hex") }));
    const before = contents();
    expect(await fileStore(root).list({ limit: 9 })).toMatchObject([{ id: "c" }]);
    expect(contents()).toEqual(before);
  });

  test("that is killed is free at once, and has all that was acknowledged", async () => {
    const root = folder();
    const { child, done } = node(`${JOINED(root)}
      for (let count = 0; ; count++) {
        await store.post("c", { token: String(count), body: "x".repeat(9000) }, {});
        await new Promise((resolve) => process.stdout.write(count + "\\n", resolve));
      }`);
    await once(child.stdout, "data");
    child.kill("SIGKILL");
    const acknowledged = (await done).stdout.trim().split("\n");
    const stored = await tokensIn(await (await joined(fileStore(root))).own("c"));
    expect(stored.slice(0, acknowledged.length)).toEqual(acknowledged);
  });

  test("that cannot grow fails the write, goes on, and loses nothing", async () => {
    const root = folder();
    const source = `${JOINED(root)}
      const post = (token, body) => store.post("c", { token, body }, {}).catch(({ code }) => code);
      const [first, large] = [await post("first", 1), await post("large", "x".repeat(3e6))];
      const [claim] = await member.claim({ toRun: 1, toDeliver: 0, ids: [] });
      const commit = await claim
        .commit({
          state: {},
          summary: { activity: "idle", held: [], seen: 0 },
          results: [{ token: "first", value: 1, expiresAt: 9e12 }],
          records: [{ kind: "entry", name: "", index: 0, value: "x".repeat(1.5e6) }],
        })
        .catch(({ code }) => code);
      console.log(JSON.stringify({ first, large, commit, isLost: claim.signal.aborted, last: await post("last", 1) }));`;
    const args = ["-c", 'ulimit -f 1000; exec "$@"', "sh", process.execPath, "--input-type=module", "-e", source];
    const { stdout } = await start("sh", args).done;
    const failed = "store_failed";
    expect(JSON.parse(stdout)).toEqual({
      first: "stored",
      large: failed,
      commit: failed,
      isLost: true,
      last: "stored",
    });
    expect(await tokensIn(await (await joined(fileStore(root))).own("c"))).toEqual(["first", "last"]);
  });

  test("keeps its process alive until what is due has been offered, and no longer", async () => {
    const { code, stdout } = await node(`${JOINED(folder())}
      const wanted = { toRun: 1, toDeliver: 0, ids: [] };
      await store.post("c", { token: "1", body: 1 }, {});
      const [claim] = await member.claim(wanted);
      const [{ position: seen }] = await claim.inbox(0);
      await claim.commit({ state: {}, summary: { activity: "idle", held: [], seen, runAt: Date.now() + 100 } });
      listener.onWork = async () => (await member.claim(wanted)).forEach(() => console.log("Claimed"));
      await claim.release();`).done;
    expect({ code, stdout }).toEqual({ code: 0, stdout: "Claimed\n" });
  });

  test("holds an erased text in no file", async () => {
    const root = folder();
    const host = await joined(fileStore(root));
    const secret = "Swordfish ".repeat(2000);
    await host.post("c", secret, { token: "1", data: Buffer.from(secret) });
    const claim = await host.own("c", "2");
    const records = [{ kind: "entry", name: "", index: 0, value: secret }];
    await commit(claim, { state: secret, results: [done("1", { value: secret, keepsBody: true })], records });
    await commit(claim, { state: undefined, results: [done("2")], erase: { blank: null, note: null } });
    expect(filesWith(root, "Swordfish")).toEqual([]);
  });

  test("that is newer, damaged or no folder is refused, and stays free", async () => {
    const root = folder();
    const file = join(root, "store.db");
    await (await joined(fileStore(root))).leave();
    const connection = connect(file);
    connection.exec("UPDATE format SET version = 3");
    connection.close();
    const newer = { code: "store_damaged", message: expect.stringContaining("newer release") };
    await expect(joined(fileStore(root))).rejects.toMatchObject(newer);
    await expect(fileStore(root).open()).rejects.toMatchObject(newer);
    writeFileSync(file, "Not a database. ".repeat(500));
    await expect(joined(fileStore(root))).rejects.toMatchObject({ code: "store_damaged" });
    await expect(joined(fileStore(file))).rejects.toMatchObject({ code: "store_failed" });
    expect(() => fileStore()).toThrow(expect.objectContaining({ code: "invalid_option" }));
  });
});
