import { inOrder } from "@codex-harness/internal";
import type { Store } from "../api/store.js";
import { Records } from "./store/records.js";

/** The reserved conversation id under which a store lists the conversations that have unfinished work. */
export const UNFINISHED_ID = "codex-harness:unfinished";

const NAME = "unfinished";

/** That list. It may name too many, but never too few: an id is added before its work is stored. */
export class UnfinishedList {
  readonly #records: Records;
  readonly #inOrder = inOrder();
  /** By id: whether it should be listed. Changes that come during one write go into the next together. */
  readonly #changes = new Map<string, boolean>();
  #writing = new Map<string, boolean>();
  #listed = new Set<string>();
  #next: Promise<void> | undefined;

  constructor(store: Store) {
    this.#records = new Records(store, UNFINISHED_ID);
  }

  async read(): Promise<string[]> {
    this.#listed = new Set((await this.#load())?.value.ids);
    return [...this.#listed];
  }

  /** Starts the list again after it was damaged. */
  async rebuild(ids: string[]): Promise<void> {
    await this.#records.remove();
    await Promise.all(ids.map((id) => this.set(id, true)));
  }

  has(id: string): boolean {
    return this.#listed.has(id);
  }

  set(id: string, listed: boolean): Promise<void> {
    if (this.#listed.has(id) === listed && !this.#changes.has(id) && !this.#writing.has(id)) return Promise.resolve();
    this.#changes.set(id, listed);
    this.#next ??= this.#inOrder(() => this.#write());
    return this.#next;
  }

  async #write(): Promise<void> {
    this.#next = undefined;
    this.#writing = new Map(this.#changes);
    this.#changes.clear();
    try {
      const stored = await this.#load();
      const ids = new Set(stored?.value.ids);
      for (const [id, listed] of this.#writing) listed ? ids.add(id) : ids.delete(id);
      // Should the write fail, it is unknown whether these are listed.
      for (const id of this.#writing.keys()) this.#listed.delete(id);
      await this.#records.write(NAME, { ids: [...ids] }, stored?.revision ?? 0);
      this.#listed = ids;
    } finally {
      this.#writing = new Map();
    }
  }

  #load() {
    return this.#records.read<{ ids: string[] }>(NAME, ({ ids }) => Array.isArray(ids));
  }
}
