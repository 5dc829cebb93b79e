import type { Store } from "./store.js";

/** The key under which a store offers a ledger for many hosts. Each call gives one host its own. */
export const SHARED_LEDGER: unique symbol = Symbol.for("codex-harness.shared-ledger");

export interface SharedStore extends Store {
  [SHARED_LEDGER](): SharedLedger;
  /** For a conversation that no host owns yet. */
  rolloutsOf(conversationId: string): Rollouts;
  /** Ends a copy in one step, after which hosts may take the conversation up. */
  adopt(conversationId: string, adoption: ImportedConversation): Promise<void>;
}

export interface ImportedConversation {
  /** The messages whose ids the conversation has seen. One with no result is in its work. */
  messages: { id: string; result?: unknown; expiresAt?: number }[];
  rememberMs: number;
  unfinished: boolean;
  /** The record whose revision is raised. */
  mark: string;
}

export const isShared = (store: Store): store is SharedStore => SHARED_LEDGER in store;

/** A stretch of one of the files that a thread needs. */
export interface RolloutPart {
  /** The file's path below the Codex home. */
  name: string;
  offset: number;
  bytes: Uint8Array;
}

/** The rollouts of one conversation. */
export interface Rollouts {
  /** In the order of their offsets. */
  read(threadId: string): Promise<RolloutPart[]>;
  /**
   * With `only`, the parts of the conversation's other threads are dropped. With `withNext`, another write is about to
   * follow, and the part may wait for it.
   */
  append(threadId: string, part: RolloutPart, options: { only: boolean; withNext?: boolean }): Promise<void>;
}

export interface PostedCommand {
  /** Its place among the conversation's commands. */
  position: number;
  /** Absent once an owner has taken it. */
  body?: unknown;
  id: string;
}

/**
 * One host's ownership of one conversation. Its writes are made in the order of the calls, and none is made once the
 * ownership has ended.
 */
export interface Lease {
  readonly conversationId: string;
  readonly store: Store;
  readonly rollouts: Rollouts;
  readonly signal: AbortSignal;
  /** Throws if the lease may have run out, as in a process that was frozen and whose timers have yet to fire. */
  check(): void;
  /** The commands past `position` that have no result, in order. */
  commandsAfter(position: number): Promise<PostedCommand[]>;
  /** Erases the commands up to `position`, which are never handed out again. */
  markTaken(position: number): Promise<void>;
  answer(position: number, result: unknown): Promise<void>;
  /** Says which decisions `conversationOf` should find here. */
  listDecisions(ids: string[]): Promise<void>;
  /** With `unfinished`, or with commands past `seen`, another owner is wanted. */
  release(state: { unfinished: boolean; seen: number }): Promise<void>;
}

export interface LedgerHost {
  /** How many more conversations this host would take now. */
  room(): number;
  hasFreePlace(): boolean;
  /** The host has come to own the conversation, or a command has come for one that it owns. */
  onWork(lease: Lease): void;
  /** `othersHaveRoom` has changed. */
  onRoomChanged(): void;
  onError(error: Error): void;
}

export interface Posting {
  id: string;
  body: unknown;
  /** A message counts towards the conversation's limits, and its id is remembered this long after its result. */
  message?: { characters: number; maxCharacters: number; maxCount: number; rememberMs: number };
  /** Whether this host should claim the conversation if nobody owns it, with or without room. */
  claim: boolean;
}

/** Where many hosts post commands and claim conversations. */
export interface SharedLedger {
  readonly othersHaveRoom: boolean;
  join(host: LedgerHost): Promise<void>;
  /** Resolves to nothing when the conversation is full. */
  post(conversationId: string, posting: Posting): Promise<{ position: number; duplicate: boolean } | undefined>;
  positionOf(conversationId: string, id: string): Promise<number | undefined>;
  /** Waits for a command's result, through any outage, until the signal aborts. */
  result(conversationId: string, position: number, options: { signal: AbortSignal; claim: boolean }): Promise<unknown>;
  conversationOf(decisionId: string): Promise<string | undefined>;
  /** Looks for work now, since the host has more room. */
  look(): void;
  leave(): Promise<void>;
}
