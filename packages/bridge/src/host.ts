import type { CodexError } from "@codex-harness/protocol";
import type { ApprovalRequest, TurnEvent } from "@codex-harness/runtime";
import type { Question } from "./decisions/questions.js";
import type { TrajectoryEvent } from "./diagnostics/trajectory.js";

export interface Reply {
  /** Empty when there is only media. */
  text: string;
  /** Paths of images that Codex generated, and of files that the agent attached. */
  media: string[];
}

/** Later releases may add kinds, so deny those that you do not know. */
export type Approval = { conversationId: string } & (
  | ApprovalRequest
  | (Pick<ApprovalRequest, "threadId" | "itemId" | "reason"> &
      (
        | {
            kind: "tool";
            /** `beforeToolCall` required it, or Codex asks for more than the sandbox allows. */
            askedBy: "hook" | "codex";
            tool: string;
            input: unknown;
          }
        /** Sending Codex's logs, which hold the conversation, to OpenAI. */
        | { kind: "diagnostics"; note: string }
      ))
);
export type ApprovalDecision = "allow-once" | "allow-always" | "deny";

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
  /** `maxRevisions` is used up, so a draft goes out that `beforeFinalize` has not seen. */
  | { type: "revisionsExhausted"; error: CodexError }
  /** The model's API refuses the thread's history, or it no longer fits the context window. */
  | { type: "historyRefused"; threadId: string; replaced: boolean; error: CodexError }
  | { type: "deliveryFailed"; reply: Reply; error: CodexError }
  | { type: "storeFailed"; error: CodexError };

export type Notice = NoticeBody & { conversationId: string };

/** What a chat product does for the bridge. Every member is optional, and a throw never breaks a turn. */
export interface Host {
  /** Shows a reply to the user. The conversation waits for it, so do not wait for the conversation in here. */
  deliver?(conversationId: string, reply: Reply, context: { signal: AbortSignal }): unknown;
  /** Anything but an "allow" in time is a decline. The signal aborts when the prompt should be taken down. */
  approve?(request: Approval, context: { signal: AbortSignal }): ApprovalDecision | Promise<ApprovalDecision>;
  /** Shows a question. The answer goes to the question's own methods, or comes as the next message. */
  ask?(question: Question): unknown;
  /** Streamed text and progress. */
  onEvent?(conversationId: string, event: TurnEvent): unknown;
  onNotice?(notice: Notice): unknown;
  /** Each message between the bridge and Codex, with its secrets removed. */
  onTrajectory?(event: TrajectoryEvent): unknown;
}
