import type { Shape } from "@codex-harness/internal";
import type { ThreadItem, UserInput } from "@codex-harness/protocol";
import type { About, Context, HostCall, Maybe, ThreadHooks, Usage } from "@codex-harness/runtime";
import { THREAD_HOOKS } from "@codex-harness/runtime/internal";
import type { ChatOutcome } from "./outcome.js";

/** Plain functions through which a host governs and observes Codex. */
export interface Hooks extends ThreadHooks {
  /** Changes what the transcript keeps of a host tool's call. With `null`, or a throw, it keeps nothing. */
  toolResultPersist?(
    record: { input: unknown; text: string },
    call: HostCall,
  ): Maybe<{ input?: unknown; text?: string } | null>;
  /** Is awaited before the conversation's next turn, for up to 10 minutes. `cwd` is absent if the turn had none. */
  afterTurn?(outcome: ChatOutcome & About & { cwd?: string }, context: Context): unknown;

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
  ...THREAD_HOOKS,
  toolResultPersist: "function",
  afterTurn: "function",
  llmInput: "function",
  llmOutput: "function",
  beforeCompaction: "function",
  afterCompaction: "function",
  agentEnd: "function",
};

export type Observer = "llmInput" | "llmOutput" | "beforeCompaction" | "afterCompaction" | "agentEnd";
export type Observed<Name extends Observer> = Omit<
  Parameters<NonNullable<Hooks[Name]>>[0],
  "conversationId" | "sender"
>;
