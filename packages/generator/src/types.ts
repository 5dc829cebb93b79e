import { type Definitions, mapChildren, mapValues, type Schema } from "@codex-harness/drift/schema";
import { compile, type JSONSchema } from "json-schema-to-typescript";

/** One exported TypeScript type for each definition, under the definition's own name. */
export async function renderTypes(definitions: Definitions): Promise<string> {
  // Compiled one by one, a definition cannot be emitted twice under a numbered name.
  const declarations = Object.entries(mapValues(definitions, forCompiler)).map(([name, schema]) =>
    compile(schema as JSONSchema, name, {
      additionalProperties: false,
      bannerComment: "",
      style: { printWidth: 120 },
    }),
  );
  return (await Promise.all(declarations)).join("");
}

function forCompiler(input: Schema): Schema {
  const { $ref, default: _, ...schema } = mapChildren(input, forCompiler);
  const { description } = schema;
  if ($ref) return { description, tsType: typeName($ref) };
  if (!schema.type && !schema.anyOf && !schema.enum) return { description, tsType: "unknown" };
  // An empty interface would accept any value at all.
  const empty = schema.type === "object" && !schema.properties && !schema.additionalProperties;
  return empty ? { description, tsType: "Record<string, never>" } : schema;
}

/** The compiler capitalises a letter that follows a digit, as in `W3CTraceContext`. */
export function typeName(definition: string): string {
  return definition.replace(/\d[a-z]/g, (pair) => pair.toUpperCase());
}
