import type { Definitions, Schema } from "../schema/normalize.js";

/** A schema and where it stands: a definition's name, then the way into it. */
export interface Place {
  schema: Schema;
  path: string;
}

/** One thing that a schema allows, with no reference, union or list of types left at its top. */
export interface Shape extends Place {
  /** A JSON Schema type, or "any". */
  type: string;
  /** As JSON, when the shape is one value of an enum. */
  value?: string;
  fields: Map<string, Schema>;
  required: Set<string>;
  /** The required fields that have one possible value, as JSON. They tell the variants of a union apart. */
  tags: Map<string, string>;
  /** The path of the union that it is a variant of. Being nullable does not make a union. */
  union?: string;
}

/** Spells a schema out, so that names, nesting and the order of branches make no difference. */
export function shapesOf(definitions: Definitions, place: Place): Shape[] {
  const shapes: Shape[] = [];
  const seen = new Set<string>();
  const visit = (schema: Schema, path: string, union: string | undefined, inline: boolean): void => {
    const { $ref, anyOf, description, default: _, ...beside } = schema;
    if ($ref) {
      const key = JSON.stringify([$ref, Object.keys(beside.properties ?? {}).sort(), beside.required]);
      if (seen.has(key)) return;
      seen.add(key);
      visit(merge(beside, definitions[$ref] as Schema), $ref, union, false);
    } else if (anyOf) {
      const several = anyOf.filter((branch) => branch.type !== "null").length > 1;
      for (const branch of anyOf) visit(merge(beside, branch), path, several ? path : union, several);
    } else {
      for (const shape of split(definitions, schema, path)) {
        shapes.push({ ...shape, union, path: inline ? path + tagStep(shape) : path });
      }
    }
  };
  visit(place.schema, place.path, undefined, false);
  return shapes;
}

/** Where `others` are variants with a tag, an object with an enum in that field is one variant for each value. */
export function splitLike(definitions: Definitions, shapes: Shape[], others: Shape[]): Shape[] {
  return shapes.flatMap((shape) => {
    const name = [...shape.required].find(
      (name) => !shape.tags.has(name) && others.filter((other) => other.tags.has(name)).length > 1,
    );
    if (name === undefined || shape.type !== "object") return shape;
    const values = shapesOf(definitions, { schema: shape.fields.get(name) ?? {}, path: "" }).map(({ value }) => value);
    if (!values.every((value) => value !== undefined)) return shape;
    return values.map((value) => {
      const tags = new Map([[name, value], ...shape.tags]);
      const fields = new Map(shape.fields).set(name, { enum: [JSON.parse(value)] });
      return {
        ...shape,
        tags,
        fields,
        union: shape.union ?? shape.path,
        path: shape.path + tagStep({ ...shape, tags }),
      };
    });
  });
}

function merge(outer: Schema, inner: Schema): Schema {
  const merged = { ...outer, ...inner };
  if (outer.properties) merged.properties = { ...outer.properties, ...inner.properties };
  if (outer.required) merged.required = [...new Set([...outer.required, ...(inner.required ?? [])])].sort();
  return merged;
}

function split(definitions: Definitions, schema: Schema, path: string): Shape[] {
  const required = new Set(schema.required);
  const fields = new Map(Object.entries(schema.properties ?? {}));
  const tags = new Map<string, string>();
  for (const name of required) {
    const field = fields.get(name) ?? {};
    fields.set(name, field);
    const values = (field.$ref ? definitions[field.$ref] : field)?.enum;
    if (values?.length === 1) tags.set(name, JSON.stringify(values[0]));
  }
  const common = { schema, path, fields, required, tags };
  if (schema.enum) {
    return schema.enum.map((value) => ({
      ...common,
      type: typeOf(value),
      value: value === null ? undefined : JSON.stringify(value),
    }));
  }
  const implied = fields.size > 0 ? "object" : schema.items ? "array" : "any";
  return [schema.type ?? implied].flat().map((type) => ({ ...common, type }));
}

function typeOf(value: unknown): string {
  if (value === null) return "null";
  return Array.isArray(value) ? "array" : Number.isInteger(value) ? "integer" : typeof value;
}

function tagStep({ tags }: Shape): string {
  const [tag] = tags;
  return tag ? `[${tag[0]}=${tag[1].replace(/^"(.*)"$/, "$1")}]` : "";
}

export function fieldStep(name: string): string {
  return /^[\w$]+$/.test(name) ? `.${name}` : `[${JSON.stringify(name)}]`;
}

/** Whether every value of `inner` has a type and a value that `outer` allows. Fields and items are not looked at. */
export function within(inner: Shape, outer: Shape): boolean {
  if (outer.type === "any") return true;
  const typeFits = inner.type === outer.type || (inner.type === "integer" && outer.type === "number");
  return typeFits && (outer.value === undefined || outer.value === inner.value);
}

export function tagsDiffer(one: Shape, other: Shape): boolean {
  return [...one.tags].some(([name, value]) => (other.tags.get(name) ?? value) !== value);
}

export function describeShape(shape: Shape): string {
  if (shape.type !== "object" || shape.fields.size === 0) return shape.value ?? shape.type;
  const names = [...(shape.required.size > 0 ? shape.required : shape.fields.keys())];
  const rest = names.filter((name) => !shape.tags.has(name));
  return `{ ${[...[...shape.tags].map(([name, value]) => `${name}: ${value}`), ...rest].join(", ")} }`;
}

export function describeTypes(shapes: Shape[]): string {
  const names = shapes.map((shape) => (shape.value === undefined ? shape.type : `${shape.type} enum`));
  return [...new Set(names)].join(" or ") || "nothing";
}
