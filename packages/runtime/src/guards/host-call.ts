import type { DynamicToolCallParams } from "@codex-harness/protocol";
import { failedCall, forModel, runTool, type ToolCallResponse, textOfResult, UNKNOWN_RESULT } from "../tools/call.js";
import type { ToolResult } from "../tools/tool.js";
import type { HostCall } from "./hooks.js";
import { type CallContext, judgeCall } from "./policy.js";

/** Answers a call to one of the host's tools, and leaves any other to the host's own handlers. */
export async function callHostTool(
  context: CallContext,
  { threadId, callId: providerId, namespace, tool, arguments: input }: DynamicToolCallParams,
  { callId, itemId }: { callId: string; itemId: string },
): Promise<ToolCallResponse | undefined> {
  const { duties, duty, signal } = context;
  const { actor, hooks, log } = duty;
  const found = actor.toolbox?.find(namespace, tool);
  // As a plain function it may go by another name.
  const name = found?.tool.name ?? tool;
  const asked: HostCall = { ...duty.about(threadId), callId, kind: "host", name, input };
  const repeated = duties.repeatedCalls.delete(itemId);
  const earlier = actor.recall ? actor.recall(asked, { providerId, repeated }) : repeated && failedCall(UNKNOWN_RESULT);
  if (!found) return undefined;
  if (earlier) return forModel(earlier);

  const verdict = await judgeCall(context, asked, itemId);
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
  const isBlocked = verdict.blocked !== undefined;
  return forModel(await (actor.record?.({ call, asked, providerId, isBlocked, run }) ?? run()));
}
