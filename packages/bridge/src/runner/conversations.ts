import type { ChatOutcome } from "../api/outcome.js";
import type { Session } from "../codex/session.js";
import type { Claim } from "../ledger/claim.js";
import type { InContext } from "../state/active-turn.js";
import type { Command } from "../state/commands.js";
import type { Verdict } from "../state/work.js";
import type { HostCalls } from "../telemetry/host-calls.js";

/** What a command has only in the process that posted it. */
export interface LocalCaller {
  inContext?: InContext;
  /** The work of a `hold` task. */
  held?: (session: Session, claim: Claim) => Promise<void>;
}

export interface Accepted {
  /** The conversation had a message with this id already. */
  duplicate: boolean;
  /** Rejects if the command could not be stored. */
  stored: Promise<void>;
  /** A command's value is the outcome's `output`. */
  result(): Promise<ChatOutcome>;
}

/** A conversation's records, for reading. */
export interface View {
  calls: HostCalls;
  claim: Pick<Claim, "binding" | "transcript" | "transcribed">;
}

/** The way to a bridge's conversations, whether this process owns them all or shares them with other hosts. */
export interface Conversations {
  /** Opens the store, and takes up the work that it holds. */
  open(): Promise<void>;
  /** Commands keep the order of these calls, however long `make` takes. */
  post(id: string, make: () => Command | Promise<Command>, poster?: LocalCaller): Promise<Accepted>;
  /** The outcome of a durable message. Nothing when the id is unknown. */
  find(id: string, messageId: string): Promise<{ result: Promise<ChatOutcome> } | undefined>;
  /** Resolves to whether this call settled the decision. */
  settle(decisionId: string, verdict: Verdict): Promise<boolean>;
  read<Value>(id: string, work: (view: View) => Promise<Value>): Promise<Value>;
  ids(): Promise<string[]>;
  /** Starts no more turns, and resolves when none runs and all is delivered. */
  drain(): Promise<void>;
  /** Takes no more calls, stops every conversation and waits for what it was doing. */
  stop(): Promise<void>;
  /** Closes the store. */
  close(): Promise<void>;
}
