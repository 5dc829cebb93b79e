import type { ThreadItem } from "@codex-harness/protocol";
import type { TurnEvent } from "./events.js";
import { isAnswer } from "./record.js";

/** A message or a proposed plan. */
export type AnswerItem = Extract<ThreadItem, { type: "agentMessage" | "plan" }>;

interface Answer {
  item: AnswerItem;
  /** Without a phase, a message may be no more than the words before a tool call. */
  final: boolean;
  /** The response that holds it has ended. */
  ended?: boolean;
  beforeWork?: boolean;
}

/** The phases of a message that nothing later replaces. Only a newer Codex than the pin has the second. */
const STANDING: string[] = ["final_answer", "partial_answer"];

/** Picks out of a turn's events the messages that answer the user. */
export class AnswerPicker {
  #answers: Answer[] = [];

  get texts(): string[] {
    return this.#answers.map(({ item }) => item.text);
  }

  hear(event: TurnEvent): void {
    if (event.type === "usage") for (const answer of this.#answers) answer.ended = true;
    // The response was cut, and Codex asks for it again. What it held counts only if nothing replaces it.
    if (event.type === "retry")
      for (const answer of this.#answers) if (!answer.ended) Object.assign(answer, { final: false, ended: true });
    if (event.type !== "itemCompleted") return;
    const { item } = event;
    if (isAnswer(item)) {
      this.#answers = this.#answers.filter(({ final, ended, beforeWork }) => final || !(ended || beforeWork));
      this.#answers.push({ item, final: STANDING.includes(item.phase ?? "") });
    } else if (item.type === "plan") this.#answers.push({ item: { ...item, text: item.text.trim() }, final: true });
    else if (item.type === "hookPrompt") this.#answers = [];
    else if (!["agentMessage", "reasoning", "userMessage"].includes(item.type)) {
      for (const answer of this.#answers) answer.beforeWork = true;
    }
  }

  /** Takes those that are complete when a further message of the user's arrives. */
  takeBeforeMessage(): AnswerItem[] {
    return this.#answers.splice(0).flatMap(({ item, final, beforeWork }) => (final || !beforeWork ? item : []));
  }

  takeAtEnd(): AnswerItem[] {
    return this.#answers.splice(0).map(({ item }) => item);
  }
}
