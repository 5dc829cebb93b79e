import { once } from "node:events";
import { cpSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createBridge, fileStore, memoryStore } from "@codex-harness/bridge";
import { storeConformance } from "@codex-harness/bridge/conformance";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { closing, folder, node, ROOT } from "../../../../../test/support.js";
import { seedFrom } from "../../prompt/seed.js";
import { Transcript } from "../transcript.js";
import { Records } from "./records.js";

const filesIn = (root) => readdirSync(root, { recursive: true }).map((name) => join(root, name));

describe.each([
  ["the memory store", memoryStore],
  ["the file store", () => fileStore(join(folder(), "a long name ".repeat(15)))],
])("%s", (_, makeStore) => {
  test.each(storeConformance(makeStore))("$name", ({ run }) => expect(run()).resolves.toBeUndefined());
});

test("the conformance suite catches a store without compare-and-set", async () => {
  const careless = () => {
    const store = memoryStore();
    return {
      ...store,
      put: async (id, name, value) => store.put(id, name, value, (await store.get(id, name))?.revision ?? 0),
    };
  };
  await expect(Promise.all(storeConformance(careless).map(({ run }) => run()))).rejects.toThrow();
});

describe("the file store", () => {
  test("is private, has one owner, and refuses a damaged or newer record", async () => {
    const root = join(folder(), "store");
    const store = closing(fileStore(root));
    await store.put("c", "record", "value", 0);
    expect([root, ...filesIn(root)].filter((path) => statSync(path).mode & 0o077)).toEqual([]);
    await expect(createBridge({ store: fileStore(root), codex: { codexHome: root } })).rejects.toMatchObject({
      code: "store_locked",
    });

    const file = filesIn(root).find((path) => path.endsWith(".json"));
    for (const [text, message] of [
      ["", "not JSON"],
      ["{}", "no known format"],
      ['{"format":2}', "newer release"],
    ]) {
      writeFileSync(file, text);
      await expect(store.get("c", "record")).rejects.toThrow(message);
    }
  });

  test("goes to at most one of several that open it at once", async () => {
    const root = folder();
    const opened = await Promise.allSettled(Array.from({ length: 4 }, () => closing(fileStore(root)).open()));
    expect(opened.filter(({ status }) => status === "fulfilled").length).toBeLessThanOrEqual(1);
  });

  test("cut off at any write, opens at once with all that was acknowledged", async () => {
    const root = folder();
    const writer = `
      import { writeSync } from "node:fs";
      import { fileStore } from "@codex-harness/bridge";
      const store = fileStore(${JSON.stringify(root)});
      for (let revision = (await store.get("c", "record"))?.revision ?? 0; ; ) {
        await store.put("c", "record", String(revision + 1).repeat(20000), revision++);
        writeSync(1, revision + "\\n");
        await store.put("other", "record", 1, 0);
        await store.remove("other");
      }`;
    const property = fc.asyncProperty(fc.integer({ min: 1, max: 20 }), async (writes) => {
      const { child, done } = node(writer);
      for (let seen = 0; seen < writes; seen++) await once(child.stdout, "readable");
      child.kill("SIGKILL");
      const acknowledged = Number((await done).stdout.trim().split("\n").at(-1));
      const store = fileStore(root);
      const { value, revision } = await store.get("c", "record");
      expect([0, 1]).toContain(revision - acknowledged);
      expect([value === String(revision).repeat(20000), (await store.ids()).includes("c")]).toEqual([true, true]);
      await store.close();
    });
    await fc.assert(property, { seed: 1, numRuns: 15 });
  });

  test("in format 1 opens whole", async () => {
    const root = folder();
    cpSync(join(ROOT, "test/stores/format-1"), root, { recursive: true });
    const bridge = closing(await createBridge({ store: fileStore(root), codex: { codexHome: root } }));
    const expected = JSON.parse(readFileSync(join(root, "expected.json"), "utf8"));
    expect((await bridge.conversations()).sort()).toEqual(Object.keys(expected).sort());
    for (const [id, { status, transcript }] of Object.entries(expected)) {
      expect(await bridge.conversation(id).status()).toMatchObject(status);
      expect(await bridge.conversation(id).transcript()).toEqual(transcript);
    }
  });
});

describe("a long mirror", () => {
  async function filled() {
    const store = memoryStore();
    const sizes = [];
    const put = (...args) => sizes.push(JSON.stringify(args[2]).length) && store.put(...args);
    const open = () => new Transcript(new Records({ ...store, put }, "c"));
    for (let index = 0, transcript = open(); index < 1000; index++) {
      if (index % 97 === 0) transcript = open();
      await transcript.append([{ type: "user", text: `Message ${index}. ${"é".repeat(200)}` }]);
    }
    return { transcript: open(), sizes };
  }

  test("is written a page at a time, and can be paged and searched", async () => {
    const { transcript, sizes } = await filled();
    expect(Math.max(...sizes)).toBeLessThan(17_000);
    const indexes = [];
    for (
      let page = { before: Infinity };
      page.before !== undefined;
      indexes.unshift(...page.entries.map(({ index }) => index))
    ) {
      page = await transcript.page({ before: page.before, limit: 70 });
    }
    expect(indexes).toEqual(Array.from({ length: 1000 }, (_, index) => index));
    expect(await transcript.page({ search: "MESSAGE 12." })).toMatchObject({ entries: [{ index: 12 }] });
  });

  test("is projected from its end, within the bound", async () => {
    const text = await seedFrom((await filled()).transcript.newestFirst(), {
      from: 0,
      maxBytes: 5000,
      redact: (same) => same,
    });
    expect([Buffer.byteLength(text) <= 5000, text.includes("Message 999.")]).toEqual([true, true]);
  });
});
