import type { UserInput } from "@codex-harness/protocol";
import type { Sender } from "@codex-harness/runtime";
import type { TraceContext } from "@codex-harness/transport";
import type { ApprovalDecision } from "../api/host.js";
import type { QueueMode, Settings } from "../api/settings.js";
import type { Branch } from "./branch.js";

/** An answer to an open approval or question. */
export type Verdict = { decision: ApprovalDecision } | { reply: string | Record<string, string> };

/** The span of the call that posted a command. Only a host with a tracer stores one. */
export interface CommandTrace extends TraceContext {
  postedAt: number;
}

/** One of a message's files. Their bytes lie end to end in the command's `data`. */
export interface StoredFile {
  name: string;
  size: number;
  /** The part of the input that is this file, as a local image or sound. */
  part?: number;
}

export interface MessageBody {
  type: "message";
  id: string;
  input: UserInput[];
  /** Absent when the conversation's settings decide. */
  queueMode?: QueueMode;
  sender?: Sender;
  /** Present when it has settings of its own, and so shares its turn with no other message. */
  settings?: Settings;
  /** When it falls due, if that was given. */
  at?: number;
  files?: StoredFile[];
  /** For one that is run again: the turn in which it failed. */
  failedIn?: string;
}

/** Work that needs the conversation to itself. */
export type TaskBody =
  | { type: "heartbeat"; prompt: string }
  | { type: "compact"; timeoutMs: number }
  | { type: "reseed" | "reset" | "undo" | "hold" }
  /** With `ifIdle`, it does nothing to a conversation that has work, or has had a turn since that time. */
  | { type: "forget"; ifIdle?: number }
  | { type: "branch"; branch: Required<Branch> };

/** What takes effect as soon as the owner reads it. */
export type ControlBody =
  | { type: "note"; id: string; text: string; sender?: Sender }
  | { type: "stop" }
  /** With `interrupts`, it stops the turn that has the command already. */
  | { type: "cancel"; target: { token: string } | { messageId: string }; interrupts?: true }
  /** JSON cannot hold `undefined`, so `null` goes back to the default. */
  | { type: "configure"; changes: { [Name in keyof Settings]: Settings[Name] | null } }
  | { type: "decide"; decisionId: string; verdict: Verdict };

/** All that can be asked of a conversation, as it is stored. Its owner carries it out, whichever host asked. */
export type CommandBody = (MessageBody | TaskBody | ControlBody) & { trace?: CommandTrace };

/** A command of the inbox. */
export type Command = CommandBody & { token: string; position: number };
export type Message = Extract<Command, { type: "message" }>;

export const isMessage = (command: Command): command is Message => command.type === "message";

export const needsModel = ({ type }: Pick<Command, "type">): boolean =>
  type === "message" || type === "heartbeat" || type === "compact";

/** How long a message's id and outcome are remembered. */
export const REMEMBER_MS = 7 * 86_400_000;
