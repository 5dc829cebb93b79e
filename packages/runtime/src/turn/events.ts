import type { RateLimitSnapshot, ThreadItem, TurnError, TurnPlanStep } from "@codex-harness/protocol";
import type { Usage } from "./usage.js";

/** What happens during a turn. Later releases may add types, so ignore those that you do not know. */
export type TurnEvent =
  | { type: "started"; turnId: string }
  /** A piece of an assistant message, be it commentary or the final answer. */
  | { type: "text"; itemId: string; delta: string }
  | { type: "reasoning"; itemId: string; delta: string }
  /** A piece of a running command's output. */
  | { type: "output"; itemId: string; delta: string }
  | { type: "itemStarted"; item: ThreadItem }
  | { type: "itemCompleted"; item: ThreadItem }
  | { type: "plan"; plan: TurnPlanStep[]; explanation?: string | null }
  /** All of the turn's file changes so far, as a unified diff. */
  | { type: "diff"; diff: string }
  /** The turn's own usage so far. */
  | { type: "usage"; usage: Usage }
  /** A model call failed, and Codex is trying again. */
  | { type: "retry"; error: TurnError }
  /** How much of the account's allowance is used, as the model's API last said. */
  | { type: "rateLimits"; rateLimits: RateLimitSnapshot }
  | { type: "warning"; message: string }
  /** Any other notification for this turn, known to the pinned schema or not. */
  | { type: "other"; method: string; params: unknown };
