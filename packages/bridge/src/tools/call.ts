import type { DynamicToolCallParams, DynamicToolCallResponse } from "@codex-harness/protocol";
import type { ToolResult } from "@codex-harness/runtime";
import { failedCall, forModel, type Registered, runTool } from "@codex-harness/runtime/internal";
import type { Scope } from "../conversation/scope.js";
import type { HostCall } from "../hooks/hooks.js";
import { judgeCall } from "../hooks/tool-policy.js";
import { shorten } from "../mirror/entries.js";

// Codex shows the model about this much of a result.
const MOST_MIRRORED_CHARACTERS = 48_000;

/** Runs one call to a host tool, and records it. Whatever goes wrong is a failed result that the model can read. */
export async function callTool(
  scope: Scope,
  params: DynamicToolCallParams,
  signal: AbortSignal,
): Promise<DynamicToolCallResponse> {
  return forModel(await scope.trackToolCall((tooLate) => runAndRecord(scope, params, signal, tooLate)));
}

async function runAndRecord(
  scope: Scope,
  params: DynamicToolCallParams,
  signal: AbortSignal,
  tooLate: AbortSignal,
): Promise<DynamicToolCallResponse> {
  const { threadId, callId, tool: name } = params;
  const found = scope.shared.toolbox.find(params.namespace, name);
  if (!found) return failedCall(`The host no longer has the tool ${name}.`);

  const asked: HostCall = { conversationId: scope.id, threadId, callId, kind: "host", name, input: params.arguments };
  const verdict = await judgeCall(scope, asked, signal);
  const call = verdict.blocked === undefined ? { ...asked, input: verdict.input } : asked;
  const response =
    verdict.blocked === undefined ? await respond(scope, found, call, signal) : failedCall(verdict.blocked);

  const { success } = response;
  const text = response.contentItems.map((item) => (item.type === "inputText" ? item.text : "[image]")).join("\n");
  if (verdict.blocked === undefined) scope.observe("afterToolCall", { ...call, output: text, success });
  await persist(scope, call, { success, text }, tooLate);
  return response;
}

function respond(
  scope: Scope,
  found: Registered,
  call: HostCall,
  signal: AbortSignal,
): Promise<DynamicToolCallResponse> {
  const { conversationId, callId, input } = call;
  const refine = async (given: ToolResult): Promise<ToolResult> => {
    let result = given;
    for (const middleware of scope.shared.options.hooks?.toolResultMiddleware ?? []) {
      result = (await scope.runHook("A result middleware", signal, () => middleware(result, call))) ?? result;
    }
    return result;
  };
  return runTool(found, { input, context: { conversationId, callId, signal }, log: scope.log, refine });
}

async function persist(
  scope: Scope,
  call: HostCall,
  { success, text }: { success: boolean; text: string },
  tooLate: AbortSignal,
): Promise<void> {
  const [{ options }, log] = [scope.shared, scope.log];
  const whole = { input: call.input, text };
  try {
    const changes = await scope.runHook("toolResultPersist", tooLate, () =>
      options.hooks?.toolResultPersist?.(structuredClone(whole), call),
    );
    if (changes === null) return;
    const kept = {
      input: changes?.input ?? whole.input,
      text: shorten(changes?.text ?? text, MOST_MIRRORED_CHARACTERS),
    };
    scope.record({ type: "tool", callId: call.callId, tool: call.name, success, ...kept });
  } catch (error) {
    // It may have been about to remove a secret.
    log.failure("toolResultPersist", error);
  }
}
