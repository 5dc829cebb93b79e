import type { Method } from "../schema/methods.js";
import { referencesOf } from "../schema/normalize.js";
import type { Protocol } from "../source/load.js";

export interface ResultPlan {
  /** Each old definition, and the new ones of which the closest is taken as its successor. */
  pairs: { old: string; candidates: string[] }[];
  /** Whether the result is known on both sides, and not guessed. */
  certain: boolean;
}

/** Plans the comparison of results. The schema does not link them to methods, and names do not always tell. */
export function resultPlanner(from: Protocol, to: Protocol): (old: Method, next: Method) => ResultPlan {
  const [oldSpare, nextSpare] = [unclaimed(from), unclaimed(to)];
  return (old, next) => {
    const before = old.result ?? oldSpare.find((name) => name === next.result);
    const after = next.result ?? nextSpare.find((name) => name === old.result);
    if (before && after) return { pairs: [{ old: before, candidates: [after] }], certain: true };
    if (before) {
      const candidates = nextSpare.filter((name) => !Object.hasOwn(from.definitions, name));
      return { pairs: [{ old: before, candidates }], certain: false };
    }
    // The missing response is probably one of the responses that no method claims, so all of those are compared.
    const shared = oldSpare.filter((name) => Object.hasOwn(to.definitions, name));
    return { pairs: shared.map((name) => ({ old: name, candidates: [name] })), certain: false };
  };
}

function unclaimed({ definitions, methods }: Protocol): string[] {
  const claimed = new Set([
    ...methods.map((method) => method.result),
    ...Object.values(definitions).flatMap(referencesOf),
  ]);
  return Object.keys(definitions).filter((name) => name.endsWith("Response") && !claimed.has(name));
}
