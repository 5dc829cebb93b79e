import type { CodexError } from "@codex-harness/protocol";
import type { NoticeBody, Reply } from "../api/host.js";
import type { ChatOutcome } from "../api/outcome.js";
import type { QueueMode } from "../api/settings.js";
import type { CommandResult, Commit, RecordRange, StoredRecord } from "../api/store.js";
import type { EntryBody } from "../api/transcript.js";
import type { Command } from "./commands.js";
import type { Batch, BoundThread, Job, OpenDecision, Outgoing, State, StoredCall, Work } from "./state.js";

export type NewEntry = EntryBody & { turn?: string };

/** Why an attempt ended, where its outcome does not say. */
export type Cause =
  /** The host is closing. */
  | "handedOver"
  /** It did not begin, since the provider is down. */
  | "deferred"
  /** This host cannot run it, and another may. */
  | "hostFault"
  /** The provider answers other requests, and not this history. */
  | "refused";

/** All that can happen to a conversation. */
export type WorkEvent =
  /** `settled` says that the command has answered a decision that was open on this host. */
  | { type: "read"; command: Command; settled?: boolean }
  /** Every command that has come is read. */
  | { type: "caughtUp" }
  /** A new owner has read the inbox, and finds what the last one left. */
  | { type: "recovered" }
  /** What is next in line begins, or the job's next attempt does. `id` is for a new job. */
  | { type: "began"; id: string }
  /** Its profile is known, and with it which messages share its turn. */
  | { type: "gathered"; id: string; queueMode: QueueMode }
  /** The history was read before going on. These batches are in it. */
  | { type: "checked"; arrived: string[] }
  | { type: "sending"; threadId: string; takeover: Job["takeover"] }
  | { type: "started"; turnId: string }
  /** No message has come for a while. */
  | { type: "quiet"; clientId: string; queueMode: QueueMode }
  /** With `inDoubt`, Codex may have got the batch all the same. */
  | { type: "steerFailed"; clientId: string; inDoubt: boolean }
  /** With `afterAnswer`, the batches before it have had their reply. */
  | { type: "taken"; clientId: string; afterAnswer?: boolean }
  | { type: "spent"; spent: Job["spent"] }
  | { type: "recorded"; entries: NewEntry[] }
  | { type: "replied"; reply: Reply }
  | { type: "called"; index: number; call: StoredCall }
  | { type: "asked"; decision: OpenDecision }
  | { type: "decided"; id: string; wasUnapproved?: boolean }
  | { type: "attemptEnded"; outcome: ChatOutcome; cause?: Cause }
  /** The job's replies have had their first attempt, so its callers can be told. */
  | { type: "settled"; deliveryError?: CodexError }
  | { type: "taskEnded"; outcome: ChatOutcome }
  /** `threads` are the records of every thread that it has had. */
  | { type: "forgotten"; threads: StoredRecord[] }
  /** The first of a queue was delivered or given up, or else is tried again at `retryAt`. */
  | { type: "handed"; kind: Outgoing["type"]; retryAt?: number }
  | { type: "bound"; thread: BoundThread | undefined }
  | { type: "threadChanged"; threadId: string; changes: Partial<BoundThread> }
  | { type: "changed"; changes: Partial<Pick<State, "folder" | "branch" | "seedFrom" | "mayRunOn">> };

/** What the owner does at once. All else follows from the work, once that is committed. */
export type Effect =
  | { type: "interrupt" }
  | { type: "erased" }
  | { type: "steer"; batch: Batch }
  | { type: "notice"; notice: NoticeBody }
  /** A turn has ended for good. */
  | { type: "ended"; outcome: ChatOutcome; command: Command };

/** What the owner's options and the clock add to an event. */
export interface Rules {
  now: number;
  /** From 0 to 1, so that retries spread out. */
  jitter: number;
  /** 0 when a cut turn is lost, and a failure is final. */
  retryForMs: number;
  /** Whether the host hears of outcomes. */
  tellsEnds: boolean;
  replaceThreads: boolean;
}

export interface Change extends Work {
  results: CommandResult[];
  records: StoredRecord[];
  remove: RecordRange[];
  erase?: Commit["erase"];
  effects: Effect[];
}
