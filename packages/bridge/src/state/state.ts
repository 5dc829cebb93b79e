// What is stored of a conversation. A change to these shapes needs a migration, and a fixture of the old format.
import type { Sender, Usage } from "@codex-harness/runtime";
import { NO_USAGE } from "@codex-harness/runtime/internal";
import type { TraceContext } from "@codex-harness/transport";
import type { Reply } from "../api/host.js";
import type { Settings } from "../api/settings.js";
import type { Branch } from "./branch.js";
import type { Command, Verdict } from "./commands.js";
import type { ErrorJson, StoredOutcome } from "./stored-outcome.js";

/** Fingerprints of the prompt that the model last got, so that only changes are sent again. */
export interface SentInstructions {
  turn?: string;
  attachment?: string;
  /** The last turn had heartbeat guidance. */
  heartbeat?: boolean;
  /** A compaction between turns has dropped the text that was injected. */
  compacted?: boolean;
}

/** One of the files that a thread needs, as far as the store has it. */
export interface RolloutFile {
  /** Its path below the Codex home. */
  path: string;
  size: number;
  /** The SHA-256, in hex, of its last 4,096 bytes. Without it, the home's copy is replaced. */
  tail?: string;
}

export interface BoundThread {
  id: string;
  /** The fingerprint of the tools that it was started with. */
  tools: string;
  told?: SentInstructions;
  /** Set once Codex has saved a turn of it. */
  hadTurn?: boolean;
  /** Absent until the store has any of it. Until then the home's copy counts. The thread's own file is last. */
  rollout?: RolloutFile[];
  /** It has the notes that are before this entry of the transcript. */
  noted?: number;
  /** Its last turn that completed, and the size of the transcript after it. */
  good?: { turnId: string; entries: number };
  /** Its last turn, if that failed. `from` is the first entry since one completed. */
  failed?: { turn: string; from: number; isRefused?: boolean; isFull?: boolean };
  /** It comes from a release in which conversations worked in the host's folder, and has had no turn since. */
  workedInHostFolder?: true;
}

/** Messages that go to Codex together. */
export interface Batch {
  /** Comes back in the `userMessage` item, which is the proof that the model has the text. */
  clientId: string;
  tokens: string[];
  /** `sent` is committed before Codex is asked, so from then on the model may have them. */
  state: "waiting" | "sent" | "taken";
  /** They were sent before a cut, and nobody has looked in the history since. */
  inDoubt?: boolean;
  /** Whether the transcript has them. */
  recorded?: boolean;
  /** They had their reply before a later batch was taken. */
  answered?: boolean;
}

/** The command that has the conversation to itself, through all its attempts. */
export interface Job {
  token: string;
  /** Marks its entries. It is the client id of its first batch. */
  id: string;
  /** `running` is committed before anything that could end the host. `ended` waits for its first deliveries. */
  phase: "running" | "retrying" | "ended";
  /** The first begins the turn, and the others were steered in. A task has none. */
  batches: Batch[];
  /** Messages up to this position waited when it began, and so may share its turn, but overtake nothing. */
  sharesUpTo: number;
  /** The size of the transcript when it began. */
  from?: number;
  /** Set once Codex may have been asked. */
  threadId?: string;
  turnId?: string;
  /** What the next owner does with a turn on a shared server, which outlives its host. Hooks cannot be handed over. */
  takeover?: "attach" | "interrupt";
  /** Fingerprints of what it has recorded from the turn's items, which an attach plays again. */
  said?: string[];
  stopping?: boolean;
  /** Whether an approval was open at the cut. Its end is committed before Codex hears it, so the step was not taken. */
  wasUnapproved?: boolean;
  /** After one refused steer, a later message must not overtake the refused one. */
  closedToSteering?: boolean;
  /** Its calls to host tools are the records from the first index up to the second. */
  calls: [number, number];
  /** What its earlier attempts have used. */
  spent?: { usage: Usage; subAgentUsage: Usage; steps: number };
  retry?: { since: number; at: number; failures: number; crashes: number; error: ErrorJson; wasCut?: boolean };
  /** While a shorter history is tried: which one, and the thread to go back to. */
  trial?: { rung: number; original: BoundThread };
  /** With the phase `ended`. */
  outcome?: StoredOutcome;
}

export interface OpenDecision {
  id: string;
  kind: "approval" | "question";
  /** Tells the same request when Codex repeats it after an attach. */
  key?: string;
  sender?: Sender;
  /** Only a message past this position can answer it. */
  after?: number;
  /** An answer that came while nobody was attached. */
  verdict?: Verdict;
}

/** The value of a record of the kind "reply" or "end". */
export type Outgoing = { id: string; since: number; trace?: TraceContext } & (
  | { type: "reply"; reply: Reply }
  | { type: "end"; outcome: StoredOutcome; messageIds: string[]; sender?: Sender }
);

/** The records from `first` up to `next` wait to be handed to the host. */
export interface Queue {
  first: number;
  next: number;
  /** Of the first. */
  failures: number;
  retryAt?: number;
}

/** It stays small however much waits. */
export interface State {
  format: 2;
  /** Names the conversation's own folder. It is random, and given with the first turn. */
  folder?: string;
  /** Absent before the first turn and after a reset. */
  thread?: BoundThread;
  branch?: Branch;
  /** What `configure` has changed. */
  settings: Settings;
  /** How many entries the transcript has. */
  entries: number;
  /** The first entry that a new thread may be given. A reset moves it to the end. */
  seedFrom: number;
  /** The index of the last note, if there is any. */
  lastNote?: number;
  usage: Usage;
  turnEndedAt?: number;
  job?: Job;
  decisions: OpenDecision[];
  outbox: Record<Outgoing["type"], Queue>;
  /** Set while a turn that nobody follows may still be running on a shared server. */
  mayRunOn?: { turnId?: string };
  /** Why the records of an older format could not be read. Only `forget` mends that. */
  damage?: string;
}

const EMPTY: Queue = { first: 0, next: 0, failures: 0 };

export const NEW_STATE: State = {
  format: 2,
  settings: {},
  entries: 0,
  seedFrom: 0,
  usage: NO_USAGE,
  decisions: [],
  outbox: { reply: EMPTY, end: EMPTY },
};

/** All that an owner knows: the state, and the commands that have no result yet, in order. */
export interface Work {
  state: State;
  inbox: Command[];
}

/** The kinds of record, and what each holds. `name` is empty and `index` 0 where nothing is said. */
export type RecordKind =
  /** An `Entry` of the transcript, by its index. */
  | "entry"
  /** An `Outgoing`, by its place in the queue. */
  | Outgoing["type"]
  /** A `StoredCall` of the job. */
  | "call"
  /** Bytes of a file of `BoundThread.rollout`, by offset. The name is `THREAD_ID/N` for its Nth file, from 0. */
  | "rollout"
  /** Named by the id of a thread that the conversation has had, sub-agents' included. The value is `{ at, home }`. */
  | "thread"
  /** An `OpenDecision`, named by its id. */
  | "decision"
  /** Named by the fingerprint of what "allow-always" was given for. The value is `{ until }`. */
  | "allowed";

/** A call to a host tool. One with no response is running, or its result is unknown. */
export interface StoredCall {
  /** The provider's id, which other calls may have too. */
  callId: string;
  /** The id that the tool was given. The first release gave it the provider's. */
  ownId?: string;
  name: string;
  /** The fingerprint of its arguments. */
  input: string;
  /** When it was made. Absent once a cut has kept its result from the model. */
  at?: number;
  response?: { success: boolean; contentItems: object[] };
}
