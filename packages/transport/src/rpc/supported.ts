import { MINIMUM_VERSION } from "@codex-harness/protocol";
import { compare, validate } from "compare-versions";

/** A version that cannot be compared is given the benefit of the doubt. */
export function isSupported(version: string): boolean {
  return !validate(version) || compare(version, MINIMUM_VERSION, ">=");
}
