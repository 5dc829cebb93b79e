import { inOrder } from "@codex-harness/internal";
import type { PendingBranch } from "@codex-harness/supervision";
import type { Settings } from "../options.js";
import type { Records, Versioned } from "../store/records.js";

/** Fingerprints of the prompt that the model last got, so that only changes are sent again. */
export interface Told {
  thread?: string;
  turn?: string;
  attachment?: string;
  /** The last turn had heartbeat guidance. */
  heartbeat?: boolean;
  /** A compaction between turns has dropped the text that was injected. */
  compacted?: boolean;
}

/** What makes a conversation the continuation of somebody's thread. */
export interface Branch {
  sourceId: string;
  /** The Codex home and the way to it. A branch runs nowhere else. */
  connection: string;
  /** Present until the branch has its own thread. */
  pending?: PendingBranch;
}

/** Ties a conversation to a Codex thread. */
export interface Binding {
  /** Absent before the first turn and after a reset. */
  thread?: {
    id: string;
    /** The fingerprint of the tools that it was started with. */
    tools: string;
    told?: Told;
  };
  branch?: Branch;
  /** The threads before it, latest first, for diagnostics. */
  earlierThreads?: string[];
  /** What `configure` has changed. */
  settings: Settings;
  /** The first entry of the mirror that a new thread may be given. A reset moves it to the end. */
  seedFrom: number;
}

const MOST_EARLIER_THREADS = 10;

/** The change that binds another thread, or none. */
export function withThread({ thread: old, earlierThreads = [] }: Binding, thread: Binding["thread"]): Partial<Binding> {
  return { thread, earlierThreads: [...(old ? [old.id] : []), ...earlierThreads].slice(0, MOST_EARLIER_THREADS) };
}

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
