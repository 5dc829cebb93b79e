import type { Schema } from "../schema/normalize.js";
import type { ChangeKind, Finding } from "./rules.js";
import { fieldStep, type Shape } from "./shapes.js";

/** What differs between two shapes themselves, and the parts of them that are still to be compared. */
export interface Contents {
  findings: Finding[];
  parts: { step: string; old: Schema; next: Schema }[];
}

/** `elsewhere` tells whether another form of the same variant still has a field that `next` lacks. */
export function compareObjects(old: Shape, next: Shape, elsewhere: (name: string) => boolean): Contents {
  const contents = compareEntries(old, next);
  for (const name of new Set([...old.fields.keys(), ...next.fields.keys()])) {
    const step = fieldStep(name);
    const found = (kind: ChangeKind, message: string): void =>
      void contents.findings.push({ kind, path: old.path + step, message, step });
    const [before, after] = [old.fields.get(name), next.fields.get(name)];
    const [was, is] = [old.required.has(name), next.required.has(name)];
    const need = was || is ? "required" : "optional";

    if (!before) found(`${need}-field-added`, `${need} field added`);
    else if (!after && !elsewhere(name)) found(`${need}-field-removed`, `${need} field removed`);
    else if (was !== is) found(is ? "became-required" : "became-optional", is ? "now required" : "now optional");
    if (before && after) contents.parts.push({ step, old: before, next: after });
  }
  return contents;
}

/** Compares what two objects allow under keys that they do not name. */
function compareEntries(old: Shape, next: Shape): Contents {
  const [before, after] = [old.schema.additionalProperties, next.schema.additionalProperties];
  const only = (kind: ChangeKind, message: string): Contents => ({
    findings: [{ kind, path: old.path, message }],
    parts: [],
  });
  if (typeof before === "object" || typeof after === "object") {
    const [oldEntry, nextEntry] = [entryOf(old), entryOf(next)];
    if (!oldEntry) return only("object-opened", "now also a map");
    if (!nextEntry) return only("type-changed", "no longer a map");
    return { findings: [], parts: [{ step: ".*", old: oldEntry, next: nextEntry }] };
  }
  if (before !== false && after === false) return only("object-closed", "other fields no longer allowed");
  if (before === false && after !== false) return only("object-opened", "other fields now allowed");
  return { findings: [], parts: [] };
}

function entryOf({ schema: { additionalProperties: entry }, fields }: Shape): Schema | undefined {
  if (typeof entry === "object") return entry;
  return (entry ?? fields.size === 0) ? {} : undefined;
}
