import { CodexError } from "@codex-harness/protocol";

/** Whether Codex no longer has the thread, or cannot read its rollout. */
export function isUnusable(error: unknown): boolean {
  if (!(error instanceof CodexError)) return false;
  if (error.code === "thread_not_found" || error.code === "thread_archived") return true;
  // A fault of the machine passes, and the thread is whole afterwards.
  const passing = /os error/.test(error.message);
  return !passing && /failed to (read session metadata|load thread history)/.test(error.message);
}

// What the model's API says of an input that it will refuse each time, as Codex quotes it.
const REFUSED_INPUT =
  /invalid_encrypted_content|context_length_exceeded|invalid_(image|base64|prompt)|image_parse_error|"param": ?"input|No tool (call|output) found|Item with id .* not found/;

/** Whether the turn failed on the thread's history. After an overflow, Codex would drop the past without a word. */
export function refusesHistory({ code, message, details }: CodexError): boolean {
  return code === "turn_failed" && (details.codexErrorInfo === "contextWindowExceeded" || REFUSED_INPUT.test(message));
}
