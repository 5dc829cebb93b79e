import { inspect } from "node:util";
import { CodexError } from "@codex-harness/protocol";

const KINDS = {
  limit: ["a number above 0, or Infinity", (value) => typeof value === "number" && value > 0],
  count: [
    "a whole number from 0, or Infinity",
    (value) => value === Infinity || (Number.isInteger(value) && (value as number) >= 0),
  ],
  string: ["a string", (value) => typeof value === "string"],
  boolean: ["true or false", (value) => typeof value === "boolean"],
  function: ["a function", (value) => typeof value === "function"],
  array: ["a list", Array.isArray],
  object: ["an object", (value) => typeof value === "object" && value !== null && !Array.isArray(value)],
  signal: [
    "an AbortSignal, such as a controller's signal",
    (value) => typeof (value as AbortSignal | null)?.aborted === "boolean",
  ],
  /** Checked where it is used. */
  other: ["", () => true],
} satisfies Record<string, [string, (value: unknown) => boolean]>;

/** The kind of each option. The compiler keeps it in step with the options' type. */
export type Shape<Options> = Record<keyof Options, keyof typeof KINDS>;

/** Ignores case, a plural and the unit of a duration. */
const stem = (name: string): string => name.toLowerCase().replace(/m?s$/, "");

/**
 * Refuses an option of the wrong kind, or one that is a slip for another, for callers without a compiler.
 * Other names pass unless `closed`, since one object often serves several functions.
 */
export function checkOptions(
  options: object,
  shape: Record<string, keyof typeof KINDS>,
  { closed = false } = {},
): void {
  for (const [name, value] of Object.entries(options)) {
    if (value === undefined) continue;
    if (Object.hasOwn(shape, name)) {
      const [wanted, holds] = KINDS[shape[name] as keyof typeof KINDS];
      // A string could be a secret that was put in the wrong place.
      const shown =
        typeof value === "string" ? "a string" : typeof value === "object" && value ? "an object" : inspect(value);
      if (!holds(value)) throw new CodexError("invalid_option", `${name} is ${shown}. Give ${wanted}.`);
      continue;
    }
    const meant = Object.keys(shape).filter((known) => stem(known) === stem(name));
    if (meant.length === 0 && !closed) continue;
    const choices = meant.length > 0 ? meant : Object.keys(shape);
    throw new CodexError("invalid_option", `${name} is not an option. Use ${choices.join(", ")}.`);
  }
}
