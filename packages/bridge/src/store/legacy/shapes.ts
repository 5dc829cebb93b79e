// The records of format 1, as far as they are read. Each is a JSON value under a conversation's id and a name.
import type { Entry } from "../../api/transcript.js";
import type { ControlBody, MessageBody, TaskBody } from "../../state/commands.js";
import type { Batch, BoundThread, Job, OpenDecision, Outgoing, State, StoredCall } from "../../state/state.js";

/** Named "binding". */
export interface OldBinding extends Pick<State, "branch" | "settings" | "seedFrom"> {
  thread?: Pick<BoundThread, "id" | "tools" | "hadTurn"> & { told?: BoundThread["told"] & { thread?: string } };
  earlierThreads?: string[];
}

export type OldMessage = MessageBody & { durable: boolean };
export type OldJob = OldMessage | ((TaskBody | { type: "sweep" }) & { id: string; durable: boolean });

export interface OldRunning extends Pick<Job, "threadId" | "turnId" | "takeover" | "closedToSteering"> {
  job: OldJob;
  batches: (Pick<Batch, "clientId" | "state"> & { messages: OldMessage[] })[];
  recorded?: string[];
  stopping?: "stop" | "close";
  calls: Pick<StoredCall, "callId" | "response">[];
}

/** Records named "outcomes-X" hold the older ones. */
export interface OldSettled {
  id: string;
  at: number;
  outcome: unknown;
}

/** Named "work". */
export interface OldWork {
  work: {
    inbox: OldJob[];
    running?: OldRunning;
    decisions: OpenDecision[];
    outbox: (Outgoing & { durable: boolean; failures: number })[];
    settled: OldSettled[];
  };
  /** The entries of the last commit, which the pages named "mirror-N" may lack. */
  tail?: { from: number; entries: (Omit<Entry, "index" | "at"> & { at?: number })[] };
}

/** What a host posted to PostgreSQL. */
export type OldCommand =
  | { type: "job"; job: OldJob }
  | { type: "withdraw"; jobId: string }
  | ({ type: "settle" } & Omit<Extract<ControlBody, { type: "decide" }>, "type">)
  | Extract<ControlBody, { type: "stop" | "configure" }>;

export interface OldConversation {
  /** Fails with `store_damaged` for a record that cannot be read. */
  get(name: string): Promise<unknown>;
  /** Its records' names, where the store can list them. */
  names?: string[];
  /** Only on PostgreSQL: outcomes that have left the records, and commands that no owner has taken. */
  settled?: OldSettled[];
  commands?: OldCommand[];
}

/** Under this id, a store listed the conversations that had work. */
export const UNFINISHED_ID = "codex-harness:unfinished";
