import { isDeepStrictEqual } from "node:util";

/** The part of JSON Schema that Codex uses. After `normalize`, `$ref` is a bare definition name. */
export interface Schema {
  $ref?: string;
  type?: string | string[];
  description?: string;
  enum?: unknown[];
  properties?: Record<string, Schema>;
  required?: string[];
  additionalProperties?: Schema | boolean;
  items?: Schema;
  /** `oneOf` and `anyOf` alike: Codex reads both by taking the first branch that fits. */
  anyOf?: Schema[];
  [keyword: string]: unknown;
}

export type Definitions = Record<string, Schema>;

/** Copies a schema, passing each direct subschema through `change`. */
export function mapChildren(schema: Schema, change: (child: Schema) => Schema): Schema {
  const copy = { ...schema };
  if (schema.properties) copy.properties = mapValues(schema.properties, change);
  if (schema.items) copy.items = change(schema.items);
  if (schema.anyOf) copy.anyOf = schema.anyOf.map(change);
  if (typeof schema.additionalProperties === "object") copy.additionalProperties = change(schema.additionalProperties);
  return copy;
}

export function mapValues<From, To>(record: Record<string, From>, change: (value: From) => To): Record<string, To> {
  return Object.fromEntries(Object.entries(record).map(([key, value]) => [key, change(value)]));
}

/** Codex emits keys in an order that differs between runs. */
export function sortKeys(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(sortKeys);
  if (typeof value !== "object" || value === null) return value;
  const entries = Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1));
  return mapValues(Object.fromEntries(entries), sortKeys);
}

/** Turns an emitted bundle into one flat set of definitions, with one spelling for each shape. */
export function normalize(bundle: unknown): Definitions {
  const { v2, ...root } = (sortKeys(bundle) as { definitions?: Definitions } | null)?.definitions ?? {};
  const definitions = mapValues(root, simplify);
  for (const [name, schema] of Object.entries(mapValues((v2 ?? {}) as Definitions, simplify))) {
    if (name in definitions && !isDeepStrictEqual(definitions[name], schema)) {
      throw new Error(`The schema has two different definitions named ${name}.`);
    }
    definitions[name] = schema;
  }
  return sortKeys(definitions) as Definitions;
}

function simplify(input: Schema | boolean): Schema {
  if (typeof input === "boolean") return input ? {} : { enum: [] };
  checkKeywords(input);
  const { title, $schema, format, allOf, oneOf, const: only, ...rest } = input;
  if (only !== undefined) rest.enum = [only];
  if (Array.isArray(allOf)) {
    if (allOf.length !== 1) throw new Error("The schema has an allOf of several parts, which is not supported.");
    return simplify({ ...allOf[0], ...rest });
  }
  const schema = mapChildren(oneOf ? { ...rest, anyOf: soleUnion(oneOf as Schema[], rest.anyOf) } : rest, simplify);
  if (schema.$ref) schema.$ref = schema.$ref.slice(schema.$ref.lastIndexOf("/") + 1);
  return schema.anyOf ? completeBranches(schema, schema.anyOf) : schema;
}

function checkKeywords(schema: Schema): void {
  if (typeof schema !== "object" || schema === null) throw new Error("The schema has a part that is not an object.");
  for (const keyword of ["enum", "required", "anyOf", "oneOf", "allOf"]) {
    if (!Array.isArray(schema[keyword] ?? [])) throw new Error(`The schema has a ${keyword} that is not a list.`);
  }
}

/** Beside an `anyOf`, Codex uses `oneOf` only to say which fields exclude each other. The shapes are in the `anyOf`. */
function soleUnion(oneOf: Schema[], anyOf: Schema[] | undefined): Schema[] {
  if (!anyOf) return oneOf;
  const keywords = oneOf.flatMap((branch) => Object.keys(simplify(branch)));
  if (keywords.every((keyword) => keyword === "required" || keyword === "description")) return anyOf;
  throw new Error("The schema has shapes in both a oneOf and an anyOf, which is not supported.");
}

/** Moves properties that sit beside a union into its branches, so that each branch is a whole shape. */
function completeBranches(schema: Schema, branches: Schema[]): Schema {
  const flat = branches.flatMap((branch) => branch.anyOf ?? [branch]);
  if (!schema.properties) return { ...schema, anyOf: flat };
  const { properties, required = [], type, ...rest } = schema;
  const anyOf = flat.map((branch) => ({
    ...branch,
    type: "object",
    properties: { ...properties, ...branch.properties },
    required: [...new Set([...required, ...(branch.required ?? [])])].sort(),
  }));
  return { ...rest, anyOf };
}

/** The property that tells the branches of a union of objects apart, such as `type`. */
export function tagOf(branches: Schema[]): string | undefined {
  return branches[0]?.required?.find((name) =>
    branches.every((branch) => branch.required?.includes(name) && branch.properties?.[name]?.enum?.length === 1),
  );
}

/** The names of the definitions that a schema refers to directly. */
export function referencesOf(schema: Schema): string[] {
  const names = schema.$ref ? [schema.$ref] : [];
  mapChildren(schema, (child) => {
    names.push(...referencesOf(child));
    return child;
  });
  return names;
}

/** A definition's name, and the name of every definition that it refers to at any depth. */
export function reachableFrom(definitions: Definitions, name: string): Set<string> {
  const reached = new Set([name]);
  for (const next of reached) {
    const schema = definitions[next];
    if (!schema) throw new Error(`The schema refers to ${next} but does not define it.`);
    for (const reference of referencesOf(schema)) reached.add(reference);
  }
  return reached;
}
