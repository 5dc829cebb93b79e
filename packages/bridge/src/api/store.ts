// What the bridge needs of a database. A store knows rows, order and ownership, and reads no state, body or result.
// Values are JSON, and any string is an id: it may be long, and hold a NUL or half a character.

/** What a conversation is doing. `waiting` is an idle one with messages that no turn has yet. */
export type ConversationState = "idle" | "waiting" | "running" | "asking" | "retrying";

export interface NewCommand {
  /** Names this one call. Posting it again changes nothing, even after the conversation was erased. */
  token: string;
  body: unknown;
  /** Set for a message or a note: what `find` knows it by. */
  messageId?: string;
  /** While another command of the conversation holds this key, this one is a duplicate and is not stored. */
  uniqueKey?: string;
  /** Set for what counts towards the conversation's limits: characters, and bytes of `data`. */
  size?: number;
  /** Set for a message: from when it counts as waiting, as from `Date.now()`. */
  dueAt?: number;
  /** A message's files. They are read only when asked for. */
  data?: Uint8Array;
}

/** The most that a conversation's commands with a `size` and no result may come to. */
export interface Limits {
  count: number;
  size: number;
}

export interface StoredCommand {
  token: string;
  /** Rises with each command of a conversation, and is never given twice, also not after a failover. */
  position: number;
  messageId?: string;
  /** Absent once it has a result, unless that was committed with `keepsBody`. */
  body?: unknown;
  result?: unknown;
}

export interface CommandResult {
  token: string;
  value: unknown;
  /** When the command's row may go. */
  expiresAt: number;
  /** Keeps the body and the data, so that it can be run again. */
  keepsBody?: boolean;
  /** Lets go of its `uniqueKey`. */
  freesKey?: boolean;
}

/** A row that is written once: an entry of the transcript, a reply, a tool's call, a piece of a rollout. */
export interface StoredRecord {
  kind: string;
  /** ASCII, and at most 200 characters. */
  name: string;
  index: number;
  value?: unknown;
  bytes?: Uint8Array;
}

/** All of a kind, unless it is narrowed. */
export interface RecordRange {
  kind: string;
  name?: string;
  /** The lowest index. */
  from?: number;
  /** Only lower indexes. */
  before?: number;
}

/** Records come by name and then by index. */
export interface RecordQuery extends RecordRange {
  limit: number;
  descending?: boolean;
}

/** What hosts and operators need to know of a conversation without reading its state. */
export interface Summary {
  activity: Exclude<ConversationState, "waiting">;
  /** The tokens of the messages that a turn has, and which so do not wait. */
  held: string[];
  /** The position up to which the owner has read the commands. A store keeps the highest that it was given. */
  seen: number;
  /** When a host that runs turns is next needed. A command past `seen` makes that now. */
  runAt?: number;
  /** When a host that delivers replies is next needed. */
  deliverAt?: number;
}

/** One atomic step of a conversation. */
export interface Commit {
  /** `undefined` leaves a conversation that is not listed, as before its first command or after it was erased. */
  state: unknown;
  summary: Summary;
  results?: CommandResult[];
  /** One with the kind, name and index of an earlier one replaces it. None lies in a range of `remove`. */
  records?: StoredRecord[];
  remove?: RecordRange[];
  /**
   * Removes all records, and of each command with a result or one of `results` all but its token and an empty result
   * of `blank`. Those go in a few minutes, and the conversation's row with them. `note` joins the store's `erasures`.
   * A commit that erases has no `records`.
   */
  erase?: { blank: unknown; note: unknown };
}

/** One host's ownership of one conversation. */
export interface Claim {
  readonly conversationId: string;
  /** Rises with each claim and each commit. A write with an old one is refused. */
  readonly epoch: number;
  /** As it was when it was claimed. */
  readonly state: unknown;
  /** Aborts once it is in doubt who owns the conversation, or what the store holds. */
  readonly signal: AbortSignal;
  /** Throws if the claim may have run out, as in a process that was frozen and whose timers have yet to fire. */
  check(): void;
  /** The commands past this position that have no result, in order. */
  inbox(after: number): Promise<StoredCommand[]>;
  /** One at a time. It waits out an outage while the claim holds. A failure aborts the signal. */
  commit(commit: Commit): Promise<void>;
  /** Never rejects. The conversation is next claimed when its last summary says, or when a command comes. */
  release(): Promise<void>;
}

