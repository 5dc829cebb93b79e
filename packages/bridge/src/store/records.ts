import { CodexError } from "@codex-harness/protocol";
import { messageOf } from "@codex-harness/transport/internal";
import { damaged, type Store } from "./store.js";

/** The version of what the bridge stores. A change needs a migration and a fixture of the old version. */
const FORMAT = 1;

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

  constructor(store: Store, conversationId: string) {
    this.#store = store;
    this.#id = conversationId;
  }

  async read<Value>(name: string, isWhole: (value: Partial<Value>) => boolean): Promise<Versioned<Value> | undefined> {
    const stored = await fromStore(() => this.#store.get(this.#id, name));
    if (!stored) return undefined;
    checkFormat(this.#describe(name), stored.value, FORMAT);
    if (!isWhole(stored.value as Partial<Value>)) throw damaged(this.#describe(name), "a field is missing or wrong");
    return stored as Versioned<Value>;
  }

  async write<Value extends object>(name: string, value: Value, revision: number): Promise<Versioned<Value>> {
    if (await fromStore(() => this.#store.put(this.#id, name, { ...value, format: FORMAT }, revision))) {
      return { value, revision: revision + 1 };
    }
    const message = `${this.#describe(name)} was changed by another writer. Serve each conversation from one bridge.`;
    throw new CodexError("store_conflict", message, { retryable: true });
  }

  remove(): Promise<void> {
    return fromStore(() => this.#store.remove(this.#id));
  }

  #describe(name: string): string {
    return `The record "${name}" of conversation ${JSON.stringify(this.#id.slice(0, 100))}`;
  }
}

/** Gives whatever a store throws a code. */
export async function fromStore<Value>(work: () => Promise<Value>): Promise<Value> {
  try {
    return await work();
  } catch (cause) {
    if (cause instanceof CodexError) throw cause;
    throw new CodexError("store_failed", `The store failed: ${messageOf(cause)}`, { cause });
  }
}
