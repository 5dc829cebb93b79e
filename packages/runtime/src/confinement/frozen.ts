import { CodexError } from "@codex-harness/protocol";
import type { Plan } from "./confinement.js";

/**
 * A thread that is never saved cannot be loaded anew, so it goes on only while the plan that it has is still enough.
 * `seen` are paths that appeared during its own turns, which it could read then.
 */
export function requireEnough(loaded: Plan | undefined, wanted: Plan, seen: Set<string>): void {
  if ((loaded?.limits ?? "") !== wanted.limits) {
    const message =
      "A thread that is not saved cannot change its network or what it reads. Give that sandbox when the thread starts.";
    throw new CodexError("invalid_option", message);
  }
  const shut = (plan: Plan | undefined): string[] => [...(plan?.view?.denied ?? []), ...(plan?.skillsOff ?? [])];
  const known = new Set([...shut(loaded), ...seen]);
  const fresh = shut(wanted).find((path) => !known.has(path));
  if (!fresh) return;
  const message = `${fresh} must be hidden, and a thread that is not saved cannot begin to hide it. Start a new thread.`;
  throw new CodexError("containment_failed", message, { details: { path: fresh } });
}