export interface Wanted {
  /** How many conversations whose `runAt` has come. Those that have been due longest come first. */
  toRun: number;
  /** How many whose `deliverAt` has come. */
  toDeliver: number;
  /** Also these, if nobody owns them and they have a command past `seen`. */
  ids: string[];
}

export interface MemberListener {
  /** There may be conversations to claim. It comes soon after one falls due or is set free, and may come at any time. */
  onWork(): void;
  /** A conversation that this host owns may have a command that it has not read. */
  onCommand(claim: Claim): void;
  /** `peers` has changed. */
  onPeers(): void;
  /** Once for each outage. */
  onError(error: Error): void;
}

/** One host among those that share a store. */
export interface Member {
  /** What each other live host last announced. */
  readonly peers: readonly unknown[];
  announce(note: unknown): void;
  /** One at a time. A failure goes to `onError`, and gives none. The claims of a host that has gone silent end by themselves. */
  claim(wanted: Wanted): Promise<Claim[]>;
  /** Ends its claims. */
  leave(): Promise<void>;
}

export interface ConversationRow {
  id: string;
  state: ConversationState;
  /** How many messages no turn has yet. */
  waiting: number;
  /** When its last command came. */
  activeAt: number;
}

export interface ListQuery {
  /** `busy` is any but idle. Neither that nor any state but `idle` reads an idle conversation. */
  state?: ConversationState | "busy";
  activeBefore?: number;
  /** The id of the last row of the page before. */
  after?: string;
  limit: number;
}

/** A whole conversation, on its way in from another store or an older format. */
export interface Adoption {
  state: unknown;
  summary: Omit<Summary, "seen">;
  activeAt: number;
  /** In order. They keep their positions, which the state may name, or else are numbered from 1. */
  commands: (NewCommand & { position?: number; result?: Omit<CommandResult, "token"> })[];
  records: AsyncIterable<StoredRecord> | Iterable<StoredRecord>;
  /** Takes the place of an earlier adoption of the same commands, if nothing has been posted or committed since. */
  replaces?: boolean;
}

/** Where conversations are kept: `fileStore`, `memoryStore` or `postgresStore`. `storeConformance` tests one. */
export interface Store {
  /** Whether hosts in other processes can join. */
  readonly isShared: boolean;
  /** Where its files are, so that they can be hidden from the model. */
  readonly directory?: string;
  /** Readies it for reading, and changes nothing that is there. Each `open` has its `close`. Resolves to what tells this store from others. */
  open(): Promise<{ id: string }>;
  close(): Promise<void>;
  /** Makes this process a host, and migrates an older format. Call it before `open`; it needs none. */
  join(listener: MemberListener): Promise<Member>;

  /** Once it has rejected, the command can no longer be stored, unless it already is. A known token is `stored`. */
  post(conversationId: string, command: NewCommand, limits: Limits): Promise<"stored" | "duplicate" | "full">;
  /** Waits for a command's result, through any outage, until the signal aborts. */
  result(conversationId: string, token: string, signal: AbortSignal): Promise<unknown>;

  /** The latest command with this `messageId` that has not expired. */
  find(conversationId: string, messageId: string): Promise<StoredCommand | undefined>;
  data(conversationId: string, token: string): Promise<Uint8Array | undefined>;
  records(conversationId: string, query: RecordQuery): Promise<StoredRecord[]>;
  /** The record of the kind "decision" with this name, in whichever conversation. */
  decision(name: string): Promise<{ conversationId: string; value: unknown } | undefined>;
  /** Nothing for one that has neither a state nor a message that waits. Such a one is not listed either. */
  conversation(conversationId: string): Promise<(ConversationRow & { stored: unknown }) | undefined>;
  list(query: ListQuery): Promise<ConversationRow[]>;
  /** Over all conversations. `running` counts those with a turn; a message that is not due yet counts nowhere. */
  load(): Promise<{ running: number; waiting: number; oldestDueAt: number | undefined }>;
  /** The notes of the erasures from this time on, by the store's clock, oldest first. */
  erasures(since: number, limit: number): Promise<{ at: number; note: unknown }[]>;

  /** A conversation as it stands, for a copy. */
  export(conversationId: string): Promise<Adoption>;
  /** Stores a conversation that it does not have, and resolves to whether it did. It appears whole or not at all. */
  adopt(conversationId: string, adoption: Adoption): Promise<boolean>;
}
