import type { ThreadItem } from "@codex-harness/protocol";
import { type AsyncQuestion, isAsyncQuestion } from "../decisions/questions.js";
import type { Steered } from "./turn.js";

export interface Answering {
  /** Resolves to the answers as a message, if there are any. It never rejects. */
  ask(question: AsyncQuestion): Promise<string | undefined>;
  /** Rejects once the model has stopped working. */
  steer(message: string): Promise<Steered>;
}

/** The questions of one turn for which the model does not wait. It expects their answers as messages. */
export class OpenQuestions {
  readonly #answering: Answering;
  readonly #asking = new Set<Promise<void>>();
  /** The answers that the model does not have yet. */
  readonly #unsent = new Set<{ message: string }>();
  #answeredAt = -Infinity;

  constructor(answering: Answering) {
    this.#answering = answering;
  }

  /** Whether an answer is still to come, or has yet to reach the model. */
  get any(): boolean {
    return this.#asking.size > 0 || this.#unsent.size > 0;
  }

  /** The time that a person takes is not Codex's silence. */
  get idleForMs(): number {
    return this.#asking.size > 0 ? 0 : performance.now() - this.#answeredAt;
  }

  /** Returns whether the item is such a question, which the host is then asked in place of being shown it. */
  take(item: ThreadItem, isComplete: boolean): boolean {
    if (!isAsyncQuestion(item)) return false;
    if (!isComplete) return true;
    const asking: Promise<void> = this.#answer(item).then(() => {
      this.#asking.delete(asking);
      this.#answeredAt = performance.now();
    });
    this.#asking.add(asking);
    return true;
  }

  /** Waits for every answer, and takes those that came too late to be steered. */
  async rest(): Promise<string[]> {
    await Promise.all(this.#asking);
    const messages = [...this.#unsent].map(({ message }) => message);
    this.#unsent.clear();
    return messages;
  }

  async #answer(question: AsyncQuestion): Promise<void> {
    const message = await this.#answering.ask(question);
    if (!message) return;
    const answer = { message };
    this.#unsent.add(answer);
    // Codex can accept a message and end the turn without it.
    const steered = await this.#answering.steer(message).catch(() => undefined);
    void steered?.delivered.then((arrived) => arrived && this.#unsent.delete(answer));
  }
}
