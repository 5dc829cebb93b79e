import type { CodexError, ThreadItem } from "@codex-harness/protocol";
import type { Usage } from "./usage.js";

/** How full the model's context is. */
export interface ContextUse {
  usedTokens: number;
  /** Absent when Codex does not know the model's window. */
  windowTokens: number | undefined;
}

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
  /** At the turn's end. Absent when the provider reported no usage. */
  context?: ContextUse;
  /** What the turn's patches changed, as a unified diff. Absent without any. What commands write is not in it. */
  diff?: string;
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
