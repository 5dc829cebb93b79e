import { inspect } from "node:util";
import { CodexError } from "@codex-harness/protocol";
import { likelyName, nearName } from "./likely-name.js";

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

type Kinds = Record<string, keyof typeof KINDS>;

/** Refuses a value of the wrong kind, for callers without a compiler. Names outside `shape` pass. */
export function checkKinds(values: object, shape: Kinds): void {
  for (const [name, value] of Object.entries(values)) {
    if (value === undefined || !Object.hasOwn(shape, name)) continue;
    const [wanted, holds] = KINDS[shape[name] as keyof typeof KINDS];
    if (holds(value)) continue;
    // A string could be a secret that was put in the wrong place.
    const shown =
      typeof value === "string" ? "a string" : typeof value === "object" && value ? "an object" : inspect(value);
    throw new CodexError("invalid_option", `${name} is ${shown}. Give ${wanted}.`);
  }
}

/** Also refuses a name outside `shape`, which may be a guard that would guard nothing. `where` takes the options. */
export function checkOptions(options: object, shape: Kinds, where?: string): void {
  const place = where ? ` of ${where}` : "";
  checkKinds({ options: options ?? null }, { options: "object" });
  for (const [name, value] of Object.entries(options)) {
    if (value === undefined || Object.hasOwn(shape, name)) continue;
    const known = Object.keys(shape);
    const likely = likelyName(name, known);
    const advice = likely ? `Did you mean ${likely}?` : `The options are ${known.join(", ")}.`;
    throw new CodexError("invalid_option", `${name} is not an option${place}. ${advice}`);
  }
  checkKinds(options, shape);
}

/** For an object that may have members of its own: refuses only a function whose name is nearly one that it lacks. */
export function refuseMisspelt(where: string, object: object, known: string[]): void {
  const lacking = known.filter((name) => !(name in object));
  for (const [name, value] of Object.entries(object)) {
    if (typeof value !== "function" || known.includes(name)) continue;
    // With another first letter it is another word, as task is to ask.
    const alike = lacking.filter((other) => other[0]?.toLowerCase() === name[0]?.toLowerCase());
    const likely = nearName(name, alike, 0.25);
    if (likely) throw new CodexError("invalid_option", `${where} has no function ${name}. Did you mean ${likely}?`);
  }
}

/** The options that are in `shape`, for passing on to a function that takes fewer. */
export function pickOptions<Options>(options: object, shape: Record<keyof Options, unknown>): Options {
  return Object.fromEntries(Object.entries(options).filter(([name]) => Object.hasOwn(shape, name))) as Options;
}
