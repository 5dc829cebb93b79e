import type { PendingBranch } from "@codex-harness/supervision";

/** What makes a conversation the continuation of somebody's thread. */
export interface Branch {
  sourceId: string;
  /** The Codex home and the way to it. A branch runs nowhere else. */
  connection: string;
  /** Present until the branch has its own thread. */
  pending?: PendingBranch;
}
