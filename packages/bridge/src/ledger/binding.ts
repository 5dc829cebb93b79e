import { inOrder } from "@codex-harness/internal";
import type { Binding } from "../state/binding.js";
import type { Records, Versioned } from "./store/records.js";

const NAME = "binding";
const UNBOUND: Versioned<Binding> = { value: { settings: {}, seedFrom: 0 }, revision: 0 };

function isWhole({ thread, branch, settings, seedFrom }: Partial<Binding>): boolean {
  // A branch with neither would be given a new, empty thread.
  if (branch && !thread && !branch.pending) return false;
  const threadIsWhole = thread === undefined || (typeof thread?.id === "string" && typeof thread.tools === "string");
  return threadIsWhole && typeof settings === "object" && settings !== null && typeof seedFrom === "number";
}

/** The stored binding, read once and then changed by compare-and-set. */
export class BindingCell {
  readonly #records: Records;
  readonly #inOrder = inOrder();
  #known: Versioned<Binding> | undefined;

  constructor(records: Records) {
    this.#records = records;
  }

  read(): Promise<Binding> {
    return this.#inOrder(async () => (await this.#load()).value);
  }

  update(change: (binding: Binding) => Partial<Binding>): Promise<void> {
    return this.#inOrder(async () => {
      const { value, revision } = await this.#load();
      // After a failure the store is asked again, since the write may have landed.
      this.#known = undefined;
      this.#known = await this.#records.write(NAME, { ...value, ...change(value) }, revision);
    });
  }

  /** Removes the binding with all other records of the conversation. */
  removeAll(): Promise<void> {
    return this.#inOrder(() => {
      this.#known = undefined;
      return this.#records.remove();
    });
  }

  async #load(): Promise<Versioned<Binding>> {
    this.#known ??= (await this.#records.read(NAME, isWhole)) ?? UNBOUND;
    return this.#known;
  }
}
