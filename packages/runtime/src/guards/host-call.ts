import type { DynamicToolCallParams } from "@codex-harness/protocol";
import { failedCall, forModel, runTool, type ToolCallResponse, textOfResult, UNKNOWN_RESULT } from "../tools/call.js";
import type { ToolResult } from "../tools/tool.js";
import type { HostCall } from "./hooks.js";
import { type CallContext, judgeCall } from "./policy.js";

/** Answers a call to one of the host's tools, and leaves any other to the host's own handlers. */
export async function callHostTool(
  context: CallContext,
  { threadId, callId, namespace, tool: name, arguments: input }: DynamicToolCallParams,
): Promise<ToolCallResponse | undefined> {
  const { duties, duty, signal } = context;
  const { actor, hooks, log } = duty;
  const found = actor.toolbox?.find(namespace, name);
  const asked: HostCall = { ...duty.about(threadId), callId, kind: "host", name, input };
  const repeated = duties.repeatedCalls.delete(callId);
  const earlier = actor.recall ? actor.recall(asked, repeated) : repeated && failedCall(UNKNOWN_RESULT);
  if (!found) return undefined;
  if (earlier) return forModel(earlier);

  const verdict = await judgeCall(context, asked);
  const call = verdict.blocked === undefined ? { ...asked, input: verdict.input } : asked;
  const refine = async (given: ToolResult): Promise<ToolResult> => {
    let result = given;
    for (const middleware of hooks.toolResultMiddleware ?? []) {
      result = (await duty.runHook("A result middleware", signal, () => middleware(result, call))) ?? result;
    }
    return result;
  };
  const run = async (): Promise<ToolCallResponse> => {
    if (verdict.blocked !== undefined) return failedCall(verdict.blocked);
    const { conversationId, sender } = duty.about();
    const toolContext = { ...actor.toolContext, conversationId, ...(sender && { sender }), callId, signal };
    const response = await runTool(found, { input: call.input, context: toolContext, log, refine });
    duty.observe({ ...call, output: textOfResult(response), success: response.success });
    return response;
  };
  return forModel(await (actor.record?.(call, asked, run) ?? run()));
}
