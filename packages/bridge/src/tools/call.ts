import type {
  DynamicToolCallOutputContentItem,
  DynamicToolCallParams,
  DynamicToolCallResponse,
} from "@codex-harness/protocol";
import { messageOf, withDeadline } from "@codex-harness/transport/internal";
import type { Scope } from "../conversation/scope.js";
import { shorten } from "../mirror/entries.js";
import type { ToolResult } from "./tool.js";

// Codex shows the model about this much of a result.
const MOST_MIRRORED_CHARACTERS = 48_000;

/** Runs one call to a host tool, and records it. Whatever goes wrong is a failed result that the model can read. */
export async function callTool(
  scope: Scope,
  call: DynamicToolCallParams,
  signal: AbortSignal,
): Promise<DynamicToolCallResponse> {
  const { callId, tool, arguments: input } = call;
  const response = await run(scope, call, signal).then(
    (contentItems) => ({ success: true, contentItems }),
    (error) => ({ success: false, contentItems: contentOf(scope.shared.log.redact(messageOf(error))) }),
  );
  const text = response.contentItems.map((item) => (item.type === "inputText" ? item.text : "[image]")).join("\n");
  scope.record({
    type: "tool",
    callId,
    tool,
    input,
    success: response.success,
    text: shorten(text, MOST_MIRRORED_CHARACTERS),
  });
  return response;
}

async function run({ id: conversationId, shared }: Scope, call: DynamicToolCallParams, turnSignal: AbortSignal) {
  const found = shared.toolbox.find(call.namespace, call.tool);
  if (!found) throw new Error(`The host no longer has the tool ${call.tool}.`);
  const { tool, checker } = found;
  const limits = { timeoutMs: tool.timeoutMs ?? 60_000, signal: turnSignal };
  return withDeadline(`The tool ${tool.name}`, limits, async (signal) => {
    const checked = await checker.check(structuredClone(call.arguments));
    if (checked.problem !== undefined) throw new Error(`The arguments are not valid at ${checked.problem}`);
    return contentOf(await tool.run(checked.value, { conversationId, callId: call.callId, signal }));
  });
}

function contentOf(result: ToolResult): DynamicToolCallOutputContentItem[] {
  return [result].flat().map((part) => {
    if (typeof part === "string") return { type: "inputText", text: part };
    if (part?.type !== "image") throw new Error("The tool ran, but returned neither text nor an image.");
    const base64 = typeof part.data === "string" ? part.data : Buffer.from(part.data).toString("base64");
    return { type: "inputImage", imageUrl: `data:${part.mimeType};base64,${base64}` };
  });
}
