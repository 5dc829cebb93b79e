import { CodexError, type ThreadItem } from "@codex-harness/protocol";
import { isAnswer } from "./record.js";
import type { TurnLimits } from "./turn.js";
import type { UnreportedCall } from "./unreported-calls.js";
import type { Usage } from "./usage.js";

/** Counts a turn's tokens and model calls. A call that ends the turn with an answer is never cut short. */
export class Budget {
  readonly #limits: TurnLimits;
  readonly #stop: (reason: CodexError) => void;
  #tokens = 0;
  #steps = 0;
  /** Kept apart, since these are learnt of out of step with the turn's items. */
  readonly #unreported = { tokens: 0, steps: 0 };
  /** What the model call that is under way has produced. */
  #call = { answer: false, work: false };

  constructor(limits: TurnLimits, stop: (reason: CodexError) => void) {
    this.#limits = limits;
    this.#stop = stop;
  }

  /** Takes each item of the turn's own as it starts and as it completes. */
  see(item: ThreadItem, started: boolean): void {
    if (started && item.type !== "userMessage") this.#check(1);
    if (isAnswer(item) || item.type === "plan") this.#call.answer = true;
    else if (!["agentMessage", "reasoning", "userMessage"].includes(item.type)) this.#call.work = true;
  }

  /** Takes what one model call used. */
  spend({ totalTokens }: Usage, { bySubAgent }: { bySubAgent: boolean }): void {
    // Codex repeats its figures after a failure.
    if (totalTokens === 0) return;
    this.#tokens += totalTokens;
    this.#steps++;
    if (bySubAgent) return this.#check(0);
    const { answer, work } = this.#call;
    this.#call = { answer: false, work: false };
    if (work || !answer) this.#check(1);
  }

  get isLimited(): boolean {
    return [this.#limits.maxTokens, this.#limits.maxSteps].some((limit) => Number.isFinite(limit));
  }

  spendUnreported({ tokens, goesOn }: UnreportedCall): void {
    this.#unreported.tokens += tokens;
    this.#unreported.steps++;
    if (goesOn) this.#check(1, this.#unreported);
  }

  #check(furtherSteps: number, besides = { tokens: 0, steps: 0 }): void {
    const { maxTokens = Infinity, maxSteps = Infinity } = this.#limits;
    const [tokens, steps] = [this.#tokens + besides.tokens, this.#steps + besides.steps];
    const limit = tokens > maxTokens ? "maxTokens" : steps + furtherSteps > maxSteps ? "maxSteps" : undefined;
    if (!limit) return;
    const message = `The turn was stopped after ${tokens} tokens in ${steps} model calls. Raise ${limit} if it needs more.`;
    this.#stop(new CodexError("budget_exceeded", message, { details: { limit, tokens, steps } }));
  }
}
