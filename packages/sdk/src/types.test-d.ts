// Checked by `npm run typecheck`: what compiles against the official SDK compiles against ours.
import type * as Pinned from "@openai/codex-sdk";
import type * as Official from "codex-sdk-newest";
import { expectTypeOf } from "vitest";
import * as Ours from "./index.js";

/** Each type can stand for the other, and they have the same keys, optional ones included. */
type Same<A, B> = [A, B, keyof A, keyof B] extends [B, A, keyof B, keyof A] ? true : false;
type AllTrue<Checks extends true[]> = Checks;

export type EveryExport = AllTrue<
  [
    Same<Ours.AgentMessageItem, Official.AgentMessageItem>,
    Same<Ours.ApprovalMode, Official.ApprovalMode>,
    Same<Ours.CodexOptions, Official.CodexOptions>,
    Same<Ours.CommandExecutionItem, Official.CommandExecutionItem>,
    Same<Ours.CyberAccessProgram, Official.CyberAccessProgram>,
    Same<Ours.ErrorItem, Official.ErrorItem>,
    Same<Ours.FileChangeItem, Official.FileChangeItem>,
    Same<Ours.Input, Official.Input>,
    Same<Ours.ItemCompletedEvent, Official.ItemCompletedEvent>,
    Same<Ours.ItemStartedEvent, Official.ItemStartedEvent>,
    Same<Ours.ItemUpdatedEvent, Official.ItemUpdatedEvent>,
    Same<Ours.McpToolCallItem, Official.McpToolCallItem>,
    Same<Ours.ModelReasoningEffort, Official.ModelReasoningEffort>,
    Same<Ours.ReasoningItem, Official.ReasoningItem>,
    Same<Ours.RunResult, Official.RunResult>,
    Same<Ours.RunStreamedResult, Official.RunStreamedResult>,
    Same<Ours.SandboxMode, Official.SandboxMode>,
    Same<Ours.ThreadError, Official.ThreadError>,
    Same<Ours.ThreadErrorEvent, Official.ThreadErrorEvent>,
    Same<Ours.ThreadEvent, Official.ThreadEvent>,
    Same<Ours.ThreadItem, Official.ThreadItem>,
    Same<Ours.ThreadOptions, Official.ThreadOptions>,
    Same<Ours.ThreadStartedEvent, Official.ThreadStartedEvent>,
    Same<Ours.TodoListItem, Official.TodoListItem>,
    Same<Ours.TurnCompletedEvent, Official.TurnCompletedEvent>,
    Same<Ours.TurnFailedEvent, Official.TurnFailedEvent>,
    Same<Ours.TurnOptions, Official.TurnOptions>,
    Same<Ours.TurnStartedEvent, Official.TurnStartedEvent>,
    Same<Ours.Usage, Official.Usage>,
    Same<Ours.UserInput, Official.UserInput>,
    Same<Ours.WebSearchItem, Official.WebSearchItem>,
    Same<Ours.WebSearchMode, Official.WebSearchMode>,
    Same<Pick<Ours.Thread, keyof Ours.Thread>, Pick<Official.Thread, keyof Official.Thread>>,
    Same<keyof Ours.Codex, keyof Official.Codex>,
    Same<keyof typeof Ours, keyof typeof Official>,
  ]
>;

export async function program(options: Pinned.CodexOptions, ofThread: Pinned.ThreadOptions): Promise<Pinned.RunResult> {
  const codex = new Ours.Codex(options);
  const thread: Ours.Thread = codex.startThread(ofThread);
  const { events } = await thread.runStreamed([{ type: "local_image", path: "a.png" }]);
  for await (const event of events) {
    expectTypeOf(event).toExtend<Pinned.ThreadEvent>();
    if (event.type !== "item.completed" || event.item.type !== "mcp_tool_call") continue;
    for (const part of event.item.result?.content ?? []) if (part.type === "text") expectTypeOf(part.text).toBeString();
  }
  // @ts-expect-error Not a sandbox.
  codex.startThread({ sandboxMode: "open" });
  return codex.resumeThread(thread.id ?? "").run("Go on", { outputSchema: {}, signal: AbortSignal.timeout(1) });
}
