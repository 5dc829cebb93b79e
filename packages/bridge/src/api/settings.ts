import type { ApprovalsReviewer, AskForApproval, Sandbox } from "@codex-harness/protocol";
import type { Mode } from "@codex-harness/runtime";

/** What becomes of a message that arrives during a turn. */
export type QueueMode = "steer" | "followup" | "collect";

/** The bridge gives the defaults, and `configure` changes them for one conversation. */
export interface Settings {
  /** Default: the Codex home's. */
  model?: string;
  effort?: string;
  serviceTier?: string;
  /** Default: "read-only". */
  sandbox?: Sandbox;
  /** Default: "on-request" when the host has `approve` or `elicit`, else "never". */
  approvalPolicy?: AskForApproval;
  /** Default: "user", which means the host. */
  approvalsReviewer?: ApprovalsReviewer;
  /** Default: "steer". */
  queueMode?: QueueMode;
  /** Leaves out the project's docs, such as AGENTS.md, as suits a scheduled job. Default: false. */
  lightweight?: boolean;
  /** With "plan", the agent proposes a plan, which is delivered. Default: "default". */
  mode?: Mode;
  /** Each turn's budget, its sub-agents included. Default: no limit. */
  maxTokens?: number;
  maxSteps?: number;
}
