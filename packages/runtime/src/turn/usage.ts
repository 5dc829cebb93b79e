import type { ThreadTokenUsage, TokenUsageBreakdown } from "@codex-harness/protocol";

/** Token counts, under Codex's names. */
export type Usage = Required<TokenUsageBreakdown>;

export const NO_USAGE: Usage = Object.freeze({
  inputTokens: 0,
  cachedInputTokens: 0,
  cacheWriteInputTokens: 0,
  outputTokens: 0,
  reasoningOutputTokens: 0,
  totalTokens: 0,
});

export function addUsage(a: TokenUsageBreakdown, b: TokenUsageBreakdown, sign = 1): Usage {
  const sum = { ...NO_USAGE };
  for (const field of Object.keys(sum) as (keyof Usage)[]) {
    sum[field] = Math.max(0, (a[field] ?? 0) + sign * (b[field] ?? 0));
  }
  return sum;
}

/** Follows a thread's running total. Codex repeats its figures, so adding up `last` would count too much. */
export class UsageMeter {
  /** Unknown after a resume, until Codex first reports. */
  total: TokenUsageBreakdown | undefined;

  /** Returns what was used since the report before. */
  advance({ total, last }: ThreadTokenUsage): Usage {
    const used = this.total ? addUsage(total, this.total, -1) : addUsage(last, NO_USAGE);
    this.total = total;
    return used;
  }
}
