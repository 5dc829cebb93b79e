import { type Log, withDeadline } from "@codex-harness/internal";
import { type AskForApproval, CodexError } from "@codex-harness/protocol";
import type { AnyRequestHandler } from "@codex-harness/transport/internal";
import type { ApprovalRequest, Approve } from "../decisions/approvals.js";
import type { Ask } from "../decisions/questions.js";
import type { ModelCall } from "../rollout/history.js";
import type { ToolCallResponse } from "../tools/call.js";
import type { Sender } from "../tools/tool.js";
import type { Toolbox } from "../tools/toolbox.js";
import type { DraftCheck } from "../turn/draft-check.js";
import type { TurnHandle } from "../turn/plan.js";
import type { InContext } from "../turn/track.js";
import { type About, type EndedCall, HOOK_TIMEOUT_MS, type HostCall, type ThreadHooks } from "./hooks.js";

/** The option under which the bridge gives a thread, or one turn, an actor of its own. */
export const ACTOR: unique symbol = Symbol("actor");

export interface RunnableCall {
  call: HostCall;
  /** The call as the model made it. */
  asked: HostCall;
  /** Its id in the model's history. */
  providerId: string;
  /** Whether the guards have refused it, so that `run` only says why. */
  isBlocked: boolean;
  run(): Promise<ToolCallResponse>;
}

/** The host's side of a turn. A plain thread's is made of its options. */
export interface Actor {
  conversationId?: string;
  sender?: Sender;
  hooks?: ThreadHooks;
  toolbox?: Toolbox;
  approve?: Approve;
  ask?: Ask;
  /** Sees each server request first. */
  handle?: AnyRequestHandler;
  /** In place of the connection's. */
  log?: Log;
  answerTimeoutMs?: number;
  /** Runs each of the host's functions. */
  inContext?: InContext;
  /** Further members of a tool's context. */
  toolContext?: object;
  /** The result of a call that was made before. `repeated` says that it was pending when we attached. */
  recall?(call: HostCall, about: { providerId: string; repeated: boolean }): ToolCallResponse | undefined;
  /** Goes around each call to a host tool, once the guards have had their say. */
  record?(call: RunnableCall): Promise<ToolCallResponse>;
  /** What a turn that goes on is told of a call that the history leaves open. */
  explainCut?(call: ModelCall): string | undefined;
  onHookFailed?(error: CodexError): void;
  onWithheld?(text: string, error: CodexError): void;
}

/** For a thread that has had no turn yet. */
export const NO_TURN: TurnHandle = { signal: new AbortController().signal, ended: Promise.resolve(), fail() {} };

export interface DutyFacts {
  threadId: string;
  actor: Actor;
  turn: TurnHandle;
  /** The async context of the call that began the turn. */
  inContext: InContext;
  log: Log;
  hookTimeoutMs: number | undefined;
  /** As the host chose it. */
  approvalPolicy: AskForApproval;
}

/** What serving a turn takes. A sub-agent keeps that of the turn that set it to work, after that turn has ended. */
export class Duty {
  readonly actor: Actor;
  readonly hooks: ThreadHooks;
  readonly log: Log;
  readonly facts: DutyFacts;
  /** By item: the reasons for approvals that were left to Codex's own request. */
  readonly deferred: Map<string, string | undefined> = new Map();
  /** Absent when no `beforeFinalize` is in force. */
  drafts: DraftCheck | undefined;
  /** Whether Codex is certain to ask us before it applies a patch. */
  patchesAreAsked = false;
  /** Whether Codex was told to ask before each call, so that one which no guard has passed can still be refused. */
  asksForEachCall = false;

  constructor(facts: DutyFacts) {
    this.facts = facts;
    this.actor = facts.actor;
    this.hooks = facts.actor.hooks ?? {};
    this.log = facts.actor.log ?? facts.log;
  }

  about(threadId: string = this.facts.threadId): About {
    const { conversationId = this.facts.threadId, sender } = this.actor;
    return { conversationId, sender: sender && { ...sender }, threadId };
  }

  /** Runs the host's code where it expects to be. `around` goes between the turn's context and the actor's. */
  serve<Value>(work: () => Value, around: (inner: () => Value) => Value = (inner) => inner()): Value {
    return this.facts.inContext(() => around(() => (this.actor.inContext ? this.actor.inContext(work) : work())));
  }

  async runHook<Value>(
    name: string,
    signal: AbortSignal,
    hook: (signal: AbortSignal) => Value | Promise<Value>,
  ): Promise<Value> {
    const { hookTimeoutMs: timeoutMs = HOOK_TIMEOUT_MS } = this.facts;
    const startedAt = performance.now();
    const answer = await withDeadline(name, { timeoutMs, signal }, hook);
    // A hook that blocks the event loop gets its answer in ahead of the timer.
    if (performance.now() - startedAt <= timeoutMs) return answer;
    throw new CodexError("request_timeout", `${name} took over ${timeoutMs} ms.`);
  }

  observe(call: Omit<EndedCall, "conversationId" | "sender">): void {
    const { hooks } = this;
    if (!hooks.afterToolCall) return;
    const ended = { ...structuredClone(call), ...this.about(call.threadId) } as EndedCall;
    this.log.guard("afterToolCall", (one) => hooks.afterToolCall?.(one), ended);
  }

  /** Nothing when there is nobody to ask. */
  async approve(request: ApprovalRequest, signal: AbortSignal): Promise<boolean | "session" | undefined> {
    if (!this.actor.approve) return undefined;
    const reason = this.deferred.get(request.itemId) ?? request.reason;
    const answer: unknown = await this.actor.approve({ ...request, reason }, { signal });
    if (answer !== true && answer !== "session") {
      if (answer) this.log.write("error", 'approve must return true, false or "session". Its answer declines.');
      return answer === undefined ? undefined : false;
    }
    // Codex does not ask about a patch within granted permissions.
    if (request.kind === "permissions" || answer === "session") this.patchesAreAsked = false;
    return answer;
  }
}
