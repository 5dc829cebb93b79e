import type {
  CodexError,
  McpServerElicitationRequestParams,
  McpServerElicitationRequestResponse,
} from "@codex-harness/protocol";
import type { ApprovalRequest, Sender, TurnEvent } from "@codex-harness/runtime";
import type { TrajectoryEvent } from "./diagnostics.js";
import type { ChatOutcome } from "./outcome.js";
import type { Question } from "./question.js";

export interface Reply {
  /** The same on every attempt, so that a repeat can be told. */
  id: string;
  /** The ids of the messages that it answers. */
  inReplyTo: string[];
  /** Empty when there is only media. */
  text: string;
  /** Paths of images that Codex generated, and of files that the agent attached. */
  media: string[];
}

/** Later releases may add kinds, so deny those that you do not know. */
export type Approval = { id: string; conversationId: string; sender?: Sender } & (
  | ApprovalRequest
  /** Sending Codex's logs, which hold the conversation, to OpenAI. */
  | (Pick<ApprovalRequest, "threadId" | "itemId" | "reason"> & { kind: "diagnostics"; note: string })
);
export type ApprovalDecision = "allow-once" | "allow-always" | "deny";

/** An MCP server asks the user to fill in a form, or to open a URL. */
export type Elicitation = McpServerElicitationRequestParams & { conversationId: string; sender?: Sender };

/** How a turn ended. */
export type TurnEnd = Pick<
  ChatOutcome,
  "status" | "text" | "error" | "usage" | "subAgentUsage" | "threadId" | "turnId"
> & {
  /** The same on every attempt, so that a repeat can be told. */
  id: string;
  /** The messages that it had. A heartbeat has none. */
  messageIds: string[];
  sender?: Sender;
};

/** Something that the host should know of. Later releases may add types. */
export type NoticeBody =
  | {
      /** The thread has other tools than the bridge has now, Codex no longer has it or cannot read it, or it may still run a lost turn. */
      type: "toolsChanged" | "threadGone" | "threadDetached";
      threadId: string;
      /** Whether the conversation goes on in a new thread, seeded from the transcript. */
      replaced: boolean;
    }
  /** A branch runs on another model than its source last did. */
  | { type: "modelChanged"; from: string; to: string }
  /** Codex could not run one of the host's hooks. */
  | { type: "hookFailed"; error: CodexError }
  /** `beforeFinalize` did not pass this text, and the model could not be made to revise it. */
  | { type: "replyWithheld"; text: string; error: CodexError }
  /** A turn was cut, or failed for a passing reason, and goes on at `at`. `attempt` counts from 1. */
  | { type: "retrying"; messageIds: string[]; attempt: number; at: number; error: CodexError }
  /** With no `cwd` given, a conversation that worked in the host's folder now has one of its own. */
  | { type: "workspaceMoved"; cwd: string; message: string }
  /** The model's API refuses the thread's history. With `replaced`, a shorter one was answered, and is kept. */
  | { type: "historyRefused"; threadId: string; replaced: boolean; error: CodexError }
  /** An approval or a question can no longer be answered, so its buttons should come down. */
  | { type: "decisionExpired"; id: string; kind: "approval" | "question"; error: CodexError }
  | { type: "deliveryFailed"; reply: Reply; error: CodexError }
  | { type: "storeFailed"; error: CodexError };

export type Notice = NoticeBody & { conversationId: string };

/** What a chat product does for the bridge. Every member is optional, and a throw never breaks a turn. */
export interface Host {
  /**
   * Shows a reply to the user. The conversation waits for it.
   * After a throw, the reply is tried again, unless the error has `retryable: false`.
   */
  deliver?(conversationId: string, reply: Reply, context: { signal: AbortSignal }): unknown;
  /** Hears the end of every turn, at least once. */
  onOutcome?(conversationId: string, end: TurnEnd): unknown;
  /**
   * Anything but an "allow" in time is a decline. With "pending", the answer comes through `bridge.decide`.
   * The signal aborts when the prompt should be taken down.
   */
  approve?(
    request: Approval,
    context: { signal: AbortSignal },
  ): ApprovalDecision | "pending" | Promise<ApprovalDecision | "pending">;
  /** Without it, or without an answer in time, the request is declined. */
  elicit?(
    request: Elicitation,
    context: { signal: AbortSignal },
  ): McpServerElicitationRequestResponse | Promise<McpServerElicitationRequestResponse>;
  /** Shows a question. The answer goes to the question's own methods, or comes as the next message. */
  ask?(question: Question): unknown;
  /** Streamed text and progress. */
  onEvent?(conversationId: string, event: TurnEvent): unknown;
  onNotice?(notice: Notice): unknown;
  /** Each message between the bridge and Codex, with its secrets removed. */
  onTrajectory?(event: TrajectoryEvent): unknown;
}

export const HOST_FUNCTIONS: (keyof Host)[] = [
  "deliver",
  "onOutcome",
  "approve",
  "elicit",
  "ask",
  "onEvent",
  "onNotice",
  "onTrajectory",
];
