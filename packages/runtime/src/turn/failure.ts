import { type Log, messageOf } from "@codex-harness/internal";
import { CodexError, type Turn, type TurnError } from "@codex-harness/protocol";

const PASSING_KIND =
  /^(serverOverloaded|rateLimitExceeded|flexUnavailable|internalServerError|httpConnectionFailed|response)/;
// Codex gives a cut stream the kind "other", and 0.146.0 does the same with most HTTP statuses.
const CUT_STREAM = /^stream disconnected before completion(?!.*reason: content_filter)/s;
const ADVICE = /(?:try again|retry) (?:in|after) (\d+(?:\.\d+)?) ?(ms|milli|s|m|h)/i;
const UNITS_MS: Record<string, number> = { ms: 1, milli: 1, s: 1000, m: 60_000, h: 3_600_000 };
const STATUS_IN_MESSAGE = /^unexpected status (\d{3})/;

/** The error of a turn that Codex ended as anything but completed or interrupted. */
export function failureOf({ error, status }: Turn, log: Log, lastRetry?: TurnError): CodexError {
  const codexErrorInfo = error?.codexErrorInfo ?? undefined;
  const message = error?.message ?? `Codex gave it the status "${status}".`;
  // A retry earlier in the turn may have been of another failure, which Codex got over.
  const wasRetried = causeOf(lastRetry?.additionalDetails) === causeOf(message);
  const info = wasRetried && (codexErrorInfo ?? "other") === "other" ? lastRetry?.codexErrorInfo : codexErrorInfo;
  const [kind = "", facts] = (typeof info === "string" ? [info] : Object.entries(info ?? {})[0]) ?? [];
  const stated = (facts as { httpStatusCode?: number | null } | undefined)?.httpStatusCode;
  const httpStatus = stated ?? (Number(STATUS_IN_MESSAGE.exec(message)?.[1]) || undefined);
  const said = [message, error?.additionalDetails].filter(Boolean);
  const [, amount, unit = ""] = ADVICE.exec(said.join(" ")) ?? [];
  const retryAfterMs = Math.ceil(Number(amount) * (UNITS_MS[unit.toLowerCase()] ?? 0));
  return new CodexError("turn_failed", `The turn failed: ${log.redact(said.join(" "))}`, {
    retryable:
      httpStatus && httpStatus >= 400
        ? isPassingStatus(httpStatus)
        : CUT_STREAM.test(message) || (PASSING_KIND.test(kind) && !message.includes("reason: content_filter")),
    details: { codexErrorInfo, ...(httpStatus && { httpStatus }), ...(retryAfterMs > 0 && { retryAfterMs }) },
  });
}

/** What follows the colon, such as a request id, differs from one attempt to the next. */
const causeOf = (message?: string | null): string | undefined => message?.split(":", 1)[0];
const isPassingStatus = (status: number): boolean => status === 408 || status === 429 || status >= 500;

export function asCodexError(error: unknown): CodexError {
  return error instanceof CodexError ? error : new CodexError("invalid_option", messageOf(error), { cause: error });
}

export const interruption = (): CodexError => new CodexError("turn_interrupted", "The turn was interrupted.");

/** Tells a stop that somebody wanted from one at a limit. */
export const wasAskedToStop = ({ code }: CodexError): boolean => code === "turn_interrupted" || code === "aborted";
