import { type Log, messageOf, withDeadline } from "@codex-harness/internal";
import type { DynamicToolCallOutputContentItem } from "@codex-harness/protocol";
import { checkImage } from "../input/media.js";
import type { ToolContext, ToolImage, ToolResult } from "./tool.js";
import type { Registered } from "./toolbox.js";

/** The form of reply to a tool call that every supported Codex takes. Newer ones take further forms. */
export interface ToolCallResponse {
  success: boolean;
  contentItems: DynamicToolCallOutputContentItem[];
}

export interface ToolCallOptions {
  input: unknown;
  context: ToolContext;
  log: Log;
  /** May replace the result, or the text of a failure, before the model sees it. */
  refine?(result: ToolResult): Promise<ToolResult>;
}

/** Checks the arguments and runs a tool within its time. Whatever goes wrong is a failed result that the model can read. */
export async function runTool({ tool, checker }: Registered, options: ToolCallOptions): Promise<ToolCallResponse> {
  const { input, context, log, refine = async (same: ToolResult) => same } = options;
  let success = true;
  const limits = { timeoutMs: tool.timeoutMs ?? 60_000, signal: context.signal };
  const result = await withDeadline(`The tool ${tool.name}`, limits, async (signal) => {
    const checked = await checker.check(structuredClone(input));
    if (checked.problem !== undefined) throw new Error(`The arguments are not valid at ${checked.problem}`);
    signal.throwIfAborted();
    return tool.run(checked.value, { ...context, signal });
  }).catch((error): ToolResult => {
    success = false;
    if (!context.signal.aborted) log.write("warn", `The tool ${tool.name} failed: ${messageOf(error)}`);
    return log.redact(messageOf(error));
  });
  try {
    return { success, contentItems: contentOf(await refine(result)) };
  } catch (error) {
    return failedCall(log.redact(messageOf(error)));
  }
}

export const UNKNOWN_RESULT =
  "The call was made before, and its result is unknown. Check what it did before you make it again.";

export const textOfResult = ({ contentItems }: ToolCallResponse): string =>
  contentItems.map((item) => (item.type === "inputText" ? item.text : "[image]")).join("\n");

export const failedCall = (text: string): ToolCallResponse => ({
  success: false,
  contentItems: contentOf(text),
});

/** Codex shows the model a failure's text alone, and a script in code mode gets it as an ordinary result. */
export function forModel({ success, contentItems }: ToolCallResponse): ToolCallResponse {
  if (success) return { success, contentItems };
  const [first, ...rest] = contentItems;
  const [reason, others] = first?.type === "inputText" ? [first.text, rest] : ["", contentItems];
  return { success, contentItems: [{ type: "inputText", text: `The tool call failed: ${reason}` }, ...others] };
}

function contentOf(result: ToolResult): DynamicToolCallOutputContentItem[] {
  const isPart = (part: unknown): part is string | ToolImage =>
    typeof part === "string" || (part as ToolImage | null)?.type === "image";
  const given: unknown[] = [result ?? "Done."].flat();
  const parts = given.length > 0 && given.every(isPart) ? given : [JSON.stringify(result)];
  return parts.map((part) => {
    if (typeof part === "string") return { type: "inputText", text: part };
    const base64 = typeof part.data === "string" ? part.data : Buffer.from(part.data).toString("base64");
    const imageUrl = `data:${part.mimeType};base64,${base64}`;
    // A bad image would stay in the history, and could fail every later turn.
    checkImage(imageUrl, "The tool's image");
    return { type: "inputImage", imageUrl };
  });
}
