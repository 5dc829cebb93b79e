import type { CodexError, ThreadItem } from "@codex-harness/protocol";
import type { Usage } from "./usage.js";

export interface OutcomeBase {
  threadId: string;
  /** Absent when the turn never began. */
  turnId: string | undefined;
  /** The final answer, or as much of it as had come. Commentary is not an answer. */
  text: string;
  /** What this turn alone used. */
  usage: Usage;
  /** What its sub-agents used while it ran. */
  subAgentUsage: Usage;
  /** The plan that the model proposed in plan mode, as Markdown. */
  plan?: string;
  /** The items that completed, in order. */
  items: ThreadItem[];
}

export interface CompletedOutcome<Output = unknown> extends OutcomeBase {
  status: "completed";
  /** The parsed and checked answer, when the turn had an `outputSchema`. */
  output: Output;
  error?: undefined;
}

export interface UnfinishedOutcome extends OutcomeBase {
  /** `lost` means that the connection ended before Codex said how the turn did. */
  status: "failed" | "interrupted" | "lost";
  output?: undefined;
  error: CodexError;
}

export type Outcome<Output = unknown> = CompletedOutcome<Output> | UnfinishedOutcome;
