import { inOrder } from "@codex-harness/internal";
import type { CodexError, ThreadItem } from "@codex-harness/protocol";
import { type AnswerItem, AnswerPicker } from "./answers.js";
import type { DraftCheck } from "./draft-check.js";
import type { TurnEvent } from "./events.js";
import type { OutcomeBase } from "./outcome.js";
import { closingRemark, isAnswer, isAside } from "./record.js";

const PROSE: string[] = ["agentMessage", "reasoning", "plan", "exitedReviewMode"] satisfies ThreadItem["type"][];
const RAW_PROSE = /^(item\/(agentMessage|reasoning|plan)\/|rawResponse)/;

/** Stands between a turn and its reader, and lets through only the prose that `beforeFinalize` has passed. */
export class DraftGate {
  readonly #check: DraftCheck;
  readonly #emit: (event: TurnEvent) => void;
  readonly #signal: AbortSignal;
  readonly #answers = new AnswerPicker();
  readonly #passed = new Map<string, AnswerItem>();
  /** A check takes time, and events must keep their order. */
  readonly #inOrder = inOrder();

  constructor(check: DraftCheck, emit: (event: TurnEvent) => void, signal: AbortSignal) {
    this.#check = check;
    this.#emit = emit;
    this.#signal = signal;
    check.pending = () => this.#answers.texts;
  }

  hear(event: TurnEvent): void {
    this.#answers.hear(event);
    if (event.type === "text" || event.type === "reasoning") return;
    if (event.type === "other" && RAW_PROSE.test(event.method)) return;
    const item = "item" in event ? event.item : undefined;
    if (item?.type === "userMessage") void this.#release(this.#answers.takeBeforeMessage());
    if (item?.type === "agentMessage" && isAside(item) && event.type === "itemCompleted") void this.#release([item]);
    if (!item || !PROSE.includes(item.type)) void this.#inOrder(() => this.#emit(event));
  }

  /** Checks the last answers of a turn that completed. Resolves to why it must fail, if it must. */
  finish({ items, text, turnId }: OutcomeBase, completed: boolean): Promise<CodexError | undefined> {
    if (!completed) return this.#release([]);
    if (items.some((item) => isAnswer(item) || item.type === "plan")) return this.#release(this.#answers.takeAtEnd());
    // A message that was streamed and never completed has no item.
    const remark = closingRemark(items);
    const id = remark?.text === text ? remark.id : `${turnId}-answer`;
    return this.#release(text.trim() ? [{ type: "agentMessage", id, text } as AnswerItem] : []);
  }

  /** The result without what has not passed. */
  censor({ plan: _, ...result }: OutcomeBase, completed: boolean): OutcomeBase {
    const passed = [...this.#passed.values()];
    const plan = passed.findLast((item) => item.type === "plan")?.text;
    const items = result.items.filter(({ type, id }) => !PROSE.includes(type) || this.#passed.has(id));
    const text = completed ? (passed.findLast(isAnswer)?.text ?? "") : "";
    return { ...result, text, items, ...(plan !== undefined && { plan }) };
  }

  /** Resolves to the objection to the last of them. */
  #release(items: AnswerItem[]): Promise<CodexError | undefined> {
    return this.#inOrder(async () => {
      let objection: CodexError | undefined;
      for (const item of items) {
        objection = await this.#check.withhold(item.text, this.#signal);
        if (objection) continue;
        this.#passed.set(item.id, item);
        this.#emit({ type: "itemStarted", item });
        if (item.type === "agentMessage") this.#emit({ type: "text", itemId: item.id, delta: item.text });
        this.#emit({ type: "itemCompleted", item });
      }
      return objection;
    });
  }
}
