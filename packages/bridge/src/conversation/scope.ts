import type { CodexError } from "@codex-harness/protocol";
import type { Pool } from "@codex-harness/runtime";
import { asCodexError } from "@codex-harness/runtime/internal";
import { inOrder, type Log } from "@codex-harness/transport/internal";
import type { Approvals } from "../decisions/approvals.js";
import type { Questions } from "../decisions/questions.js";
import type { NoticeBody } from "../host.js";
import type { EntryBody } from "../mirror/entries.js";
import { Mirror } from "../mirror/mirror.js";
import type { BridgeOptions } from "../options.js";
import { Records } from "../store/records.js";
import type { Store } from "../store/store.js";
import type { Toolbox } from "../tools/toolbox.js";
import { BindingCell } from "./binding.js";

/** What all conversations of one bridge share. */
export interface Shared {
  options: BridgeOptions;
  cwd: string;
  log: Log;
  store: Store;
  pool: Pool;
  toolbox: Toolbox;
  approvals: Approvals;
  questions: Questions;
}

/** One conversation's stored state, and its way to the host. */
export class Scope {
  readonly id: string;
  readonly shared: Shared;
  readonly binding: BindingCell;
  readonly mirror: Mirror;
  /** The model provider of the open thread. */
  provider = "";
  readonly deliverInOrder = inOrder();
  #writing: Promise<void> = Promise.resolve();
  #batch: EntryBody[] | undefined;
  #storeError: CodexError | undefined;

  constructor(id: string, shared: Shared) {
    const records = new Records(shared.store, id);
    this.id = id;
    this.shared = shared;
    this.binding = new BindingCell(records);
    this.mirror = new Mirror(records);
  }

  /** Adds to the mirror without holding up the turn. What comes during one write goes into the next together. */
  record(...entries: EntryBody[]): void {
    if (this.#batch) return void this.#batch.push(...entries);
    this.#batch = entries;
    this.#writing = this.#writing
      .then(() => {
        this.#batch = undefined;
        return this.mirror.append(entries);
      })
      .catch((thrown) => {
        this.#storeError = asCodexError(thrown);
        this.notify({ type: "storeFailed", error: this.#storeError });
      });
  }

  /** Resolves when all that was recorded so far has been written, or has failed. */
  recorded(): Promise<void> {
    return this.#writing;
  }

  /** The failure of a write since the last call. */
  takeStoreError(): CodexError | undefined {
    const error = this.#storeError;
    this.#storeError = undefined;
    return error;
  }

  notify(notice: NoticeBody): void {
    const { log, options } = this.shared;
    if ("error" in notice) log.write("error", notice.error.message);
    log.guard("host.onNotice", (one) => options.host?.onNotice?.(one), { ...notice, conversationId: this.id });
  }
}
