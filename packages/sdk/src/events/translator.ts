import type { ParamsOf, ThreadItem as ServerItem, TokenUsageBreakdown } from "@codex-harness/protocol";
import type { Outcome } from "@codex-harness/runtime";
import type { ThreadEvent, Usage } from "../api/events.js";
import type { ThreadItem } from "../api/items.js";
import { type ItemBody, itemBody } from "./items.js";
import { type Notification, warningIn, withDetails } from "./warnings.js";

type ItemEvent = Extract<ThreadEvent, { item: ThreadItem }>["type"];

/** Turns the notifications of one turn into the events that `codex exec` would print. */
export class Translator {
  readonly #emit: (event: ThreadEvent) => void;
  readonly #version: string | undefined;
  /** The SDK's id of each item, by the server's. */
  readonly #ids = new Map<string, string>();
  readonly #unfinished = new Set<string>();
  readonly #earlyWarnings = new Set<string>();
  readonly #refused = new Set<string>();
  #itemCount = 0;
  #turnId: string | undefined;
  #todoList: ItemBody | undefined;
  #total: TokenUsageBreakdown | undefined;
  #failure: string | undefined;
  #usedSubAgents = false;

  constructor(emit: (event: ThreadEvent) => void, codexVersion: string | undefined) {
    this.#emit = emit;
    this.#version = codexVersion;
  }

  /** The warnings that came ahead of the turn, which are about the config or the thread. */
  get earlyWarnings(): string[] {
    return [...this.#earlyWarnings];
  }

  /** Whether a command or a sub-agent may outlive the turn. */
  get hasLeftovers(): boolean {
    return this.#unfinished.size > 0 || this.#usedSubAgents;
  }

  warn(message: string): void {
    if (!this.#turnId) this.#earlyWarnings.add(message);
    else this.#emitItem("item.completed", { id: this.#nextId(), type: "error", message });
  }

  /** `codex exec` answers a request for approval with an error, so there the command fails and is not declined. */
  noteRefused(itemId: string): void {
    this.#refused.add(itemId);
  }

  /** Takes a notification of the thread, or one that names no thread. */
  receive(notification: Notification): void {
    const { method, params } = notification;
    const warning = warningIn(notification);
    if (warning !== undefined) return this.warn(warning);
    if (method === "turn/started" && !this.#turnId) return this.#begin(params as ParamsOf<typeof method>);
    // A command of a turn that was stopped can still report its end.
    const { turnId, turn } = (params ?? {}) as { turnId?: string; turn?: { id: string } };
    if (this.#turnId && (turnId ?? turn?.id) === this.#turnId) this.#receiveOwn(notification);
  }

  /** Emits the last events. */
  finish(outcome: Outcome): void {
    if (outcome.status !== "completed" && this.#failure === undefined) return;
    if (this.#todoList) this.#emitItem("item.completed", this.#todoList);
    // The runtime reads an answer back from the thread when its notification did not come.
    for (const item of outcome.items) if (!this.#ids.has(item.id)) this.#complete(item);
    if (outcome.status === "completed") this.#emit({ type: "turn.completed", usage: toUsage(this.#total) });
    else this.#emit({ type: "turn.failed", error: { message: this.#failure as string } });
  }

  /** Codex stores a thread only with its first turn, so until then its id is of no use to the reader. */
  #begin({ threadId, turn }: ParamsOf<"turn/started">): void {
    this.#turnId = turn.id;
    this.#emit({ type: "thread.started", thread_id: threadId });
    for (const message of this.#earlyWarnings) this.warn(message);
    this.#emit({ type: "turn.started" });
  }

  #receiveOwn({ method, params }: Notification): void {
    switch (method) {
      case "item/started":
        return this.#start((params as ParamsOf<typeof method>).item);
      case "item/completed":
        return this.#complete((params as ParamsOf<typeof method>).item);
      case "turn/plan/updated": {
        const { plan } = params as ParamsOf<typeof method>;
        const items = plan.map(({ step, status }) => ({ text: step, completed: status === "completed" }));
        const type = this.#todoList ? "item.updated" : "item.started";
        this.#todoList = { id: this.#todoList?.id ?? this.#nextId(), type: "todo_list", items };
        return this.#emitItem(type, this.#todoList);
      }
      case "thread/tokenUsage/updated":
        this.#total = (params as ParamsOf<typeof method>).tokenUsage.total;
        return;
      case "error": {
        const { error } = params as ParamsOf<typeof method>;
        return this.#emit({ type: "error", message: withDetails(error.message, error.additionalDetails) });
      }
      case "turn/completed": {
        const { status, error } = (params as ParamsOf<typeof method>).turn;
        if (status === "failed") this.#failure = withDetails(error?.message ?? "turn failed", error?.additionalDetails);
      }
    }
  }

  #start(item: ServerItem): void {
    // Text is reported only when it is whole.
    const body = item.type === "agentMessage" || item.type === "reasoning" ? undefined : itemBody(item, this.#version);
    if (!body) return;
    this.#unfinished.add(item.id);
    this.#emitItem("item.started", { id: this.#idOf(item), ...body });
  }

  #complete(item: ServerItem): void {
    this.#unfinished.delete(item.id);
    this.#usedSubAgents ||= item.type === "collabAgentToolCall" || item.type === "subAgentActivity";
    const body = itemBody(item, this.#version);
    if (body && this.#refused.has(item.id)) body.status = "failed";
    if (body) this.#emitItem("item.completed", { id: this.#idOf(item), ...body });
  }

  #idOf(item: ServerItem): string {
    const id = this.#ids.get(item.id) ?? this.#nextId();
    this.#ids.set(item.id, id);
    return id;
  }

  #nextId(): string {
    return `item_${this.#itemCount++}`;
  }

  #emitItem(type: ItemEvent, item: ItemBody): void {
    // A copy, since the reader may change what it gets.
    this.#emit({ type, item: structuredClone(item) as ThreadItem });
  }
}

function toUsage(total: TokenUsageBreakdown | undefined): Usage {
  return {
    input_tokens: total?.inputTokens ?? 0,
    cached_input_tokens: total?.cachedInputTokens ?? 0,
    cache_write_input_tokens: total?.cacheWriteInputTokens ?? 0,
    output_tokens: total?.outputTokens ?? 0,
    reasoning_output_tokens: total?.reasoningOutputTokens ?? 0,
  };
}
