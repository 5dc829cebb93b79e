import { messageOf, withDeadline } from "@codex-harness/internal";
import type {
  DynamicToolCallOutputContentItem,
  DynamicToolCallParams,
  DynamicToolCallResponse,
} from "@codex-harness/protocol";
import { checkImage } from "@codex-harness/runtime/internal";
import type { Scope } from "../conversation/scope.js";
import type { HostCall } from "../hooks/hooks.js";
import { judgeCall } from "../hooks/tool-policy.js";
import { shorten } from "../mirror/entries.js";
import type { ToolImage, ToolResult } from "./tool.js";
import type { Registered } from "./toolbox.js";

// Codex shows the model about this much of a result.
const MOST_MIRRORED_CHARACTERS = 48_000;
const FAILED = "The tool call failed:";

/** Runs one call to a host tool, and records it. Whatever goes wrong is a failed result that the model can read. */
export async function callTool(
  scope: Scope,
  params: DynamicToolCallParams,
  signal: AbortSignal,
): Promise<DynamicToolCallResponse> {
  const response = await scope.trackToolCall((tooLate) => runAndRecord(scope, params, signal, tooLate));
  if (response.success) return response;
  // Codex shows the model the text alone, and a script in code mode gets it as an ordinary result.
  const [first, ...rest] = response.contentItems;
  const said = first?.type === "inputText" ? [`${FAILED} ${first.text}`] : [FAILED];
  return {
    success: false,
    contentItems: [...contentOf(said), ...(first?.type === "inputText" ? rest : response.contentItems)],
  };
}

async function runAndRecord(
  scope: Scope,
  params: DynamicToolCallParams,
  signal: AbortSignal,
  tooLate: AbortSignal,
): Promise<DynamicToolCallResponse> {
  const { threadId, callId, tool: name } = params;
  const found = scope.shared.toolbox.find(params.namespace, name);
  if (!found) return failed(`The host no longer has the tool ${name}.`);

  const asked: HostCall = { conversationId: scope.id, threadId, callId, kind: "host", name, input: params.arguments };
  const verdict = await judgeCall(scope, asked, signal);
  const call = verdict.blocked === undefined ? { ...asked, input: verdict.input } : asked;
  const response = verdict.blocked === undefined ? await respond(scope, found, call, signal) : failed(verdict.blocked);

  const { success } = response;
  const text = response.contentItems.map((item) => (item.type === "inputText" ? item.text : "[image]")).join("\n");
  if (verdict.blocked === undefined) scope.observe("afterToolCall", { ...call, output: text, success });
  await persist(scope, call, { success, text }, tooLate);
  return response;
}

async function respond(
  scope: Scope,
  { tool, checker }: Registered,
  call: HostCall,
  turnSignal: AbortSignal,
): Promise<DynamicToolCallResponse> {
  const [{ options }, log] = [scope.shared, scope.log];
  const { conversationId, callId } = call;
  const explain = (error: unknown): string => log.redact(messageOf(error));
  let success = true;
  let result = await withDeadline(
    `The tool ${tool.name}`,
    { timeoutMs: tool.timeoutMs ?? 60_000, signal: turnSignal },
    async (signal) => {
      const checked = await checker.check(structuredClone(call.input));
      if (checked.problem !== undefined) throw new Error(`The arguments are not valid at ${checked.problem}`);
      return tool.run(checked.value, { conversationId, callId, signal });
    },
  ).catch((error): ToolResult => {
    success = false;
    if (!turnSignal.aborted) log.write("warn", `The tool ${tool.name} failed: ${messageOf(error)}`);
    return explain(error);
  });
  try {
    for (const middleware of options.hooks?.toolResultMiddleware ?? []) {
      result = (await scope.runHook("A result middleware", turnSignal, () => middleware(result, call))) ?? result;
    }
    return { success, contentItems: contentOf(result) };
  } catch (error) {
    return failed(explain(error));
  }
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

const failed = (text: string): DynamicToolCallResponse => ({ success: false, contentItems: contentOf(text) });

function contentOf(result: ToolResult): DynamicToolCallOutputContentItem[] {
  const isPart = (part: unknown): part is string | ToolImage =>
    typeof part === "string" || (part as ToolImage | null)?.type === "image";
  const given: unknown[] = [result ?? "Done."].flat();
  const parts = given.length > 0 && given.every(isPart) ? given : [JSON.stringify(result)];
  return parts.map((part) => {
    if (typeof part === "string") return { type: "inputText", text: part };
    const base64 = typeof part.data === "string" ? part.data : Buffer.from(part.data).toString("base64");
    const imageUrl = `data:${part.mimeType};base64,${base64}`;
    // It would stay in the history, and could fail every later turn.
    checkImage(imageUrl, "The tool's image");
    return { type: "inputImage", imageUrl };
  });
}
