import type { Adoption } from "../../api/store.js";
import { convert } from "./conversation.js";
import { UNFINISHED_ID } from "./shapes.js";

/** What `copyStore` needs of a host's own store from before 0.2, which had `get`, `put`, `remove` and `ids`. */
export interface FourMethodStore {
  get(conversationId: string, name: string): Promise<{ value: unknown } | undefined>;
  ids(): Promise<string[]>;
  open?(): Promise<void>;
  close?(): Promise<void>;
}

export function isFourMethodStore(value: unknown): value is FourMethodStore {
  const { get, ids, join } = (value ?? {}) as Record<string, unknown>;
  return typeof get === "function" && typeof ids === "function" && join === undefined;
}

export async function* conversationsOf(
  store: FourMethodStore,
): AsyncGenerator<{ id: string; read(): Promise<Adoption> }> {
  for (const id of await store.ids()) {
    if (id !== UNFINISHED_ID)
      yield { id, read: () => convert({ get: async (name) => (await store.get(id, name))?.value }) };
  }
}
