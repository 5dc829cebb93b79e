import type { CodexError } from "@codex-harness/protocol";

export interface DiagnosticsOptions {
  /** The host's name for where the conversation takes place. The reply shows it. */
  channel?: string;
  /** Whether to ask for approval and send Codex's logs to OpenAI. Default: true. */
  upload?: boolean;
  /** Writes a local bundle to this file. */
  exportTo?: string;
  signal?: AbortSignal;
}

export interface Diagnostics {
  status: "uploaded" | "exported" | "declined" | "failed";
  /** The reply for the user. */
  text: string;
  /** The threads whose logs were sent or exported. */
  threadIds: string[];
  error?: CodexError;
}

/** One message between the bridge and Codex, with its secrets removed. */
export interface TrajectoryEvent {
  /** As from `Date.now()`. */
  at: number;
  direction: "sent" | "received";
  kind: "request" | "reply" | "notification";
  /** For a reply, the method of its request. */
  method: string;
  threadId?: string;
  /** The params, the result or the error. */
  data: unknown;
}
