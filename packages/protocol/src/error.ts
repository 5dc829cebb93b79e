/** docs/errors.md says what to do about each. Later releases may add codes. */
export type ErrorCode =
  | "invalid_option"
  | "invalid_config"
  | "invalid_params"
  | "invalid_reply"
  | "invalid_schema"
  | "invalid_output"
  | "input_too_large"
  | "binary_not_found"
  | "version_unsupported"
  | "install_failed"
  | "schema_unavailable"
  | "not_logged_in"
  | "folder_not_found"
  | "process_exited"
  | "connection_closed"
  | "frame_too_large"
  | "request_timeout"
  | "aborted"
  | "overloaded"
  | "unsupported"
  | "rpc_error"
  | "thread_not_found"
  | "thread_held"
  | "thread_archived"
  | "thread_closed"
  | "no_active_turn"
  | "not_steerable"
  | "hooks_untrusted"
  | "containment_failed"
  | "sandbox_broken"
  | "reaped"
  | "no_terminal"
  | "terminal_blocked"
  | "store_locked"
  | "store_conflict"
  | "store_damaged"
  | "store_failed"
  | "delivery_failed"
  | "queue_full"
  | "still_queued"
  | "message_not_found"
  | "host_failed"
  | "action_refused"
  | "branch_locked"
  | "branch_unavailable"
  | "turn_failed"
  | "turn_interrupted"
  | "turn_timeout"
  | "turn_stalled"
  | "budget_exceeded"
  | "turn_unconfirmed";

export interface ErrorOptions {
  cause?: unknown;
  /** Whether the same work may succeed if it is sent again. */
  retryable?: boolean;
  /** Facts for programs, such as `exitCode`, `stderr`, `rpcCode`, `path` or `codexErrorInfo`. */
  details?: Record<string, unknown>;
}

const BRAND = Symbol.for("codex-harness.CodexError");

/** The one class of failure in every codex-harness package. */
export class CodexError extends Error {
  override readonly name = "CodexError";
  readonly code: ErrorCode;
  readonly retryable: boolean;
  readonly details: Record<string, unknown>;

  constructor(code: ErrorCode, message: string, { cause, retryable = false, details = {} }: ErrorOptions = {}) {
    super(message, cause === undefined ? undefined : { cause });
    this.code = code;
    this.retryable = retryable;
    this.details = details;
    Object.defineProperty(this, BRAND, { value: true });
  }

  /** Makes `instanceof` hold when a project has two copies of this package. */
  static override [Symbol.hasInstance](value: unknown): value is CodexError {
    return typeof value === "object" && value !== null && BRAND in value;
  }

  toJSON(): Pick<CodexError, "code" | "message" | "retryable" | "details"> {
    return { code: this.code, message: this.message, retryable: this.retryable, details: this.details };
  }
}
