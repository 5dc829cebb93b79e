import type { Codex } from "@codex-harness/runtime";
import type { HistoryOptions, Supervisor } from "@codex-harness/supervision";
import type { Conversation } from "./conversation.js";
import type { ApprovalDecision } from "./host.js";
import type { Decider, Question } from "./question.js";
import type { ConversationState } from "./store.js";

export interface ListedConversation {
  id: string;
  state: ConversationState;
  /** How many messages no turn has yet. */
  waiting: number;
  /** When it was last asked anything, as from `Date.now()`. */
  activeAt: number;
}

/** The counts are those of the whole store. */
export interface Health {
  /** Whether this host takes work: its store answers, its Codex is sound, and it is not closing. */
  ready: boolean;
  running: number;
  /** The messages that are due, and that no turn has yet. */
  waiting: number;
  oldestWaitingMs: number;
  /** Why it is not ready. */
  reason?: string;
}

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
  /** Reads the stored conversations page by page. `busy` is every state but `idle`. */
  list(filter?: { state?: ConversationState | "busy" }): AsyncIterable<ListedConversation>;
  /** It never rejects. */
  health(): Promise<Health>;
  /** A question that is open on this host, by its id, for a button that carries only that. */
  question(id: string): Question | undefined;
  /** Settles an open approval. Resolves to whether this call did. */
  decide(approvalId: string, decision: ApprovalDecision, by?: Decider): Promise<boolean>;
  /** Settles an open question, as `question.answer` does. Resolves to whether this call did. */
  answer(questionId: string, reply: string | Record<string, string>, by?: Decider): Promise<boolean>;
  /** A typed request to the bridge's own server, such as `model/list`. */
  readonly request: Codex["request"];
  /** The latest traffic with Codex as JSON Lines, with secrets removed. It needs the option `trajectory`. */
  trajectory(): string;
  /** Starts no more turns, lets those that run finish for up to `timeoutMs` (30,000), delivers, and closes. */
  drain(options?: { timeoutMs?: number }): Promise<void>;
  /** Cuts every turn, ends the servers and closes the store. The next start, or another host, goes on with them. */
  close(): Promise<void>;
}
