import { CodexError, type Outcome, type Reviewer } from "@codex-harness/runtime";
import { REVIEW_SCHEMA, type Review, reviewPrompt } from "./prompt.js";

const PARTS_AT_ONCE = 4;

export interface Rounds {
  subject: string;
  parts: string[];
  signal: AbortSignal;
  /** For each part. */
  timeoutMs?: number;
  /** For all parts together. */
  maxTokens?: number;
  onPartDone(count: number): void;
}

type Failure = { status: Outcome["status"]; error: CodexError };

/** Reviews each part on a thread of its own. The first that fails stops the rest. */
export async function reviewParts(
  reviewer: Reviewer,
  rounds: Rounds,
): Promise<Failure | (Review & { error?: undefined })> {
  const { subject, parts, timeoutMs, maxTokens, onPartDone } = rounds;
  const failed = new AbortController();
  const signal = AbortSignal.any([rounds.signal, failed.signal]);
  const [queue, reviews] = [parts.entries(), [] as Review[]];
  let failure: Failure | undefined;
  let done = 0;

  async function reviewPart(at: number, part: string): Promise<Failure | undefined> {
    const left = maxTokens && maxTokens - reviewer.usage.totalTokens;
    if (left !== undefined && left <= 0) {
      return {
        status: "interrupted",
        error: new CodexError("budget_exceeded", `The review has used its ${maxTokens} tokens.`),
      };
    }
    const prompt = reviewPrompt(parts.length > 1 ? `part ${at + 1} of ${parts.length} of ${subject}` : subject, part);
    const options = { outputSchema: REVIEW_SCHEMA, signal, timeoutMs, maxTokens: left, separate: at > 0 };
    const { status, output, error } = await reviewer.review<Review>(prompt, options);
    if (status !== "completed") return { status, error };
    reviews[at] = output;
    onPartDone(++done);
    return undefined;
  }

  async function work(): Promise<void> {
    for (const [at, part] of queue) {
      const own = await reviewPart(at, part);
      failure ??= own;
      if (failure) return failed.abort();
    }
  }

  // Parts that ran side by side could each spend all that is left.
  await Promise.all(Array.from({ length: maxTokens ? 1 : PARTS_AT_ONCE }, work));
  const summary = [...new Set(reviews.map((review) => review.summary))].join("\n");
  return failure ?? { summary, findings: reviews.flatMap(({ findings }) => findings) };
}
