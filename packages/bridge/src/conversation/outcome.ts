import { CodexError } from "@codex-harness/protocol";
import type { Outcome } from "@codex-harness/runtime";
import { asCodexError, NO_USAGE } from "@codex-harness/runtime/internal";

/** A turn's outcome. `threadId` is empty when it failed before it had a thread. */
export type ChatOutcome = Outcome & {
  /** A stop came before the model saw this message. */
  undelivered?: true;
  /** The reply did not reach the user. It is in the transcript. */
  deliveryError?: CodexError;
  /** Some of the turn is missing from the transcript. */
  storeError?: CodexError;
};

const notBegun = () => ({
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

/** The outcome of work that threw before its turn began. */
export function failedToStart(thrown: unknown): ChatOutcome {
  const error = asCodexError(thrown);
  return error.code === "aborted" ? undelivered() : { status: "failed", ...notBegun(), error };
}
