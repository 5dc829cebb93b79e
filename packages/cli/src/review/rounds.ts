import { CodexError, type Outcome, type Reviewer } from "@codex-harness/runtime";
import { bytesIn, MIN_PART_BYTES, type Part, partsOf } from "./parts.js";
import { REVIEW_SCHEMA, type Review, reviewPrompt } from "./prompt.js";

const PARTS_AT_ONCE = 4;
const ABOUT_SIZE = /context|too (long|large|many tokens)|(max\w*|input|prompt)[ _](\w+[ _])?(tokens|len)/i;

export interface Rounds {
  subject: string;
  parts: Part[];
  signal: AbortSignal;
  /** For each part. */
  timeoutMs?: number;
  /** For all parts together. */
  maxTokens?: number;
  onPartDone(count: number): void;
}

type Failure = { status: Outcome["status"]; error: CodexError };

/** A provider's window can be smaller than Codex believes. */
function isTooLarge({ code, message, details }: CodexError): boolean {
  if (code !== "turn_failed" || details.httpStatus === 429) return false;
  return details.httpStatus === 413 || details.codexErrorInfo === "contextWindowExceeded" || ABOUT_SIZE.test(message);
}

/** Reviews each part on a thread of its own. One that is too large is halved, and any other failure stops the rest. */
export async function reviewParts(
  reviewer: Reviewer,
  rounds: Rounds,
): Promise<Failure | (Review & { error?: undefined })> {
  const { subject, parts, timeoutMs, maxTokens, onPartDone } = rounds;
  const failed = new AbortController();
  const signal = AbortSignal.any([rounds.signal, failed.signal]);
  const [queue, reviews] = [parts.entries(), parts.map((): Review[] => [])];
  let failure: Failure | undefined;
  let [begun, done] = [0, 0];
  let limit = Infinity;

  async function reviewPart(at: number, part: Part): Promise<Failure | undefined> {
    const smaller = bytesIn(part) > limit ? partsOf(part, limit) : [part];
    for (const piece of smaller) {
      const own = await (smaller.length > 1 ? reviewPart(at, piece) : reviewPiece(at, piece));
      if (own) return own;
    }
    return undefined;
  }

  async function reviewPiece(at: number, part: Part): Promise<Failure | undefined> {
    const left = maxTokens && maxTokens - reviewer.usage.totalTokens;
    if (left !== undefined && left <= 0) {
      return {
        status: "interrupted",
        error: new CodexError("budget_exceeded", `The review has used its ${maxTokens} tokens.`),
      };
    }
    const prompt = reviewPrompt(parts.length > 1 || begun > 0 ? `a part of ${subject}` : subject, part.join(""));
    const options = { outputSchema: REVIEW_SCHEMA, signal, timeoutMs, maxTokens: left, separate: begun++ > 0 };
    const { status, output, error } = await reviewer.review<Review>(prompt, options);
    if (status === "completed") return void reviews[at]?.push(output);
    const half = Math.ceil(bytesIn(part) / 2);
    if (!isTooLarge(error) || half < MIN_PART_BYTES || partsOf(part, half).length < 2) return { status, error };
    limit = Math.min(limit, half);
    return reviewPart(at, part);
  }

  async function work(): Promise<void> {
    for (const [at, part] of queue) {
      const own = await reviewPart(at, part);
      failure ??= own;
      if (failure) return failed.abort();
      onPartDone(++done);
    }
  }

  // Parts that ran side by side could each spend all that is left.
  await Promise.all(Array.from({ length: maxTokens ? 1 : PARTS_AT_ONCE }, work));
  const summary = [...new Set(reviews.flat().map((review) => review.summary))].join("\n");
  return failure ?? { summary, findings: reviews.flat().flatMap(({ findings }) => findings) };
}
