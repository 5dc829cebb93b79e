import type { Shape } from "@codex-harness/internal";
import type { RelayEvent } from "../relay/client.js";
import type { Sender, ToolResult } from "../tools/tool.js";

export interface About {
  /** The bridge's conversation or, on a plain thread, that thread's id. */
  conversationId: string;
  sender?: Sender;
  /** A sub-agent's call has the sub-agent's thread. */
  threadId: string;
}

export interface Call<Kind, Input> extends About {
  callId: string;
  kind: Kind;
  /** A host tool's name, or Codex's: `Bash`, `apply_patch`, `mcp__server__tool`. */
  name: string;
  input: Input;
}

export type HostCall = Call<"host", unknown>;

/** A patch's `command` is its text. `other` is any further tool of Codex's own, such as the one that spawns a sub-agent. */
export type ToolCall = HostCall | Call<"shell" | "patch", { command: string }> | Call<"mcp" | "other", unknown>;

/** `success` is absent where Codex does not tell. */
export type EndedCall = ToolCall & { output: unknown; success?: boolean };

export interface ToolDecision {
  /** Stops the call. The model reads the reason. */
  block?: string;
  /** Asks `approve` first. A string is the reason to show. */
  requireApproval?: boolean | string;
  /** Other arguments for a host tool. Given for one of Codex's own, it blocks the call. */
  input?: unknown;
}

// biome-ignore lint/suspicious/noConfusingVoidType: a hook that only looks need not return anything
export type Maybe<Value> = Value | undefined | void | Promise<Value | undefined | void>;
export type Context = { signal: AbortSignal };

/** Plain functions through which a host governs and observes a thread. */
export interface ThreadHooks {
  /** Runs once before each call. A throw, or no answer within `hookTimeoutMs`, blocks the call. */
  beforeToolCall?(call: ToolCall, context: Context): Maybe<ToolDecision>;
  /** Observes each call that ran, once. It is never waited for. */
  afterToolCall?(call: EndedCall): unknown;
  /** Each in turn may replace a host tool's result before the model sees it. A throw fails the call. */
  toolResultMiddleware?: ((result: ToolResult, call: HostCall) => Maybe<ToolResult>)[];
  /** Sees each answer before the host does. `revise` tells the model what to do in another pass. */
  beforeFinalize?(draft: About & { text: string; pass: number }, context: Context): Maybe<{ revise: string }>;
}

export const THREAD_HOOKS: Shape<ThreadHooks> = {
  beforeToolCall: "function",
  afterToolCall: "function",
  toolResultMiddleware: "array",
  beforeFinalize: "function",
};

/** How hooks are run. */
export interface GuardOptions {
  /** How long a hook may take. Default: 30,000. */
  hookTimeoutMs?: number;
  /** How many further passes `beforeFinalize` may ask for in one turn, before the turn fails. Default: 3. */
  maxRevisions?: number;
  /** The native hooks that may be injected. Default: all, but `PermissionRequest` only under the policy "never". */
  relayEvents?: RelayEvent[];
  /** Leaves a required approval to Codex's own request, where one is certain to come. */
  deferApprovals?: boolean;
}

export const GUARD_OPTIONS: Shape<GuardOptions> = {
  hookTimeoutMs: "limit",
  maxRevisions: "limit",
  relayEvents: "array",
  deferApprovals: "boolean",
};

export const HOOK_TIMEOUT_MS = 30_000;
