import type { Turn } from "@codex-harness/protocol";
import type { OutcomeBase } from "./outcome.js";
import type { SentMessage } from "./steering.js";
import type { TurnLimits } from "./turn.js";

/** What sets one kind of turn apart from another. */
export interface TurnPlan<Output> {
  /** The message that begins the turn. */
  message?: SentMessage;
  /** Readies the thread, once no other turn runs on it. */
  ready(): Promise<void>;
  /** Sends the request. Resolves to the turn's id, or to nothing when only `turn/started` will tell it. */
  begin(): Promise<string | undefined>;
  /** Gives the output of a turn that completed, or throws to fail it. */
  conclude(result: OutcomeBase): Output | Promise<Output>;
}

/** A turn to begin, or one that Codex began for an earlier connection, as it stands. */
export type TurnSource<Output> = (() => Promise<TurnPlan<Output>>) | Turn;

export interface TurnControl extends TurnLimits {
  signal?: AbortSignal;
}
