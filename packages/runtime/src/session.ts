import type { CodexError } from "@codex-harness/protocol";
import type { Activity } from "./reviewer/activity.js";
import type { ReviewerOptions } from "./reviewer/options.js";
import type { Outcome } from "./turn/outcome.js";

export interface LaunchRequest extends ReviewerOptions {
  /** An interactive launch always gets a terminal. */
  kind: "review" | "interactive";
  prompt?: string;
  /** For a terminal only: a review on app-server never asks. Default: "never". */
  approvalPolicy?: "untrusted" | "on-request" | "never";
}

/** A running Codex, on either transport. */
export interface Session {
  /** Without one, `onOutput` hears nothing, and `write` and `resize` throw `no_terminal`. */
  readonly hasTerminal: boolean;
  readonly pid: number;
  readonly activity: Activity;
  /** Resolves to the cause once the process is gone. */
  readonly closed: Promise<CodexError>;
  /** Resolves when the prompt has been handed over, not when it is answered. */
  send(prompt: string): Promise<void>;
  /** Resolves when no turn runs or the process has died. Only app-server can give the last outcome. */
  waitForIdle(): Promise<Outcome | undefined>;
  onOutput(listener: (data: string) => void): () => void;
  /** Raw keystrokes. */
  write(data: string): void;
  resize(columns: number, rows: number): void;
  close(reason?: CodexError): Promise<void>;
}

export type PtyLauncher = (request: LaunchRequest) => Promise<Session>;
