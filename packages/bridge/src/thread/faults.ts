import { CodexError } from "@codex-harness/protocol";

/** Whether Codex no longer has the thread, or cannot read its rollout. */
export function isUnusable(error: unknown): boolean {
  if (!(error instanceof CodexError)) return false;
  if (error.code === "thread_not_found" || error.code === "thread_archived") return true;
  // A fault of the machine passes, and the thread is whole afterwards.
  const passing = /os error/.test(error.message);
  return !passing && /failed to (read session metadata|load thread history)/.test(error.message);
}

/** Whether the provider answered with an error of its own. */
export const isServerError = ({ details }: Pick<CodexError, "details">): boolean =>
  Number(details.httpStatus) >= 500 || details.codexErrorInfo === "internalServerError";

export const isLoginRefused = ({ code, details, message }: CodexError): boolean =>
  code === "not_logged_in" || details.httpStatus === 401 || /Missing environment variable/.test(message);
