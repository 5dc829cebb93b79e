import type { Direction, Finding } from "./rules.js";
import { describeShape, describeTypes, type Shape, tagsDiffer, within } from "./shapes.js";

/** The shapes that one place allows in each schema. */
export interface Alternatives {
  path: string;
  old: Shape[];
  next: Shape[];
}

/** The client writes the old shapes for the new server to read. The server writes the new ones for the old client. */
export function roles({ old, next }: Alternatives, direction: Direction): { written: Shape[]; read: Shape[] } {
  return direction === "client-sent" ? { written: old, read: next } : { written: next, read: old };
}

/** The shapes of the reader that a written shape could be a version of. */
export function counterparts(shape: Shape, written: Shape[], read: Shape[]): Shape[] {
  const alone = [written, read].every((shapes) => shapes.filter(({ type }) => type === "object").length === 1);
  return read.filter((other) => {
    if (!within(shape, other) || tagsDiffer(shape, other)) return false;
    if (shape.type !== "object" || alone || other.fields.size === 0) return true;
    return [...shape.fields.keys()].some((name) => other.fields.has(name));
  });
}

/** Describes a shape that only one of the two schemas allows. */
export function unmatched(shape: Shape, alternatives: Alternatives): Finding {
  const { path, old, next } = alternatives;
  const added = next.includes(shape);
  const verb = added ? "added" : "removed";
  const others = (added ? old : next).filter(({ type }) => type !== "null");
  const types = `type was ${describeTypes(old)}, is ${describeTypes(next)}`;

  // A choice of values or variants stays a choice as long as one of its types is left.
  const isChoice = others.some((other) => other.union || other.value !== undefined || other.tags.size > 0);
  const overlap = old.some((one) => one.type !== "null" && next.some((other) => typesMeet(one, other)));
  const sameType = others.filter((other) => other.type === shape.type);
  if (shape.value !== undefined && (sameType.length > 0 || (isChoice && overlap))) {
    return {
      kind: `enum-value-${verb}`,
      path: shape.path,
      subject: subjectOf(shape),
      message: `value ${shape.value} ${verb}`,
    };
  }
  if (sameType.some((other) => other.value !== undefined)) {
    return {
      kind: added ? "enum-opened" : "type-narrowed",
      path: shape.union ?? path,
      subject: shape.type,
      message: `any ${shape.type} ${added ? "now" : "no longer"} allowed, beyond the listed values`,
    };
  }
  const isVariant = shape.type !== "null" && shape.type !== "any";
  if (isVariant && overlap && (isChoice || (shape.union && sameType.length > 0))) {
    // To the reader of a plain object, a second form is a change of type, not one more variant.
    const kind = isChoice || !added ? (`union-variant-${verb}` as const) : "type-loosened";
    return {
      kind,
      path: shape.union ?? path,
      subject: subjectOf(shape),
      message: `variant ${describeShape(shape)} ${verb}`,
    };
  }
  const meet = old.some((one) => next.some((other) => typesMeet(one, other)));
  const kept = overlap || (meet && [old, next].some((shapes) => shapes.every(({ type }) => type === "null")));
  const kind = !kept ? "type-changed" : added ? "type-loosened" : "type-narrowed";
  return { kind, path, subject: [...new Set(next.map(({ type }) => type))].sort().join("|"), message: types };
}

/** A value, or a variant by its tags or else its fields. Baselines hold this, so its spelling must stay. */
function subjectOf({ type, value, tags, required, fields }: Shape): string {
  const plain = (json: string): string => (json.startsWith('"') ? JSON.parse(json) : json);
  if (value !== undefined) return plain(value);
  const tagged = [...tags].map(([name, tag]) => `${name}=${plain(tag)}`);
  const names = [tagged, [...required], [...fields.keys()]].find((list) => list.length > 0);
  return names ? `{${names.sort().join(",")}}` : type;
}

function typesMeet(one: Shape, other: Shape): boolean {
  return within(one, { ...other, value: undefined }) || within(other, { ...one, value: undefined });
}
