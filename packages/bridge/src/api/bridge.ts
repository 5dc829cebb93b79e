import type { Codex } from "@codex-harness/runtime";
import type { HistoryOptions, Supervisor } from "@codex-harness/supervision";
import type { Conversation } from "./conversation.js";
import type { ApprovalDecision } from "./host.js";
import type { Question } from "./question.js";

export interface Bridge extends AsyncDisposable {
  /** Any string is an id. */
  conversation(id: string): Conversation;
  /**
   * Carries a thread of the supervised home on in a conversation, without touching it. A thread that has a
   * branch already gives that conversation, whatever id is asked for.
   */
  continueAsBranch(threadId: string, conversationId?: string, limits?: HistoryOptions): Promise<Conversation>;
  /** The catalog of the supervised home. Its `archive` respects this bridge's conversations. Absent when supervision is off. */
  readonly supervisor: Omit<Supervisor, "close" | typeof Symbol.asyncDispose> | undefined;
  /** The ids of all stored conversations. */
  conversations(): Promise<string[]>;
  /** An open question by its id, for a button that carries only that. */
  question(id: string): Question | undefined;
  /** Settles an open approval. Resolves to whether this call did. */
  decide(approvalId: string, decision: ApprovalDecision): Promise<boolean>;
  /** Settles an open question, as `question.answer` does. Resolves to whether this call did. */
  answer(questionId: string, reply: string | Record<string, string>): Promise<boolean>;
  /** A typed request to the bridge's own server, such as `model/list`. */
  readonly request: Codex["request"];
  /** The latest traffic with Codex as JSON Lines, with secrets removed. It needs the option `trajectory`. */
  trajectory(): string;
  /** Starts no more turns, lets those that run finish for up to `timeoutMs` (30,000), delivers, and closes. */
  drain(options?: { timeoutMs?: number }): Promise<void>;
  /** Stops every turn, ends the servers and closes the store. Durable messages that wait are there for the next start. */
  close(): Promise<void>;
}
