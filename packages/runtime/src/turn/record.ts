import type { ParamsOf, ThreadItem, ThreadTokenUsage, Turn } from "@codex-harness/protocol";
import type { Notification } from "@codex-harness/transport";
import { EventLog } from "./event-log.js";
import type { TurnEvent } from "./events.js";
import type { ContextUse, OutcomeBase } from "./outcome.js";
import { TextBuffer } from "./text-buffer.js";
import { addUsage, NO_USAGE, type Usage } from "./usage.js";

type Message = Extract<ThreadItem, { type: "agentMessage" }>;

/** What a turn has produced so far, and the events that tell of it. */
export class TurnRecord {
  readonly events: EventLog = new EventLog();
  /** Stands before the reader, for a turn whose answers are checked. */
  gate: { hear(event: TurnEvent): void } | undefined;
  readonly #items = new Map<string, ThreadItem>();
  /** The message that is being streamed. */
  #draft: { id: string; commentary: boolean; text?: TextBuffer } | undefined;
  #usage: Usage = NO_USAGE;
  subAgentUsage: Usage = NO_USAGE;
  #context: ContextUse | undefined;
  #diff = "";
  #modelSpoke = false;
  /** Messages from before an attach. Codex may give them other ids than their events have. */
  #earlier: Message[] = [];

  emit(event: TurnEvent): void {
    if (this.gate) this.gate.hear(event);
    else this.events.push(event);
  }

  /** Takes a notification that belongs to this turn. */
  add({ method, params }: Notification): void {
    switch (method) {
      case "item/agentMessage/delta": {
        const { itemId, delta } = params as ParamsOf<typeof method>;
        if (typeof delta !== "string") return;
        if (!this.#draft || this.#draft.id !== itemId) this.#draft = { id: itemId, commentary: false };
        this.#draft.text ??= new TextBuffer();
        this.#draft.text.add(delta);
        this.emit({ type: "text", itemId: this.#draft.id, delta });
        return;
      }
      case "item/reasoning/summaryTextDelta":
      case "item/reasoning/textDelta":
      case "item/commandExecution/outputDelta": {
        const { itemId, delta } = params as ParamsOf<typeof method>;
        const type = method === "item/commandExecution/outputDelta" ? "output" : "reasoning";
        if (typeof delta === "string") this.emit({ type, itemId, delta });
        return;
      }
      case "item/started": {
        const { item } = params as ParamsOf<typeof method>;
        if (item.type === "agentMessage") this.#draft = { id: item.id, commentary: item.phase === "commentary" };
        if (item.type === "commandExecution") this.#modelSpoke = true;
        this.emit({ type: "itemStarted", item });
        return;
      }
      case "item/completed":
        this.addItem((params as ParamsOf<typeof method>).item);
        return;
      case "turn/plan/updated": {
        const { plan, explanation } = params as ParamsOf<typeof method>;
        this.emit({ type: "plan", plan, explanation });
        return;
      }
      case "turn/diff/updated":
        this.#diff = (params as ParamsOf<typeof method>).diff;
        this.emit({ type: "diff", diff: this.#diff });
        return;
      case "error": {
        const { error, willRetry } = params as ParamsOf<typeof method>;
        // The last error is in the outcome.
        if (willRetry) this.emit({ type: "retry", error });
        return;
      }
      case "warning":
        this.emit({ type: "warning", message: (params as ParamsOf<typeof method>).message });
        return;
      default:
        this.emit({ type: "other", method, params });
    }
  }

  noteContext({ last, modelContextWindow }: ThreadTokenUsage): void {
    this.#context = { usedTokens: last?.totalTokens ?? 0, windowTokens: modelContextWindow ?? undefined };
  }

  addUsage(used: Usage): void {
    this.#usage = addUsage(this.#usage, used);
    this.emit({ type: "usage", usage: this.#usage });
  }

  /**
   * Call on an error or an interrupt. Codex then repeats its last figures, which after a resume
   * cannot be told from new ones, except in that the model has produced nothing yet.
   */
  discountRepeatedUsage(): void {
    if (!this.#modelSpoke) this.#usage = NO_USAGE;
  }

  /** Takes a final message that only Codex's summary of the turn holds. */
  addSummary({ items }: Turn): void {
    const last = Array.isArray(items) ? items.findLast(isAnswer) : undefined;
    // A turn that is read back has new item ids, so the text has to tell.
    if (last && last.text !== this.#lastAnswer()?.text) this.addItem(last);
  }

  result(completed: boolean): Omit<OutcomeBase, "threadId" | "turnId"> {
    const items = [...this.#items.values()];
    const whole = this.#lastAnswer()?.text;
    const partial = this.#draft?.commentary ? undefined : this.#draft?.text?.toString();
    const text = (completed ? (whole ?? partial ?? closingRemark(items)?.text) : (partial ?? whole)) ?? "";
    const plan = items.findLast((item) => item.type === "plan")?.text;
    return {
      ...{ text, usage: this.#usage, subAgentUsage: this.subAgentUsage, items },
      ...(plan !== undefined && { plan }),
      ...(this.#context && { context: this.#context }),
      ...(this.#diff && { diff: this.#diff }),
    };
  }

  #lastAnswer(): Message | undefined {
    return [...this.#items.values()].findLast(isAnswer);
  }

  /** Takes what a turn had completed before we attached to it. */
  catchUp(items: ThreadItem[]): void {
    const done = items.filter(
      (item) => !("status" in item && item.status === "inProgress") && (item.type !== "agentMessage" || item.text),
    );
    for (const item of done) this.addItem(item);
    this.#earlier = done.slice(-1).filter((item) => item.type === "agentMessage");
  }

  addItem(item: ThreadItem): void {
    if (this.#earlier.splice(0).some(({ text }) => item.type === "agentMessage" && item.text === text)) return;
    this.#modelSpoke ||= item.type !== "userMessage";
    this.#items.set(item.id, item);
    if (item.type === "agentMessage") {
      // A reader of text events gets every message, also one that was not streamed.
      if (!this.#draft?.text && item.text) this.emit({ type: "text", itemId: item.id, delta: item.text });
      this.#draft = undefined;
    }
    this.emit({ type: "itemCompleted", item });
  }
}

/** Some models mark their answer as commentary. A remark that ends the turn is all that they have to say. */
export function closingRemark(items: ThreadItem[]): Message | undefined {
  const last = items.findLast(({ type }) => type !== "reasoning");
  const isRemark = last?.type === "agentMessage" && last.phase === "commentary";
  return isRemark && !items.some(({ type }) => type === "plan") ? last : undefined;
}

/** A model may end with a blank message, which is no answer and takes none back. */
export function isAnswer(item: ThreadItem): item is Message {
  if (item?.type !== "agentMessage" || item.phase === "commentary" || isAside(item)) return false;
  return typeof item.text === "string" && item.text.trim() !== "";
}

/** A message for the user that the model sends while it works on. Only a newer Codex than the pin has them. */
export function isAside(item: ThreadItem): boolean {
  return item.type === "agentMessage" && (item as { delivery?: unknown }).delivery === "async";
}
