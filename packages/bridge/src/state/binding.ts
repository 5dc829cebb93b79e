import type { PendingBranch } from "@codex-harness/supervision";
import type { Settings } from "../api/settings.js";

/** Fingerprints of the prompt that the model last got, so that only changes are sent again. */
export interface SentInstructions {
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
    told?: SentInstructions;
    /** Set once Codex has saved a turn of it. */
    hadTurn?: boolean;
  };
  branch?: Branch;
  /** The threads before it, latest first, for diagnostics. */
  earlierThreads?: string[];
  /** What `configure` has changed. */
  settings: Settings;
  /** The first entry of the transcript that a new thread may be given. A reset moves it to the end. */
  seedFrom: number;
}

const MAX_EARLIER_THREADS = 10;

/** The change that binds another thread, or none. */
export function withThread({ thread: old, earlierThreads = [] }: Binding, thread: Binding["thread"]): Partial<Binding> {
  return { thread, earlierThreads: [...(old ? [old.id] : []), ...earlierThreads].slice(0, MAX_EARLIER_THREADS) };
}
