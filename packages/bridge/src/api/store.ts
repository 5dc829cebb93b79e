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
