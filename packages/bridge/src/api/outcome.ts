import { CodexError } from "@codex-harness/protocol";
import type { Outcome } from "@codex-harness/runtime";
import { asCodexError, NO_USAGE } from "@codex-harness/runtime/internal";

/** A turn's outcome. `threadId` is empty when it failed before it had a thread. */
export type ChatOutcome = Outcome & {
  /** A stop came before the model saw this message. */
  undelivered?: true;
  /** The message is stored and has no outcome yet, as when the bridge closed first. It still runs. */
  queued?: true;
  /** The reply has not reached the user. It is tried again, unless the error is not `retryable`. */
  deliveryError?: CodexError;
};

export const notBegun = () => ({
  threadId: "",
  turnId: undefined,
  text: "",
  usage: NO_USAGE,
  subAgentUsage: NO_USAGE,
  items: [],
});

export function undelivered(): ChatOutcome {
  const error = new CodexError("turn_interrupted", "A stop came before the model saw the message.");
  return { status: "interrupted", ...notBegun(), error, undelivered: true };
}

export function stillQueued(why = "The message is stored and has no outcome yet."): ChatOutcome {
  const error = new CodexError("still_queued", `${why} Ask for it later with outcome(id).`);
  return { status: "interrupted", ...notBegun(), error, queued: true };
}

/** The outcome of a command that needs no turn. */
export const completedWith = (output?: unknown): ChatOutcome => ({ status: "completed", ...notBegun(), output });

export type HeartbeatOutcome = ChatOutcome & {
  /** What the agent chose to tell the user. Absent when it stayed silent. */
  notification?: string;
};

/** The outcome of work that threw before its turn began. */
export function failedToStart(thrown: unknown): ChatOutcome {
  const error = asCodexError(thrown);
  return error.code === "aborted" ? undelivered() : { status: "failed", ...notBegun(), error };
}
