import type { UserInput } from "@codex-harness/protocol";
import type { Sender } from "@codex-harness/runtime";
import type { ToolCallResponse } from "@codex-harness/runtime/internal";
import type { TraceContext } from "@codex-harness/transport";
import type { ApprovalDecision, Reply } from "../api/host.js";
import type { QueueMode, Settings } from "../api/settings.js";
import type { StoredOutcome } from "./stored-outcome.js";

/** An answer to an open approval or question. */
export type Verdict = { decision: ApprovalDecision } | { reply: string | Record<string, string> };

/** The span of the call that posted a job. Only a host with a tracer stores one. */
export interface JobTrace extends TraceContext {
  postedAt: number;
}

export interface Message {
  type: "message";
  id: string;
  /** Whether it outlives its process. */
  durable: boolean;
  input: UserInput[];
  /** Absent when the profile decides. */
  queueMode?: QueueMode;
  sender?: Sender;
  /** Present when it has settings of its own, and so shares its turn with no other message. */
  settings?: Settings;
  trace?: JobTrace;
}

/** Work that needs the conversation to itself. */
export type Task = { id: string; durable: boolean; trace?: JobTrace } & (
  | { type: "heartbeat"; prompt: string }
  | { type: "compact"; timeoutMs: number }
  | { type: "reseed" | "reset" | "forget" | "undo" | "sweep" | "hold" }
);

export type Job = Message | Task;

/** Messages that go to Codex together. */
export interface Batch {
  /** Comes back in the `userMessage` item, which is the proof that the model has the text. */
  clientId: string;
  messages: Message[];
  /** `sent` is committed before Codex is asked, so from then on the model may have them. */
  state: "waiting" | "sent" | "taken";
}

/** The job that runs. */
export interface Running {
  job: Job;
  /** The first begins the turn, and the others were steered in. A task has none. */
  batches: Batch[];
  /** The messages that waited when it began, and so may share its turn, but overtake nothing. */
  sharers: string[];
  threadId?: string;
  turnId?: string;
  /** What the next owner does with a turn on a shared server, which outlives its host. Hooks cannot be handed over. */
  takeover?: "attach" | "interrupt";
  /** For a turn that can be attached to: fingerprints of what it has recorded, which an attach replays. */
  recorded?: string[];
  /** A close leaves durable messages that the model has not seen for the next start. A stop gives them back. */
  stopping?: "stop" | "close";
  /** After one refused steer, a later message must not overtake the refused one. */
  closedToSteering?: boolean;
  /** The latest calls to host tools. One with no response is running, or its result is unknown. */
  calls: { callId: string; response?: ToolCallResponse }[];
}

export interface OpenDecision {
  id: string;
  kind: "approval" | "question";
  /** Tells the same request when Codex repeats it after an attach. */
  key?: string;
  /** An answer that came while nobody was attached. */
  verdict?: Verdict;
}

export type Outgoing = { id: string; durable: boolean; since: number; failures: number; trace?: TraceContext } & (
  | { type: "reply"; reply: Reply }
  | { type: "end"; outcome: StoredOutcome; messageIds: string[]; sender?: Sender }
);

/** The outcome of a durable job, which also marks its id as seen. */
export interface Settled {
  id: string;
  at: number;
  outcome: StoredOutcome;
}

/** All that is unfinished in one conversation. */
export interface Work {
  inbox: Job[];
  running?: Running;
  decisions: OpenDecision[];
  outbox: Outgoing[];
  /** The latest outcomes. Older ones move to an archive. */
  settled: Settled[];
  /** By part of that archive: when its oldest outcome was settled. */
  archive: Record<string, number>;
}

export const NO_WORK: Work = { inbox: [], decisions: [], outbox: [], settled: [], archive: {} };

/** How long an id is remembered. */
export const REMEMBER_MS = 7 * 86_400_000;

export const isMessage = (job: Job): job is Message => job.type === "message";
export const needsModel = ({ type }: Job): boolean => type === "message" || type === "heartbeat" || type === "compact";
export const messagesOf = (running: Running | undefined): Message[] =>
  running?.batches.flatMap(({ messages }) => messages) ?? [];
export const isDurable = (running: Running | undefined): boolean =>
  Boolean(running?.job.durable) || messagesOf(running).some(({ durable }) => durable);

export function isUnfinished({ inbox, running, decisions, outbox }: Work): boolean {
  return running !== undefined || inbox.length + decisions.length + outbox.length > 0;
}

/** Whether a job waits or runs. */
export function holds({ inbox, running }: Work, id: string): boolean {
  return running?.job.id === id || [...inbox, ...messagesOf(running)].some((job) => job.id === id);
}
