import type { DynamicToolCallParams } from "@codex-harness/protocol";
import type { ToolResult } from "@codex-harness/runtime";
import { failedCall, forModel, type Registered, runTool, type ToolCallResponse } from "@codex-harness/runtime/internal";
import type { HostCall } from "../api/hooks.js";
import { shorten } from "../api/transcript.js";
import { type CallContext, judgeCall } from "./policy.js";
import type { Toolbox } from "./toolbox.js";

// Codex shows the model about this much of a result.
const MAX_RECORDED_CHARACTERS = 48_000;

/** Runs one call to a host tool, and records it. Whatever goes wrong is a failed result that the model can read. */
export async function callTool(
  context: CallContext,
  toolbox: Toolbox,
  params: DynamicToolCallParams,
): Promise<ToolCallResponse> {
  const { calls, turn } = context;
  const { threadId, callId, tool: name } = params;
  const found = toolbox.find(params.namespace, name);
  if (!found) return forModel(failedCall(`The host no longer has the tool ${name}.`));

  const { conversationId, sender } = turn;
  const asked: HostCall = { conversationId, sender, threadId, callId, kind: "host", name, input: params.arguments };
  const verdict = await judgeCall(context, asked);
  const call = verdict.blocked === undefined ? { ...asked, input: verdict.input } : asked;
  const response = await turn.callOnce(callId, async (tooLate) => {
    const given =
      verdict.blocked === undefined
        ? await respond(context, found, call, toolbox.builtIn.includes(name))
        : failedCall(verdict.blocked);
    const { success } = given;
    const text = given.contentItems.map((item) => (item.type === "inputText" ? item.text : "[image]")).join("\n");
    if (verdict.blocked === undefined) calls.observe("afterToolCall", sender, { ...call, output: text, success });
    await persist({ ...context, signal: tooLate }, call, { success, text });
    return given;
  });
  return forModel(response);
}

function respond(
  { calls, turn, signal }: CallContext,
  found: Registered,
  call: HostCall,
  isBuiltIn: boolean,
): Promise<ToolCallResponse> {
  const { conversationId, sender, callId, input } = call;
  const refine = async (given: ToolResult): Promise<ToolResult> => {
    let result = given;
    for (const middleware of calls.hooks.toolResultMiddleware ?? []) {
      result = (await calls.runHook("A result middleware", signal, () => middleware(result, call))) ?? result;
    }
    return result;
  };
  const context = { conversationId, sender: sender && { ...sender }, callId, signal, ...(isBuiltIn && { turn }) };
  return runTool(found, { input, context, log: calls.log, refine });
}

async function persist(
  { calls, turn, signal }: CallContext,
  call: HostCall,
  { success, text }: { success: boolean; text: string },
): Promise<void> {
  const whole = { input: call.input, text };
  try {
    const changes = await calls.runHook("toolResultPersist", signal, () =>
      calls.hooks.toolResultPersist?.(structuredClone(whole), call),
    );
    if (changes === null) return;
    const kept = {
      input: changes?.input ?? whole.input,
      text: shorten(changes?.text ?? text, MAX_RECORDED_CHARACTERS),
    };
    turn.record({ type: "tool", callId: call.callId, tool: call.name, sender: call.sender, success, ...kept });
  } catch (error) {
    // The call is left out of the transcript, since the hook may have been about to remove a secret.
    calls.log.failure("toolResultPersist", error);
  }
}
