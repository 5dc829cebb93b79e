import { settlesWithin } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import type { Store } from "../../api/store.js";
import { damaged, describeRecord, storeFailure } from "./store.js";

/** The version of each kind of record. A change needs a migration and a fixture of the old version. */
const FORMATS: Record<string, number> = { binding: 1, mirror: 1, work: 1, outcomes: 1, unfinished: 1 };
const formatOf = (name: string): number => FORMATS[name.replace(/-.*/, "")] as number;
const STORE_TIMEOUT_MS = 30_000;

export interface Versioned<Value> {
  value: Value;
  revision: number;
}

export function checkFormat(what: string, record: unknown, known: number): void {
  const format = (record as { format?: unknown } | null)?.format;
  if (format === known) return;
  if (typeof format !== "number" || format < known) throw damaged(what, "it has no known format");
  throw new CodexError("store_damaged", `${what} has format ${format}, from a newer release. Upgrade codex-harness.`);
}

/** One conversation's records, each with its format version. */
export class Records {
  readonly #store: Store;
  readonly #id: string;
  #hung: { error: CodexError; until: number } | undefined;

  constructor(store: Store, conversationId: string) {
    this.#store = store;
    this.#id = conversationId;
  }

  async read<Value>(name: string, isWhole: (value: Partial<Value>) => boolean): Promise<Versioned<Value> | undefined> {
    const stored = await this.#call(() => this.#store.get(this.#id, name));
    if (!stored) return undefined;
    checkFormat(describeRecord(this.#id, name), stored.value, formatOf(name));
    if (!isWhole(stored.value as Partial<Value>))
      throw damaged(describeRecord(this.#id, name), "a field is missing or wrong");
    return stored as Versioned<Value>;
  }

  async write<Value extends object>(name: string, value: Value, revision: number): Promise<Versioned<Value>> {
    if (await this.#call(() => this.#store.put(this.#id, name, { ...value, format: formatOf(name) }, revision))) {
      return { value, revision: revision + 1 };
    }
    const message = `${describeRecord(this.#id, name)} was changed by another writer. Serve each conversation from one bridge.`;
    throw new CodexError("store_conflict", message, { retryable: true });
  }

  remove(): Promise<void> {
    return this.#call(() => this.#store.remove(this.#id));
  }

  /** The calls that waited behind one that hung fail with it, so that their time limits do not add up. */
  async #call<Value>(work: () => Promise<Value>): Promise<Value> {
    if (this.#hung && performance.now() < this.#hung.until) throw this.#hung.error;
    return fromStore(work).catch((error: CodexError) => {
      if (error.details.timeoutMs) this.#hung = { error, until: performance.now() + 100 };
      throw error;
    });
  }
}

/** Makes a call to a store. Whatever it throws gets a code, and a store that hangs fails. */
export async function fromStore<Value>(work: () => Promise<Value>, timeoutMs = STORE_TIMEOUT_MS): Promise<Value> {
  try {
    const result = Promise.resolve(work());
    if (await settlesWithin(timeoutMs, result)) return await result;
  } catch (cause) {
    throw storeFailure(cause);
  }
  throw new CodexError(
    "store_failed",
    `The store did not answer within ${timeoutMs} ms. A change may still take effect.`,
    { details: { timeoutMs } },
  );
}
