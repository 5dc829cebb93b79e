import type { ThreadItem } from "@codex-harness/protocol";
import type { TurnEvent, Usage } from "@codex-harness/runtime";

export interface TurnView {
  /** Takes the answer as it streams. Without it, the answer is not shown. */
  answer?: (text: string) => void;
  /** Takes a line about anything else. */
  note: (line: string) => void;
}

/** Returns a function that shows events, and one that ends an answer which was cut off. */
export function turnViewer({ answer, note }: TurnView): { show(event: TurnEvent): void; end(): void } {
  let commentaryId: string | undefined;
  let midLine = false;
  const end = (): void => {
    if (midLine) answer?.("\n");
    midLine = false;
  };
  const show = (event: TurnEvent): void => {
    if (event.type === "itemStarted" && isCommentary(event.item)) commentaryId = event.item.id;
    if (event.type === "text" && event.itemId !== commentaryId && event.delta) {
      answer?.(event.delta);
      midLine = !event.delta.endsWith("\n");
    }
    const line = describeEvent(event);
    if (event.type === "itemCompleted" && event.item.type === "agentMessage") end();
    if (line) note(line);
  };
  return { show, end };
}

/** Shows a turn's events until it ends. */
export async function showTurn(events: AsyncIterable<TurnEvent>, view: TurnView): Promise<void> {
  const { show, end } = turnViewer(view);
  for await (const event of events) show(event);
  end();
}

export function describeUsage({ inputTokens, cachedInputTokens, outputTokens }: Usage): string {
  return `${inputTokens} tokens in (${cachedInputTokens} cached), ${outputTokens} out`;
}

function describeEvent(event: TurnEvent): string | undefined {
  switch (event.type) {
    case "itemStarted":
      return event.item.type === "commandExecution" ? `$ ${event.item.command}` : undefined;
    case "itemCompleted":
      return describeItem(event.item);
    case "plan":
      return event.plan.map(({ status, step }) => `[${status === "completed" ? "x" : " "}] ${step}`).join("\n");
    case "retry":
      return `retrying: ${event.error.message}`;
    case "warning":
      return `warning: ${event.message}`;
    default:
      return undefined;
  }
}

function describeItem(item: ThreadItem): string | undefined {
  switch (item.type) {
    case "agentMessage":
      return isCommentary(item) ? item.text : undefined;
    case "reasoning":
      return item.summary?.length ? `thinking: ${item.summary.join(" ")}` : undefined;
    case "commandExecution": {
      const output = item.aggregatedOutput?.trimEnd().slice(-1000).split("\n").slice(-5) ?? [];
      const end = item.exitCode ? `exit ${item.exitCode}` : item.status;
      return [...output.filter(Boolean), `(${end})`].map((line) => `  ${line}`).join("\n");
    }
    case "fileChange":
      return `edit ${item.changes.map(({ path }) => path).join(", ")} (${item.status})`;
    case "contextCompaction":
      return "compacted the thread";
    case "mcpToolCall":
    case "dynamicToolCall":
      return `tool ${item.tool} (${item.status})`;
    default:
      return undefined;
  }
}

const isCommentary = (item: ThreadItem): boolean => item.type === "agentMessage" && item.phase === "commentary";
