import { MINIMUM_VERSION, PINNED_VERSION } from "@codex-harness/protocol";

/** A version that cannot be compared is given the benefit of the doubt. */
export async function isSupported(version: string): Promise<boolean> {
  // The usual case, which then need not load the library.
  if (version === PINNED_VERSION) return true;
  const { compare, validate } = await import("compare-versions");
  return !validate(version) || compare(version, MINIMUM_VERSION, ">=");
}
