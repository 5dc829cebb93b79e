import { messageOf } from "@codex-harness/internal";
import type { ToolCall, ToolDecision } from "../api/hooks.js";
import type { ActiveTurn } from "../state/active-turn.js";
import type { HostCalls } from "../telemetry/host-calls.js";
import { isPlainAnswer, reasonOr } from "./verdicts.js";

export interface CallContext {
  calls: HostCalls;
  turn: ActiveTurn;
  /** Aborts when the call is no longer wanted. */
  signal: AbortSignal;
}

export type Verdict = { blocked: string } | { blocked?: undefined; input: unknown };

/** Runs `beforeToolCall` and any approval that it requires. Whatever goes wrong blocks the call. */
export async function judgeCall({ calls, turn, signal }: CallContext, call: ToolCall): Promise<Verdict> {
  const { hooks, log } = calls;
  if (!hooks.beforeToolCall) return { input: call.input };
  let decision: ToolDecision;
  try {
    const answer = await calls.runHook("beforeToolCall", signal, (own) =>
      hooks.beforeToolCall?.(structuredClone(call), { signal: own }),
    );
    decision = checked(answer ?? {}, call);
  } catch (error) {
    if (!signal.aborted) log.failure("beforeToolCall", error);
    return { blocked: `The host's policy check failed: ${reasonOr(log.redact(messageOf(error)), "no reason given")}` };
  }

  const { block, requireApproval, input = call.input } = decision;
  if (block !== undefined) return { blocked: reasonOr(block, "The host blocked this call.") };
  if ((requireApproval ?? false) === false) return { input };

  const reason = typeof requireApproval === "string" ? requireApproval : undefined;
  if (codexWillAsk(turn, call)) {
    turn.deferred.set(call.callId, reason);
    return { input };
  }
  const { threadId, callId: itemId, name: tool } = call;
  const approved = await turn.approve({ kind: "tool", askedBy: "hook", threadId, itemId, reason, tool, input }, signal);
  return approved ? { input } : { blocked: "The call was not approved." };
}

function checked(answer: unknown, call: ToolCall): ToolDecision {
  const known = ["block", "requireApproval", "input"];
  if (!isPlainAnswer(answer, known)) {
    throw new Error(`it must return nothing, or an object with ${known.join(", ")}`);
  }
  const decision = answer as ToolDecision;
  if (decision.input !== undefined && call.kind !== "host") throw new Error("only a host tool's input can be changed");
  return decision;
}

/**
 * Only a patch is certain to be asked about. Whether a command is depends on arguments and rules that
 * a hook cannot see, and an MCP call on its server's own hints.
 */
function codexWillAsk({ place }: ActiveTurn, { kind, threadId }: ToolCall): boolean {
  return kind === "patch" && threadId === place.threadId && place.patchesAreAsked;
}
