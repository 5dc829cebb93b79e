import { after } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import type { TurnLimits } from "./turn.js";

/** Starts a turn's two deadlines and returns what cancels them. */
export function watchDeadlines(
  { timeoutMs = Number.POSITIVE_INFINITY, stallMs = 600_000 }: TurnLimits,
  silentForMs: () => number,
  stop: (reason: CodexError) => void,
): () => void {
  const cancelTimeout = after(timeoutMs, () => {
    const message = `The turn ran past its limit of ${timeoutMs} ms and was stopped. Raise the timeout if it needs longer.`;
    stop(new CodexError("turn_timeout", message));
  });
  // One timer that looks back is far cheaper than moving a timer on every event.
  const checkStall = (): void => {
    const leftMs = stallMs - silentForMs();
    if (leftMs > 0) {
      cancelStall = after(leftMs, checkStall);
      return;
    }
    const message = `Codex was silent for ${stallMs} ms, so the turn was stopped. Try again, or raise stallMs.`;
    stop(new CodexError("turn_stalled", message, { retryable: true }));
  };
  let cancelStall = after(stallMs, checkStall);
  return () => {
    cancelTimeout();
    cancelStall();
  };
}
