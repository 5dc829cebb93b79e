import { CodexError } from "@codex-harness/protocol";
import type { Change } from "../diff/changes.js";
import { SEVERITIES, type Severity } from "../diff/rules.js";
import type { LiveCheck } from "../live/run.js";
import type { Side } from "../source/load.js";

export interface DriftReport {
  from: Side;
  to: Side;
  /** What matters comes first: breaking and widened changes in methods that are in use. */
  changes: Change[];
  counts: Record<Severity, number>;
  /** What else the reader should know, such as a result that could not be compared for certain. */
  notes: string[];
  /** Present when the binary was driven too. */
  live?: LiveCheck[];
}

/** Whether there is a change of this severity or worse, or a failed live check. */
export function failsOn(report: DriftReport, level: Severity = "widened"): boolean {
  if (!SEVERITIES.includes(level)) {
    throw new CodexError("invalid_option", `The level is ${String(level)}. Use one of ${SEVERITIES.join(", ")}.`);
  }
  const failing = SEVERITIES.slice(0, SEVERITIES.indexOf(level) + 1);
  return failing.some((severity) => report.counts[severity] > 0) || (report.live ?? []).some((check) => !check.passed);
}
