import type { Shape } from "@codex-harness/internal";
import type { ThreadItem, UserInput } from "@codex-harness/protocol";
import type { Sender, ToolResult, Usage } from "@codex-harness/runtime";
import type { ChatOutcome } from "./outcome.js";

export interface Call<Kind, Input> {
  conversationId: string;
  sender?: Sender;
  /** A sub-agent's call has the sub-agent's thread. */
  threadId: string;
  callId: string;
  kind: Kind;
  /** A host tool's name, or Codex's: `Bash`, `apply_patch`, `mcp__server__tool`. */
  name: string;
  input: Input;
}

export type HostCall = Call<"host", unknown>;

/** A patch's `command` is its text. `other` is any further tool of Codex's own, such as the one that spawns a sub-agent. */
export type ToolCall = HostCall | Call<"shell" | "patch", { command: string }> | Call<"mcp" | "other", unknown>;

export interface ToolDecision {
  /** Stops the call. The model reads the reason. */
  block?: string;
  /** Asks `host.approve` first. A string is the reason to show. */
  requireApproval?: boolean | string;
  /** Other arguments for a host tool. Given for one of Codex's own, it blocks the call. */
  input?: unknown;
}

export interface About {
  conversationId: string;
  sender?: Sender;
  threadId: string;
}
// biome-ignore lint/suspicious/noConfusingVoidType: a hook that only looks need not return anything
export type Maybe<Value> = Value | undefined | void | Promise<Value | undefined | void>;
export type Context = { signal: AbortSignal };

/** Plain functions through which a host governs and observes Codex. */
export interface Hooks {
  /** Runs once before each call. A throw, or no answer within `hookTimeoutMs`, blocks the call. */
  beforeToolCall?(call: ToolCall, context: Context): Maybe<ToolDecision>;
  /** Observes each call that ran, once. `success` is absent where Codex does not tell. */
  afterToolCall?(call: ToolCall & { output: unknown; success?: boolean }): unknown;
  /** Each in turn may replace a host tool's result before the model sees it. A throw fails the call. */
  toolResultMiddleware?: ((result: ToolResult, call: HostCall) => Maybe<ToolResult>)[];
  /** Changes what the transcript keeps of a host tool's call. With `null`, or a throw, it keeps nothing. */
  toolResultPersist?(
    record: { input: unknown; text: string },
    call: HostCall,
  ): Maybe<{ input?: unknown; text?: string } | null>;
  /** Sees the answer before the turn ends. `revise` tells the model what to do in another pass. */
  beforeFinalize?(draft: About & { text: string; pass: number }, context: Context): Maybe<{ revise: string }>;

  // These observe the turn as the bridge sees it, which is not Codex's exact request. They are never waited for.
  llmInput?(
    event: About & { model?: string; input: UserInput[]; instructions: { thread: string; turn: string } },
  ): unknown;
  llmOutput?(event: About & { text: string; items: ThreadItem[]; usage: Usage }): unknown;
  beforeCompaction?(event: About): unknown;
  afterCompaction?(event: About & { success: boolean }): unknown;
  agentEnd?(event: About & { outcome: ChatOutcome }): unknown;
}

export const HOOKS: Shape<Hooks> = {
  beforeToolCall: "function",
  afterToolCall: "function",
  toolResultPersist: "function",
  beforeFinalize: "function",
  llmInput: "function",
  llmOutput: "function",
  beforeCompaction: "function",
  afterCompaction: "function",
  agentEnd: "function",
  toolResultMiddleware: "array",
};

export type Observer = "afterToolCall" | "llmInput" | "llmOutput" | "beforeCompaction" | "afterCompaction" | "agentEnd";
export type Observed<Name extends Observer> = Omit<
  Parameters<NonNullable<Hooks[Name]>>[0],
  "conversationId" | "sender"
>;
