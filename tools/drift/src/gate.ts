import { type AcceptedChange, type Baseline, entryFor } from "./baseline/file.js";
import { type Change, reaches, type Use } from "./diff/changes.js";
import type { Severity } from "./diff/rules.js";
import { failsAt } from "./report/report.js";

export interface GateOptions {
  /** What the project uses, and where it meets each breaking change. Without a project, every change counts. */
  project: { uses: Use[]; meetings: Map<Change, Use[]> } | undefined;
  /** Whether our packages' tests pass on the new version. */
  isTested: boolean;
  baseline: Baseline;
  /** Accepts every change that fails at this level, in place of what was accepted. */
  acceptFrom: Severity | undefined;
}

/** Says of each change whether it counts, and which entries of the baseline apply. */
export function judge(
  changes: Change[],
  { project, isTested, baseline, acceptFrom }: GateOptions,
): { changes: Change[]; applied: AcceptedChange[]; stale: AcceptedChange[] } {
  const applied: AcceptedChange[] = [];
  const stale = new Set(baseline.content.accepted);

  const judged = changes.map((change): Change => {
    const reached = project?.uses.filter((use) => reaches(change, use));
    const uses = reached?.filter(({ through }) => !through || !isTested);
    const met = project?.meetings.get(change) ?? [];
    if (uses?.length === 0 && met.length === 0)
      return { ...change, standing: reached?.length ? "handled" : "unused", uses: reached };

    const open = (met: Use[], uses: Use[] | undefined): Change =>
      met.length > 0
        ? { ...change, standing: "counts", uses: met }
        : { ...change, standing: uses ? "touched" : "counts", uses };
    const methods = change.methods.filter((name) => uses?.some(({ method }) => method === name) ?? true).sort();
    const unaccepted = open(met, uses);
    const old = baseline.find(change);
    if (old) stale.delete(old);
    const isTaken = acceptFrom && (old || failsAt(unaccepted, acceptFrom));
    const entry = isTaken ? entryFor(change, methods, old) : old;
    if (!entry) return unaccepted;
    applied.push(entry);
    const added = methods.filter((method) => !entry.methods.includes(method));
    if (added.length === 0) return { ...unaccepted, standing: "accepted" };
    const isNew = ({ method }: Use): boolean => added.includes(method);
    return open(met.filter(isNew), uses?.filter(isNew));
  });
  return { changes: judged, applied, stale: [...stale] };
}
