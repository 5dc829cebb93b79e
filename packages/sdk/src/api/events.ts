import type { ThreadItem } from "./items.js";

/** The thread's running total, earlier turns included. */
export type Usage = {
  input_tokens: number;
  cached_input_tokens: number;
  cache_write_input_tokens: number;
  output_tokens: number;
  reasoning_output_tokens: number;
};

export type ThreadError = { message: string };

/** Opens every turn, also on a thread that has had others. */
export type ThreadStartedEvent = { type: "thread.started"; thread_id: string };
export type TurnStartedEvent = { type: "turn.started" };
export type TurnCompletedEvent = { type: "turn.completed"; usage: Usage };
export type TurnFailedEvent = { type: "turn.failed"; error: ThreadError };
export type ItemStartedEvent = { type: "item.started"; item: ThreadItem };
export type ItemUpdatedEvent = { type: "item.updated"; item: ThreadItem };
export type ItemCompletedEvent = { type: "item.completed"; item: ThreadItem };
/** A model call failed. Codex may try it again, so only `turn.failed` is final. */
export type ThreadErrorEvent = { type: "error"; message: string };

export type ThreadEvent =
  | ThreadStartedEvent
  | TurnStartedEvent
  | TurnCompletedEvent
  | TurnFailedEvent
  | ItemStartedEvent
  | ItemUpdatedEvent
  | ItemCompletedEvent
  | ThreadErrorEvent;
