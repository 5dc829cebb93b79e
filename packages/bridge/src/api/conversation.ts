import type { Input, Sender, Usage } from "@codex-harness/runtime";
import type { Diagnostics, DiagnosticsOptions } from "./diagnostics.js";
import type { ChatOutcome, HeartbeatOutcome } from "./outcome.js";
import type { Settings } from "./settings.js";
import type { ConversationState } from "./store.js";
import type { TranscriptPage, TranscriptQuery } from "./transcript.js";

/** Settings hold for this message only. With any but `queueMode`, it gets a turn of its own. */
export interface MessageOptions extends Settings {
  /** A message whose id the conversation has seen in the last 7 days runs nothing. */
  id?: string;
  sender?: Sender;
  /** When it falls due. Until then it holds nobody up. */
  at?: Date | number;
  /** They are stored with the message, and the model is told where to read them. At most 100, and 25 MiB in all. */
  files?: MessageFile[];
}

export interface MessageFile {
  /** Text, never a path. */
  name: string;
  data: Uint8Array | string;
}

export interface Status extends Settings {
  state: ConversationState;
  /** How many messages no turn has yet. */
  waiting: number;
  /** What all of its turns have used. */
  usage: Usage;
  threadId?: string;
  /** For a branch, its source. */
  branchOf?: string;
}

export interface Receipt {
  id: string;
  /** The conversation had this id already. */
  duplicate: boolean;
}

export interface Undone {
  /** False when there was no turn to undo. */
  undone: boolean;
  /** What to tell the user. */
  text: string;
}

export interface SendOptions extends MessageOptions {
  /** Takes the message back or, once a turn has it, interrupts that turn. */
  signal?: AbortSignal;
}

export interface CompactOptions {
  signal?: AbortSignal;
  /** Default: 300,000. */
  timeoutMs?: number;
}

export interface HeartbeatOptions {
  /** Default: "Heartbeat." */
  prompt?: string;
  signal?: AbortSignal;
}

/** A handle on one conversation. It holds no state, so make one whenever you need it. */
export interface Conversation {
  readonly id: string;
  /** Resolves with the outcome of the turn that took the message up, once its reply is stored and delivered. It never rejects. */
  send(input: Input, options?: SendOptions): Promise<ChatOutcome>;
  /** Resolves once the message is stored. It then outlives this process. */
  enqueue(input: Input, options?: MessageOptions): Promise<Receipt>;
  /** Waits for the outcome of a message, or gives the stored one. Rejects for an id that it does not know. */
  outcome(id: string): Promise<ChatOutcome>;
  /** Tells the model what was said, and starts no turn. Resolves once it is stored. */
  note(text: string, options?: Pick<MessageOptions, "id" | "sender">): Promise<Receipt>;
  /** Takes a message back. Resolves to whether it was still waiting. */
  cancel(id: string): Promise<boolean>;
  /** Puts a message that did not complete in line again, under the same id. */
  retry(id: string): Promise<Receipt>;
  /** After the work that is in line, takes the last turn out of the model's history. Files stay as they are. */
  undo(): Promise<Undone>;
  /** Has Codex compact the thread, after the work that is in line. It succeeded only if `status` is `completed`. */
  compact(options?: CompactOptions): Promise<ChatOutcome>;
  /** Gives the agent a turn of its own, after the work that is in line. Only a notification is delivered. */
  heartbeat(options?: HeartbeatOptions): Promise<HeartbeatOutcome>;
  /** Asks for approval and sends Codex's logs of this conversation to OpenAI, or writes a local bundle, or both. */
  diagnostics(note: string, options?: DiagnosticsOptions): Promise<Diagnostics>;
  /** After the work that is in line, goes on in a new thread that is seeded from the transcript. */
  reseed(): Promise<void>;
  /** Ends the turn and all that earlier ones left running, and gives each waiting message back as `undelivered`. */
  stop(): Promise<void>;
  /** Stops, and begins again with an empty thread. The transcript and the settings stay. */
  reset(): Promise<void>;
  /** Stops, and erases the conversation: its records, its own folder and every thread that it has had. */
  forget(): Promise<void>;
  /** Changes settings from the next turn on, and stores them. `undefined` goes back to the bridge's default. */
  configure(changes: Settings): Promise<void>;
  status(): Promise<Status>;
  transcript(query?: TranscriptQuery): Promise<TranscriptPage>;
}
