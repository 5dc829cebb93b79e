import { messageOf } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import type { Store } from "../../api/store.js";

export function describeRecord(conversationId: string, name: string): string {
  return `The record "${name}" of conversation ${JSON.stringify(conversationId.slice(0, 100))}`;
}

/** Gives whatever a store throws a code. */
export function storeFailure(cause: unknown): CodexError {
  if (cause instanceof CodexError) return cause;
  return new CodexError("store_failed", `The store failed: ${messageOf(cause)}`, { cause });
}

export function damaged(what: string, why: string, cause?: unknown): CodexError {
  const advice = "Restore it from a backup, or forget the conversation.";
  return new CodexError("store_damaged", `${what} is damaged: ${why}. ${advice}`, { cause });
}

/** Keeps nothing past the process. For tests, and for bots without a memory. */
export function memoryStore(): Store {
  const conversations = new Map<string, Map<string, { json: string; revision: number }>>();
  return {
    async get(id, name) {
      const record = conversations.get(id)?.get(name);
      return record && { value: JSON.parse(record.json), revision: record.revision };
    },
    async put(id, name, value, revision) {
      const records = conversations.get(id) ?? new Map();
      if ((records.get(name)?.revision ?? 0) !== revision) return false;
      conversations.set(id, records.set(name, { json: JSON.stringify(value), revision: revision + 1 }));
      return true;
    },
    remove: async (id) => void conversations.delete(id),
    ids: async () => [...conversations.keys()],
  };
}

/** The key under which a file store says where it is, so that the folder can be hidden from commands. */
export const STORE_FOLDER: unique symbol = Symbol("folder");

export const folderOfStore = (store: Store): string | undefined => (store as { [STORE_FOLDER]?: string })[STORE_FOLDER];
