import type { CodexError, ThreadItem } from "@codex-harness/protocol";
import type { TurnEvent } from "../turn/events.js";
import { wasAskedToStop } from "../turn/failure.js";
import type { Outcome } from "../turn/outcome.js";
import { type ToolUse, toolUseOf } from "../turn/tool-items.js";

export interface Chunk {
  type: string;
  [field: string]: unknown;
}

type Prose = "text" | "reasoning";

/** Marks a tool as one that Codex has run, so that the page neither looks for it nor runs it. */
export const BY_CODEX = { dynamic: true, providerExecuted: true };

/** Turns one turn's events into chunks of the AI SDK's UI message stream, which refuses a part that was never begun. */
export class Chunks {
  readonly #openProse = new Map<string, Prose>();
  /** The items whose text has come as deltas. */
  readonly #streamed = new Set<string>();
  readonly #openTools = new Set<string>();

  *forEvent(event: TurnEvent): Generator<Chunk> {
    switch (event.type) {
      case "text":
      case "reasoning":
        return yield* this.#write(event.type, event.itemId, event.delta);
      case "itemStarted":
        return yield* this.#beginTool(event.item);
      case "itemCompleted":
        return yield* this.#complete(event.item);
      case "retry":
        // The stream cannot take a part back, so one that Codex will write again is marked.
        for (const [id, kind] of this.#openProse)
          yield { type: `${kind}-end`, id, providerMetadata: { codex: { discarded: true } } };
        return this.#openProse.clear();
      case "output":
        return yield { type: "data-output", data: { toolCallId: event.itemId, delta: event.delta }, transient: true };
      case "plan":
        return yield { type: "data-plan", id: "plan", data: { steps: event.plan, explanation: event.explanation } };
      case "other": {
        if (event.method !== "item/reasoning/summaryPartAdded") return;
        const { itemId } = event.params as { itemId: string };
        if (this.#openProse.has(itemId)) yield* this.#write("reasoning", itemId, "\n\n");
      }
    }
  }

  *forOutcome(outcome: Outcome, errorText: (error: CodexError) => string): Generator<Chunk> {
    const { status, error, threadId, turnId, usage, context } = outcome;
    yield* this.endProse();
    yield* this.endTools();
    yield { type: "finish-step" };
    // Apart from `finish`, since the page reads nothing after an error.
    yield { type: "message-metadata", messageMetadata: { status, threadId, turnId, usage, context } };
    if (!error) yield { type: "finish", finishReason: "stop" };
    else if (wasAskedToStop(error)) yield { type: "abort" };
    else yield { type: "error", errorText: errorText(error) };
  }

  /** Further text of the same items begins new parts. */
  *endProse(): Generator<Chunk> {
    for (const [id, kind] of this.#openProse) yield { type: `${kind}-end`, id };
    this.#openProse.clear();
  }

  *endTools(): Generator<Chunk> {
    for (const toolCallId of this.#openTools)
      yield { type: "tool-output-error", toolCallId, errorText: "The turn ended before it did.", ...BY_CODEX };
  }

  /** Whether the page has this call's part, and no result for it. */
  isOpen(toolCallId: string): boolean {
    return this.#openTools.has(toolCallId);
  }

  *#write(kind: Prose, id: string, delta: string): Generator<Chunk> {
    if (!delta) return;
    if (!this.#openProse.has(id)) yield { type: `${kind}-start`, id };
    this.#openProse.set(id, kind);
    this.#streamed.add(id);
    yield { type: `${kind}-delta`, id, delta };
  }

  *#beginTool(item: ThreadItem): Generator<Chunk> {
    const use = shownAs(item);
    if (!use) return;
    this.#openTools.add(item.id);
    yield {
      type: "tool-input-available",
      toolCallId: item.id,
      toolName: use.name,
      input: use.input ?? {},
      ...BY_CODEX,
    };
  }

  *#complete(item: ThreadItem): Generator<Chunk> {
    const { id } = item;
    if (item.type === "plan") yield* this.#write("text", id, item.text);
    if (item.type === "reasoning" && !this.#streamed.has(id))
      yield* this.#write("reasoning", id, (item.summary?.length ? item.summary : (item.content ?? [])).join("\n\n"));
    const kind = this.#openProse.get(id);
    if (this.#openProse.delete(id)) yield { type: `${kind}-end`, id };

    const use = shownAs(item);
    if (!use) return;
    // A search names its query only at its end.
    if (!this.#openTools.has(id) || item.type === "webSearch") yield* this.#beginTool(item);
    this.#openTools.delete(id);
    yield use.failure === undefined
      ? { type: "tool-output-available", toolCallId: id, output: use.output ?? null, ...BY_CODEX }
      : { type: "tool-output-error", toolCallId: id, errorText: use.failure, ...BY_CODEX };
  }
}

/** The default model's work with a sub-agent is no call to a tool, but the page shows it as one. */
function shownAs(item: ThreadItem): ToolUse | undefined {
  if (item.type !== "subAgentActivity") return toolUseOf(item);
  return { name: "sub_agent", input: { agent: item.agentPath, activity: item.kind } };
}
