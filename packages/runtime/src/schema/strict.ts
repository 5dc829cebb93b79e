import { type JsonSchema, schemaError } from "./check.js";

const UNSUPPORTED = ["allOf", "not", "if", "patternProperties", "dependentRequired", "dependentSchemas", "prefixItems"];
const SHAPES = ["type", "anyOf", "oneOf", "$ref", "enum", "const"];
const TYPES = ["object", "array", "string", "number", "integer", "boolean", "null"];

/**
 * Codex sends an output schema in the model's strict mode, where every object is closed and every
 * property is required. An optional property therefore becomes one that may be null.
 */
export function toStrict(root: JsonSchema): { schema: JsonSchema; optionalNames: Set<string> } {
  const optionalNames = new Set<string>();

  function convert(node: unknown, path: string): JsonSchema {
    const { oneOf, ...schema } = checkNode(node, path, root);
    const each = (keyword: string): [string, JsonSchema][] =>
      Object.entries((node as JsonSchema)[keyword] ?? {}).map(([key, inner]) => [
        key,
        convert(inner, `${path}/${keyword}/${key}`),
      ]);

    for (const keyword of ["$defs", "definitions"]) {
      if (schema[keyword]) schema[keyword] = Object.fromEntries(each(keyword));
    }
    if (oneOf || schema.anyOf) schema.anyOf = each(oneOf ? "oneOf" : "anyOf").map(([, branch]) => branch);
    if (hasType(schema, "array")) schema.items = convert(schema.items, `${path}/items`);
    if (!hasType(schema, "object")) return schema;

    const required = new Set(schema.required as string[] | undefined);
    const properties = each("properties").map(([name, inner]): [string, JsonSchema] => {
      if (required.delete(name)) return [name, inner];
      optionalNames.add(name);
      return [name, { anyOf: [inner, { type: "null" }] }];
    });
    if (required.size > 0) throw schemaError(path, `requires ${[...required].join(", ")} but has no such property`);
    const names = properties.map(([name]) => name);
    return { ...schema, properties: Object.fromEntries(properties), required: names, additionalProperties: false };
  }

  if (root.type !== "object") {
    throw schemaError("#", `must have the type "object", but has ${JSON.stringify(root.type) ?? "none"}`);
  }
  return { schema: convert(root, "#"), optionalNames };
}

const hasType = (schema: JsonSchema, type: string): boolean => [schema.type].flat().includes(type);

function checkNode(node: unknown, path: string, root: JsonSchema): Record<string, unknown> {
  if (typeof node !== "object" || node === null || !SHAPES.some((keyword) => keyword in node)) {
    throw schemaError(path, "allows any value, which the model cannot be held to. Give it a type");
  }
  const schema = node as JsonSchema;
  const unsupported = UNSUPPORTED.find((keyword) => keyword in schema);
  if (unsupported) throw schemaError(path, `uses ${unsupported}, which the model cannot be held to`);
  if (![schema.type ?? []].flat().every((type) => TYPES.includes(type as string))) {
    throw schemaError(path, `has the type ${JSON.stringify(schema.type)}. Use one of ${TYPES.join(", ")}`);
  }
  if (!Array.isArray(schema.required ?? [])) throw schemaError(path, "must give required as a list of names");
  if (hasType(schema, "object") && !schema.properties && schema.additionalProperties !== false) {
    throw schemaError(path, "is an open map, which the model cannot be held to. List its properties, or use an array");
  }
  if (schema.$ref !== undefined && !resolves(String(schema.$ref), root)) {
    throw schemaError(path, `refers to ${schema.$ref}, which is not in its $defs`);
  }
  return schema;
}

function resolves(reference: string, root: JsonSchema): boolean {
  const [, section, name] = /^#\/(\$defs|definitions)\/([^/]+)$/.exec(reference) ?? [];
  return reference === "#" || Object.hasOwn((section && root[section]) || {}, name ?? "");
}
