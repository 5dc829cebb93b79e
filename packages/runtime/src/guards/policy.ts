import { messageOf } from "@codex-harness/internal";
import { isPlainAnswer, reasonOr } from "../turn/hook-answers.js";
import type { Duties } from "./duties.js";
import type { Duty } from "./duty.js";
import type { ToolCall, ToolDecision } from "./hooks.js";

export interface CallContext {
  duties: Duties;
  duty: Duty;
  /** Aborts when the call is no longer wanted. */
  signal: AbortSignal;
}

export type Verdict = { blocked: string } | { blocked?: undefined; input: unknown };

/** Runs `beforeToolCall` and any approval that it requires. Whatever goes wrong blocks the call. */
export async function judgeCall(
  { duties, duty, signal }: CallContext,
  call: ToolCall,
  itemId: string,
): Promise<Verdict> {
  const { hooks, log } = duty;
  if (!hooks.beforeToolCall) return { input: call.input };
  let decision: ToolDecision;
  try {
    const answer = await duty.runHook("beforeToolCall", signal, (own) =>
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
  const { kind, threadId, name: tool } = call;
  // Only a patch is certain to be asked about. Whether a command is depends on arguments and rules that
  // a hook cannot see, and an MCP call on its server's own hints.
  if (kind === "patch" && threadId === duty.facts.threadId && duty.patchesAreAsked) {
    duty.deferred.set(itemId, reason);
    return { input };
  }
  const request = { kind: "tool", askedBy: "hook", threadId, itemId, reason, tool, input } as const;
  return (await duties.approveTool(duty, request, signal)) ? { input } : { blocked: "The call was not approved." };
}

function checked(answer: unknown, call: ToolCall): ToolDecision {
  const known = ["block", "requireApproval", "input"];
  if (!isPlainAnswer(answer, known)) throw new Error(`it must return nothing, or an object with ${known.join(", ")}`);
  const decision = answer as ToolDecision;
  if (decision.input !== undefined && call.kind !== "host") throw new Error("only a host tool's input can be changed");
  return decision;
}
