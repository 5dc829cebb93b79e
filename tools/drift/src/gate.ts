import { type AcceptedChange, keyOf } from "./baseline/file.js";
import type { Change, Use } from "./diff/changes.js";
import { isAtLeast, type Severity } from "./diff/rules.js";

export interface GateOptions {
  /** What the project uses. Without a project, every change counts. */
  uses: Use[] | undefined;
  /** Whether our packages' tests pass on the new version. */
  isTested: boolean;
  accepted: AcceptedChange[];
  /** Accepts every change that counts and is this bad, in place of what was accepted. */
  acceptFrom: Severity | undefined;
}

/** Says of each change whether it counts, and which entries of the baseline apply. */
export function judge(
  changes: Change[],
  gate: GateOptions,
): { changes: Change[]; applied: AcceptedChange[]; stale: AcceptedChange[] } {
  const entries = new Map(gate.accepted.map((entry) => [keyOf(entry), entry]));
  const applied = new Map<string, AcceptedChange>();

  const judged = changes.map((change): Change => {
    const { path, message, direction } = change;
    // A change with no method is in the envelope of every reply.
    const reached = gate.uses?.filter(({ method }) => change.methods.length === 0 || change.methods.includes(method));
    const uses = reached?.filter(({ through }) => !through || !gate.isTested);
    if (uses?.length === 0) return { ...change, standing: reached?.length ? "handled" : "unused", uses: reached };

    const key = keyOf(change);
    const methods = change.methods.filter((name) => uses?.some(({ method }) => method === name) ?? true).sort();
    const old = entries.get(key);
    const isTaken = gate.acceptFrom && (old || isAtLeast(change.severity, gate.acceptFrom));
    const entry = isTaken ? { ...old, path, message, direction, methods } : old;
    if (!entry) return { ...change, standing: "counts", uses };
    applied.set(key, entry);
    const isNew = (method: string): boolean => methods.includes(method) && !entry.methods.includes(method);
    if (!methods.some(isNew)) return { ...change, standing: "accepted", uses };
    return { ...change, standing: "counts", uses: uses?.filter(({ method }) => isNew(method)) };
  });
  return {
    changes: judged,
    applied: [...applied.values()],
    stale: gate.accepted.filter((entry) => !applied.has(keyOf(entry))),
  };
}
