import type { CodexError } from "@codex-harness/protocol";
import type { ToolCallResponse } from "@codex-harness/runtime/internal";
import type { Reply } from "../api/host.js";
import type { ChatOutcome } from "../api/outcome.js";
import type { QueueMode } from "../api/settings.js";
import type { EntryBody } from "../api/transcript.js";
import type { Batch, Job, Message, OpenDecision, Outgoing, Running, Verdict, Work } from "./work.js";

/** All that can happen to a conversation's work. */
export type WorkEvent =
  | { type: "posted"; job: Job }
  /** The message has answered a question of the turn that runs. */
  | { type: "joined"; message: Message }
  | { type: "withdrawn"; id: string }
  | { type: "stopped" }
  /** With `leavesTurn`, the running job is the next owner's to go on with. */
  | { type: "closed"; leavesTurn?: boolean }
  /** The job at the head of the inbox begins. */
  | { type: "began" }
  /** Its profile is known. `ids` are the sharers that can still be sent. */
  | { type: "gathered"; clientId: string; ids: string[]; queueMode: QueueMode }
  | { type: "sending"; threadId: string; takeover?: Running["takeover"] }
  | { type: "started"; turnId: string }
  /** No message has come for a while. */
  | { type: "quiet"; clientId: string; queueMode: QueueMode }
  /** With `doubt`, Codex may have got the batch all the same. */
  | { type: "steerFailed"; clientId: string; doubt?: CodexError }
  | { type: "taken"; clientId: string }
  | { type: "recorded"; entries: NewEntry[] }
  | { type: "replied"; reply: Reply }
  | { type: "toolCalled"; callId: string; response?: ToolCallResponse }
  | { type: "asked"; decision: OpenDecision }
  | { type: "answered"; id: string; verdict: Verdict }
  | { type: "decided"; id: string }
  /** `endId` is given when the host is to hear of it. */
  | { type: "ended"; outcome: ChatOutcome; endId?: string }
  | { type: "delivered"; id: string }
  | { type: "deliveryFailed"; id: string; error: CodexError }
  | { type: "archived"; ids: string[]; archive: Work["archive"] }
  | { type: "forgotten" };

export type NewEntry = EntryBody & { turn?: string; at?: number };

/** What has to be done once the change is committed. Entries are part of that commit. */
export type Effect =
  | { type: "record"; entries: NewEntry[] }
  | { type: "interrupt" }
  | { type: "steer"; batch: Batch }
  /** Whoever waits for the job is told. */
  | { type: "settle"; id: string; outcome: ChatOutcome }
  | { type: "giveUp"; item: Outgoing; error: CodexError };

export interface Change {
  work: Work;
  effects: Effect[];
}
