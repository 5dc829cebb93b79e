import type { Input } from "../input/input.js";
import type { TurnEvent } from "./events.js";
import type { Outcome } from "./outcome.js";

/** One turn, from `thread.send`. Each loop over it gets its events from the start, and leaving one does not stop it. */
export interface Turn<Output = unknown> extends AsyncIterable<TurnEvent> {
  /** Known once Codex has accepted the turn. */
  readonly id: string | undefined;
  /** Settles once, whether or not anybody reads the events. It never rejects. */
  readonly outcome: Promise<Outcome<Output>>;
  /**
   * Adds a message to the running turn, and resolves when Codex has accepted it. Rejects with
   * `no_active_turn` or `not_steerable` when the message should start the next turn instead.
   * `clientId` comes back in the message's `userMessage` item.
   */
  steer(input: Input, options?: { clientId?: string }): Promise<Steered>;
  /** Stops the turn, its commands and its sub-agents. Resolves to the outcome. */
  interrupt(): Promise<Outcome<Output>>;
}

export interface Steered {
  /** Whether the message entered the thread. Codex drops it when the turn is interrupted first. */
  delivered: Promise<boolean>;
}

export interface TurnLimits {
  /** Interrupts the turn after this long, counted from when it is next in line. Default: no limit. */
  timeoutMs?: number;
  /** Interrupts the turn when Codex is silent this long, unless it is waiting for the host. Default: 600,000. */
  stallMs?: number;
  /** Interrupts the turn once it and its sub-agents have used more tokens than this. Default: no limit. */
  maxTokens?: number;
  /** Interrupts the turn when it and its sub-agents need more model calls than this. Default: no limit. */
  maxSteps?: number;
}
