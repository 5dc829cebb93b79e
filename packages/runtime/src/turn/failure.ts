import { CodexError, type Turn } from "@codex-harness/protocol";
import { type Log, messageOf } from "@codex-harness/transport/internal";

const PASSING = /^(serverOverloaded|internalServerError|httpConnectionFailed|response)/;

/** The error of a turn that Codex ended as anything but completed or interrupted. */
export function failureOf({ error, status }: Turn, log: Log): CodexError {
  const codexErrorInfo = error?.codexErrorInfo ?? undefined;
  const kind = typeof codexErrorInfo === "object" ? Object.keys(codexErrorInfo)[0] : codexErrorInfo;
  const said = [error?.message ?? `Codex gave it the status "${status}".`, error?.additionalDetails].filter(Boolean);
  return new CodexError("turn_failed", `The turn failed: ${log.redact(said.join(" "))}`, {
    retryable: PASSING.test(kind ?? ""),
    details: { codexErrorInfo },
  });
}

export function asCodexError(error: unknown): CodexError {
  return error instanceof CodexError ? error : new CodexError("invalid_option", messageOf(error), { cause: error });
}
