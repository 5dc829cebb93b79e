import { createBridge, memoryStore, type Store } from "@codex-harness/bridge";
import type { Target } from "./clients/client.js";

const ORIGINAL = "original";

/** Starts and closes a bridge on a store with this many copies of a finished conversation, and counts what it reads. */
export async function readsOfIdleStart({ cwd, codexPath, codexHome }: Target, count: number) {
  const options = { cwd, codex: { codexPath, codexHome } };
  const store = memoryStore();
  const records = new Map<string, unknown>();
  const copying: Store = {
    ...store,
    put(id, name, value, revision) {
      if (id === ORIGINAL) records.set(name, value);
      return store.put(id, name, value, revision);
    },
  };
  const first = await createBridge({ ...options, store: copying });
  const { error } = await first.conversation(ORIGINAL).send("Hello", { id: "1" });
  await first.close();
  if (error) throw error;

  const idle = new Set([ORIGINAL]);
  while (idle.size < count) {
    const id = `idle-${idle.size}`;
    idle.add(id);
    for (const [name, value] of records) await store.put(id, name, value, 0);
  }

  const reads = { all: 0, ofConversations: 0, listings: 0 };
  const counting: Store = {
    ...store,
    get(id, name) {
      reads.all++;
      if (idle.has(id)) reads.ofConversations++;
      return store.get(id, name);
    },
    ids() {
      reads.listings++;
      return store.ids();
    },
  };
  await (await createBridge({ ...options, store: counting })).close();
  return reads;
}
