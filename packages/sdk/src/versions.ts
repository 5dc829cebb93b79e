/** Where `codex exec` has changed since the pin, and the oldest Codex on which each change was seen. */
export const SINCE = {
  cyberAccessProgram: "0.169.0",
  /** It keeps the approval policy, where it used to put "never" in its place. */
  approvalPolicy: "0.177.3",
  /** A resumed thread keeps the permissions that it has stored, unless the host names others. */
  storedPermissions: "0.177.3",
  /** A message has its `phase`, and a search its `call_id`. */
  itemDetails: "0.177.3",
} as const;

// Not a library or a numeric collator: loading either would add a twentieth to a cold first turn.
const sortable = (version: string): string => version.replace(/\d+/g, (number) => number.padStart(9, "0"));

/** A server that names no version counts as new. */
export function execHas(change: keyof typeof SINCE, version: string | undefined): boolean {
  return version === undefined || sortable(version) >= sortable(SINCE[change]);
}
