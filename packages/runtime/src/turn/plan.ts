import type { CodexError, Turn } from "@codex-harness/protocol";
import type { AsyncQuestion } from "../decisions/questions.js";
import type { DraftCheck } from "./draft-check.js";
import type { OutcomeBase } from "./outcome.js";
import type { SentMessage } from "./steering.js";
import type { TurnLimits } from "./turn.js";

/** What guards need of a turn. */
export interface TurnHandle {
  /** Aborts when the turn is asked to stop. */
  readonly signal: AbortSignal;
  /** Resolves when the turn has its outcome. */
  readonly ended: Promise<unknown>;
  /** Stops the turn, which then ends as failed. */
  fail(error: CodexError): void;
}

/** What sets one kind of turn apart from another. */
export interface TurnPlan<Output> {
  /** The message that begins the turn. */
  message?: SentMessage;
  /** Readies the thread, once no other turn runs on it. A stop ends the turn at once, and aborts the signal. */
  ready(signal: AbortSignal): Promise<void>;
  /** Present when its answers are checked. */
  drafts?: DraftCheck;
  /** Present when somebody answers the questions for which the model does not wait. */
  questions?: {
    /** Resolves to the answers as a message, if there are any. It never rejects. */
    ask(question: AsyncQuestion, signal: AbortSignal): Promise<string | undefined>;
    /** For answers that come after the model has stopped working. */
    planAnswer(answers: string[]): Promise<TurnPlan<Output>>;
  };
  /**
   * Sends the request. Resolves to the turn's id, or to nothing when only `turn/started` will tell it, or to the
   * whole turn when there is nothing left for Codex to do.
   */
  begin(): Promise<string | Turn | undefined>;
  /** Runs when Codex has ended the turn, in whatever way. It never rejects. */
  tidy?(): Promise<void> | undefined;
  /** Gives the output of a turn that completed, or throws to fail it. */
  conclude(result: OutcomeBase): Output | Promise<Output>;
}

/** A turn to begin, or one that Codex began for an earlier connection, as it stands. */
export type TurnSource<Output> = ((turn: TurnHandle) => Promise<TurnPlan<Output>>) | Turn;

export interface TurnControl extends TurnLimits {
  signal?: AbortSignal;
}
