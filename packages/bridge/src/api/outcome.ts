import { CodexError } from "@codex-harness/protocol";
import type { Outcome } from "@codex-harness/runtime";
import { asCodexError, NO_USAGE } from "@codex-harness/runtime/internal";

/** A turn's outcome. `threadId` is empty when it failed before it had a thread. */
export type ChatOutcome = Outcome & {
  /** A stop came before the model saw this message. */
  undelivered?: true;
  /** The bridge closed first. The message is stored, and the next bridge takes it up. */
  queued?: true;
  /** The reply has not reached the user. One for a durable message is tried again. */
  deliveryError?: CodexError;
  /** Some of the turn is missing from the transcript. */
  storeError?: CodexError;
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

export function stillQueued(storeError?: CodexError): ChatOutcome {
  const message = "The message is stored and has no outcome yet. Ask for it later with outcome(id).";
  return {
    status: "interrupted",
    ...notBegun(),
    error: new CodexError("still_queued", message),
    queued: true,
    storeError,
  };
}

export type HeartbeatOutcome = ChatOutcome & {
  /** What the agent chose to tell the user. Absent when it stayed silent. */
  notification?: string;
};

/** The outcome of work that threw before its turn began. */
export function failedToStart(thrown: unknown): ChatOutcome {
  const error = asCodexError(thrown);
  return error.code === "aborted" ? undelivered() : { status: "failed", ...notBegun(), error };
}
