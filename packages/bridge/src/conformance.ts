import assert from "node:assert/strict";
import type { Store } from "./api/store.js";

const AWKWARD_IDS = [
  "",
  ".",
  "..",
  "../x",
  "a/b",
  "a\\b",
  "A",
  "a",
  "CON",
  "__proto__",
  "\0",
  "é",
  "e\u0301",
  "\ud800",
  "\ud801",
  "x".repeat(5000),
];

const CHECKS: Record<string, (store: Store) => Promise<void>> = {
  async "a missing record is undefined"(store) {
    assert.equal(await store.get("c", "record"), undefined);
    await store.remove("c");
    assert.deepEqual(await store.ids(), []);
  },

  async "a record reads back as a copy of what was written"(store) {
    const value = { text: "\u2028 😀 \0", list: [1, null, { deep: true }], large: "x".repeat(1_000_000) };
    const expected = { value: structuredClone(value), revision: 1 };
    assert.equal(await store.put("c", "record", value, 0), true);
    value.list.length = 0;
    Object.assign((await store.get("c", "record"))?.value as object, { text: "changed" });
    assert.deepEqual(await store.get("c", "record"), expected);
  },

  async "a write at another revision changes nothing"(store) {
    assert.equal(await store.put("c", "record", "early", 1), false);
    assert.deepEqual(await store.ids(), []);
    await store.put("c", "record", "first", 0);
    assert.equal(await store.put("c", "record", "stale", 0), false);
    assert.equal(await store.put("c", "record", "ahead", 2), false);
    assert.equal(await store.put("c", "record", "second", 1), true);
    assert.deepEqual(await store.get("c", "record"), { value: "second", revision: 2 });
  },

  async "of simultaneous writes exactly one wins"(store) {
    for (const revision of [0, 1]) {
      const won = await Promise.all(
        Array.from({ length: 10 }, (_, value) => store.put("c", "record", value, revision)),
      );
      assert.equal(won.filter(Boolean).length, 1);
      assert.equal((await store.get("c", "record"))?.value, won.indexOf(true));
    }
  },

  async "removal takes all of one conversation and nothing of another"(store) {
    for (const id of ["c", "c2"]) for (const name of ["one", "two-2"]) await store.put(id, name, name, 0);
    await store.remove("c");
    assert.deepEqual([await store.get("c", "one"), await store.get("c", "two-2")], [undefined, undefined]);
    assert.deepEqual([await store.ids(), (await store.get("c2", "two-2"))?.value], [["c2"], "two-2"]);
    assert.equal(await store.put("c", "one", "again", 0), true);
  },

  async "any string is a conversation id of its own"(store) {
    for (const [value, id] of AWKWARD_IDS.entries()) assert.equal(await store.put(id, "record", value, 0), true);
    for (const [value, id] of AWKWARD_IDS.entries()) assert.equal((await store.get(id, "record"))?.value, value);
    assert.deepEqual((await store.ids()).sort(), AWKWARD_IDS.toSorted());
  },
};

/** The checks that a `Store` must pass, for any test runner. `makeStore` gives a new, empty store each time. */
export function storeConformance(makeStore: () => Store | Promise<Store>): { name: string; run(): Promise<void> }[] {
  return Object.entries(CHECKS).map(([name, check]) => ({
    name,
    async run() {
      const store = await makeStore();
      await store.open?.();
      await check(store).finally(() => store.close?.());
    },
  }));
}
