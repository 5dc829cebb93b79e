import type { CodexError } from "@codex-harness/protocol";
import type { Sender } from "@codex-harness/runtime";
import type { ToolCallResponse } from "@codex-harness/runtime/internal";
import type { Approval } from "../api/host.js";
import type { TurnContext } from "../api/options.js";
import type { Settings } from "../api/settings.js";
import type { EntryBody } from "../api/transcript.js";
import type { OpenDecision } from "./work.js";

export type InContext = <Value>(callback: () => Value) => Value;

type Without<Union, Key extends string> = Union extends unknown ? Omit<Union, Key> : never;
export type ApprovalSubject = Without<Approval, "id" | "conversationId" | "sender">;

/** A turn's `beforeFinalize`, for the ways in which text reaches the user. */
export interface Drafts {
  atStop(lastText: string, signal: AbortSignal): Promise<string | undefined>;
  require(text: string, signal: AbortSignal): Promise<void>;
}

/** Where and under what a turn runs. It is known once the thread is open. */
export interface TurnPlace {
  threadId: string;
  provider: string;
  cwd: string;
  /** Paths that the sandbox hides. */
  hidden: string[];
  approvalPolicy: Settings["approvalPolicy"];
  /** Whether Codex is certain to ask us before it applies a patch. */
  patchesAreAsked: boolean;
}

/** What tools, hooks and decisions get of the turn that they act for. A sub-agent keeps it after that turn has ended. */
export interface ActiveTurn {
  readonly conversationId: string;
  readonly kind: TurnContext["kind"];
  readonly sender: Sender | undefined;
  /** Aborts on a stop, and on `fail`. */
  readonly signal: AbortSignal;
  /** Runs a callback in the async context of the call that caused the turn's present work. */
  inContext: InContext;
  place: TurnPlace;
  /** By call id: the reasons for approvals that were left to Codex's own request. */
  readonly deferred: Map<string, string | undefined>;
  /** Absent when no `beforeFinalize` is in force. */
  drafts?: Drafts;
  /** What the agent has decided in a heartbeat. */
  heartbeat?: { notification?: string };
  /** Stops the turn, which then ends as failed. */
  fail(error: CodexError): void;
  record(...entries: EntryBody[]): void;
  /** Resolves after the first attempt to deliver, to its failure if it failed. */
  say(text: string, media: string[]): Promise<CodexError | undefined>;
  /** Resolves to nothing when the host has no handler, threw or did not answer in time. */
  approve(subject: ApprovalSubject, signal: AbortSignal): Promise<boolean | undefined>;
  /** Commits a call before it runs and its result after, and answers a repeated one from that record. */
  callOnce(callId: string, run: (tooLate: AbortSignal) => Promise<ToolCallResponse>): Promise<ToolCallResponse>;
  /** Commits that a decision is open, unless it has been since before an attach. `close` commits that it is over. */
  openDecision(decision: OpenDecision): Promise<OpenDecision & { close(): Promise<void> }>;
  /** Whether the turn runs on without this connection, so that its open decisions still stand. */
  readonly isSuspended: boolean;
  /** Aborts when another owner is to attach to the turn. */
  readonly handedOver: AbortSignal;
}
