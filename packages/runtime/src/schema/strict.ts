import { schemaError } from "./check.js";
import type { JsonSchema } from "./json-schema.js";
import { isValidPattern, type StrictNode, strictKeywords } from "./keywords.js";
import { fitLimits, MAX_OBJECT_DEPTH } from "./limits.js";
import { childPath, type Definition, definitionOf, inlineRoot } from "./references.js";

const UNSUPPORTED = ["not", "if", "patternProperties", "dependentRequired", "dependentSchemas", "prefixItems"];
const SHAPES = ["type", "anyOf", "oneOf", "$ref", "enum", "const"];
const TYPES = ["object", "array", "string", "number", "integer", "boolean", "null"];

/**
 * Codex sends an output schema in the model's strict mode, where every object is closed and every
 * property is required. An optional property therefore becomes one that may be null.
 * `checksItself` says that the schema's own library will check the answer, so we need not be able to.
 */
export function toStrict(given: JsonSchema, checksItself: boolean): { schema: JsonSchema; optionalNames: Set<string> } {
  const root = inlineRoot(given);
  checkRoot(root);
  const optionalNames = new Set<string>();
  const nodes: StrictNode[] = [];
  /** The definitions that are referred to, by path. */
  const used = new Map<string, Definition & { sentName: string }>();

  function refer(reference: unknown, path: string): string {
    if (reference === "#") return reference;
    const definition = definitionOf(reference, root);
    if (!definition) throw schemaError(path, `refers to ${reference}, which is not in its $defs`);
    const { section, name } = definition;
    // A name that would need escaping in a reference is spelt in plain characters.
    const sentName = name.replace(/[^\w.-]|_(?=x[0-9a-f]{4})/g, (odd) => `_x${hexOf(odd)}`);
    used.set(childPath(`#/${section}`, name), { ...definition, sentName });
    return `#/${section}/${sentName}`;
  }

  function convert(source: unknown, path: string, depth: number): StrictNode {
    const schema = checkNode(source, path);
    if (!checksItself) checkPatterns(schema, path);
    const node = strictKeywords(withType(schema, path));
    nodes.push(node);
    if (schema.$ref !== undefined) {
      const reference = { $ref: refer(schema.$ref, path) };
      // Strict mode allows no keyword beside $ref.
      return Object.keys(node).length > 0 ? { ...node, anyOf: [reference] } : reference;
    }
    const union = schema.oneOf ? "oneOf" : "anyOf";
    const branches = schema[union] as unknown[] | undefined;
    if (branches) node.anyOf = branches.map((branch, at) => convert(branch, `${path}/${union}/${at}`, depth));
    if (hasType(schema, "array")) node.items = convert(schema.items, `${path}/items`, depth);
    return hasType(schema, "object") ? Object.assign(node, closeObject(schema, path, depth + 1)) : node;
  }

  function closeObject(schema: JsonSchema, path: string, depth: number): StrictNode {
    if (depth > MAX_OBJECT_DEPTH) {
      throw schemaError(path, `is past the ${MAX_OBJECT_DEPTH} levels of objects that the model takes. Flatten it`);
    }
    const required = new Set(schema.required as string[] | undefined);
    const properties = Object.entries(schema.properties ?? {}).map(([name, source]): [string, JsonSchema] => {
      const inner = convert(source, childPath(`${path}/properties`, name), depth);
      if (required.delete(name)) return [name, inner];
      optionalNames.add(name);
      return [name, { anyOf: [inner, { type: "null" }] }];
    });
    if (required.size > 0) throw schemaError(path, `requires ${[...required].join(", ")} but has no such property`);
    const names = properties.map(([name]) => name);
    return { properties: Object.fromEntries(properties), required: names, additionalProperties: false };
  }

  const schema = convert(root, "#", 0);
  // Converting a definition may add further ones, which this loop then reaches.
  for (const [path, { section, sentName, schema: source }] of used) {
    schema[section] ??= Object.create(null);
    (schema[section] as StrictNode)[sentName] = convert(source, path, 0);
  }
  const definitionNames = [...used.values()].map(({ sentName }) => sentName);
  fitLimits(nodes, definitionNames);
  return { schema, optionalNames };
}

const hasType = (schema: JsonSchema, type: string): boolean => [schema.type].flat().includes(type);
const hexOf = (character: string): string => character.charCodeAt(0).toString(16).padStart(4, "0");

/** Strict mode wants a type beside `enum` and `const`. */
function withType(schema: JsonSchema, path: string): JsonSchema {
  const values = "const" in schema ? [schema.const] : (schema.enum as unknown[] | undefined);
  if (!values) return schema;
  const types = [...new Set(values.map((value) => (value === null ? "null" : typeof value)))];
  if (types.includes("object")) {
    throw schemaError(path, "has an object or a list as a fixed value, which the model cannot be held to");
  }
  return { type: types.length === 1 ? types[0] : types, ...schema };
}

function checkRoot(root: JsonSchema): void {
  if (root.anyOf || root.oneOf) {
    throw schemaError("#", 'must have the type "object", but is a union. Make the union a property of an object');
  }
  if (root.type !== "object") {
    throw schemaError("#", `must have the type "object", but has ${JSON.stringify(root.type) ?? "none"}`);
  }
  if (root.$ref !== undefined) throw schemaError("#", "has a $ref that cannot take its place. Write the object out");
}

function checkNode(node: unknown, path: string): JsonSchema {
  if (typeof node !== "object" || node === null || !SHAPES.some((keyword) => keyword in node)) {
    throw schemaError(path, "allows any value, which the model cannot be held to. Give it a type");
  }
  const schema = node as JsonSchema;
  const unsupported =
    "allOf" in schema && !isPatternList(schema.allOf) ? "allOf" : UNSUPPORTED.find((one) => one in schema);
  if (unsupported) throw schemaError(path, `uses ${unsupported}, which the model cannot be held to`);
  if (![schema.type ?? []].flat().every((type) => TYPES.includes(type as string))) {
    throw schemaError(path, `has the type ${JSON.stringify(schema.type)}. Use one of ${TYPES.join(", ")}`);
  }
  if (!Array.isArray(schema.required ?? [])) throw schemaError(path, "must give required as a list of names");
  const notAList = ["enum", "anyOf", "oneOf"].find((keyword) => keyword in schema && !isFilledList(schema[keyword]));
  if (notAList) throw schemaError(path, `must give ${notAList} as a list that is not empty`);
  const isReference = schema.$ref !== undefined;
  if (schema.properties && (isReference || schema.type === undefined)) {
    throw schemaError(path, "has properties beside a $ref or a union. Write each object out whole");
  }
  if (hasType(schema, "object") && !isReference && !schema.properties && schema.additionalProperties !== false) {
    throw schemaError(path, "is an open map, which the model cannot be held to. List its properties, or use an array");
  }
  return schema;
}

function checkPatterns(schema: JsonSchema, path: string): void {
  for (const { pattern } of [schema, ...((schema.allOf ?? []) as JsonSchema[])]) {
    if (pattern === undefined || isValidPattern(pattern)) continue;
    throw schemaError(path, `has the pattern ${pattern}, which is not a regular expression under the u flag`);
  }
}

const isFilledList = (value: unknown): value is unknown[] => Array.isArray(value) && value.length > 0;

/** Zod writes a string with several patterns as `allOf`. */
function isPatternList(allOf: unknown): boolean {
  const isPattern = (one: unknown): boolean =>
    Object.keys(one ?? {})
      .filter((key) => key !== "type")
      .join() === "pattern";
  return isFilledList(allOf) && allOf.every(isPattern);
}
