import type { Change } from "../diff/changes.js";

/** What to look for in a project's text, to tell whether it meets a change. */
export interface Clue {
  /** `missing` is a field that breaks those who do not name it. */
  what: "field" | "value" | "missing";
  name: string;
  definition: string;
  /** The field that it travels in, unless it is at the top of the params or the result. */
  holder: string | undefined;
  /** The value that tells its variant from the others. */
  tag: string | undefined;
}

/** Nothing for a change that every user of the method meets. */
export function clueOf({ kind, path, jsonPath, subject = "" }: Change): Clue | undefined {
  const fields = [...jsonPath.matchAll(/\.([\w$]+)|\["(.*?)"\]/g)].slice(1).map(([, plain, quoted]) => plain ?? quoted);
  const [last, outer] = fields.toReversed();
  const place = { definition: /^\w*/.exec(path)?.[0] ?? "", tag: /.*\[\w+=(.*?)\]/.exec(path)?.[1] };
  if (kind === "enum-value-removed") return { ...place, what: "value", name: subject, holder: last };
  if (kind === "union-variant-removed") {
    const [, field, tag] = /^\{(\w+)(?:=([^,}]+))?/.exec(subject) ?? [];
    if (tag) return { ...place, what: "value", name: tag, holder: last };
    if (field) return { ...place, what: "field", name: field, holder: last };
  }
  if (last === undefined) return undefined;
  const isMissing = kind === "required-field-added" || kind === "became-required";
  return { ...place, what: isMissing ? "missing" : "field", name: last, holder: outer };
}

export const wordsOf = (name: string): string[] => name.match(/[A-Z]+(?![a-z])|[A-Z]?[a-z\d]+/g) ?? [];

/** The source of a pattern that, ignoring case, finds a name as any language spells it: isPinned, is_pinned, IS_PINNED. */
export const spellings = (name: string): string => wordsOf(name).join("[_/.-]?") || "(?!)";
