import type { CodexError, Turn } from "@codex-harness/protocol";
import type { DraftCheck } from "./draft-check.js";
import type { OutcomeBase } from "./outcome.js";
import type { SentMessage } from "./steering.js";
import type { TurnLimits } from "./turn.js";

/** What guards need of a turn. */
export interface TurnHandle {
  /** Aborts when the turn is asked to stop. */
  readonly signal: AbortSignal;
  /** Stops the turn, which then ends as failed. */
  fail(error: CodexError): void;
}

/** What sets one kind of turn apart from another. */
export interface TurnPlan<Output> {
  /** The message that begins the turn. */
  message?: SentMessage;
  /** Readies the thread, once no other turn runs on it. */
  ready(): Promise<void>;
  /** Present when its answers are checked. */
  drafts?: DraftCheck;
  /**
   * Sends the request. Resolves to the turn's id, or to nothing when only `turn/started` will tell it, or to the
   * whole turn when there is nothing left for Codex to do.
   */
  begin(): Promise<string | Turn | undefined>;
  /** Gives the output of a turn that completed, or throws to fail it. */
  conclude(result: OutcomeBase): Output | Promise<Output>;
}

/** A turn to begin, or one that Codex began for an earlier connection, as it stands. */
export type TurnSource<Output> = ((turn: TurnHandle) => Promise<TurnPlan<Output>>) | Turn;

export interface TurnControl extends TurnLimits {
  signal?: AbortSignal;
}
