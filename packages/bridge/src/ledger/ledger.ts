import { CodexError } from "@codex-harness/protocol";
import type { Store } from "../api/store.js";
import { isUnfinished } from "../state/work.js";
import { Claim, type ClaimParts } from "./claim.js";
import { fromStore, Records } from "./store/records.js";
import { UNFINISHED_ID, UnfinishedList } from "./unfinished.js";

/** Where conversations are claimed. It stands on any `Store`, and serves one process. */
export class Ledger {
  readonly #store: Store;
  readonly #unfinished: UnfinishedList;

  constructor(store: Store) {
    this.#store = store;
    this.#unfinished = new UnfinishedList(store);
  }

  async open(): Promise<void> {
    await fromStore(async () => this.#store.open?.());
  }

  /** The conversations that an earlier process may have left work in. No other is read. */
  async unfinished(): Promise<string[]> {
    try {
      return await this.#unfinished.read();
    } catch (error) {
      if ((error as CodexError).code !== "store_damaged" || /newer release/.test(String(error))) throw error;
      const all = await this.ids();
      await this.#unfinished.rebuild(all);
      return all;
    }
  }

  async claim(id: string, onTranscriptError: ClaimParts["onTranscriptError"]): Promise<Claim> {
    if (id === UNFINISHED_ID) throw new CodexError("invalid_option", `The bridge keeps the id ${id} for itself.`);
    return Claim.load({
      records: new Records(this.#store, id),
      list: (work) => (isUnfinished(work) ? this.#unfinished.set(id, true) : undefined),
      onTranscriptError,
    });
  }

  isListed(id: string): boolean {
    return this.#unfinished.has(id);
  }

  /** Call when a conversation's stored work is finished. */
  finished(id: string): Promise<void> {
    return this.#unfinished.set(id, false);
  }

  async ids(): Promise<string[]> {
    return (await fromStore(() => this.#store.ids())).filter((id) => id !== UNFINISHED_ID);
  }

  async close(): Promise<void> {
    await fromStore(async () => this.#store.close?.());
  }
}
