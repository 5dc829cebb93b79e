import { CodexError } from "@codex-harness/protocol";
import type { AcceptedChange } from "../baseline/file.js";
import type { Change } from "../diff/changes.js";
import { isAtLeast, SEVERITIES, type Severity } from "../diff/rules.js";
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
  /** The methods that the project names itself, and our packages that it depends on. */
  project?: { path: string; methods: string[]; packages: string[] };
  /** `stale` entries no longer apply. With `updated`, they have been taken out. */
  baseline?: { path: string; updated: boolean; stale: AcceptedChange[] };
}

export const defaultLevel = ({ project }: { project?: unknown }): Severity => (project ? "breaking" : "widened");

/** Whether a change fails at this level, or a live check has failed. Default: "breaking" for a project, else "widened". */
export function failsOn(report: DriftReport, level: Severity | "never" = defaultLevel(report)): boolean {
  if (level === "never") return false;
  requireLevel(level);
  const hasChanges =
    report.project || report.baseline
      ? failing(report, level).length > 0
      : SEVERITIES.some((severity) => isAtLeast(severity, level) && report.counts[severity] > 0);
  return hasChanges || (report.live ?? []).some((check) => !check.passed);
}

export const failing = ({ changes }: DriftReport, level: Severity): Change[] =>
  changes.filter((change) => failsAt(change, level));

/** A change that only touches a method in use is not known to break anything, so it fails only at a stricter level. */
export const failsAt = ({ standing, severity }: Change, level: Severity): boolean =>
  isAtLeast(severity, level) && (standing === "counts" || (standing === "touched" && level !== "breaking"));

export function requireLevel(level: Severity): void {
  if (SEVERITIES.includes(level)) return;
  throw new CodexError("invalid_option", `The level is ${String(level)}. Use one of ${SEVERITIES.join(", ")}.`);
}
