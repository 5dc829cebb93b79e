import { messageOf } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";

export interface Stored {
  /** Any JSON. */
  value: unknown;
  /** 1 after the first write, and one more after each. */
  revision: number;
}

/**
 * Named records for each conversation. A conversation id is any string; a name is lowercase letters,
 * digits and hyphens. `@codex-harness/bridge/conformance` tests an implementation.
 * The bridge gives each call 30 s, and then fails with `store_failed`.
 */
export interface Store {
  /** Resolves to `undefined` only for a record that does not exist. One that cannot be read is an error. */
  get(conversationId: string, name: string): Promise<Stored | undefined>;
  /**
   * Writes only if the record is at `revision`, which is 0 for a new one, and resolves to whether it did.
   * Once it has resolved to `true`, the write must survive the process.
   */
  put(conversationId: string, name: string, value: unknown, revision: number): Promise<boolean>;
  /** Removes all of a conversation's records at once. */
  remove(conversationId: string): Promise<void>;
  /** Every conversation that has a record, even a damaged one. */
  ids(): Promise<string[]>;
  /** The bridge calls these when it starts and when it closes. */
  open?(): Promise<void>;
  close?(): Promise<void>;
}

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
