import {
  type Definitions,
  mapChildren,
  mapValues,
  reachableFrom,
  referencesOf,
  type Schema,
  tagOf,
} from "@codex-harness/drift/schema";
import { _, Ajv, type KeywordCxt, Name, str } from "ajv";
import standalone from "ajv/dist/standalone/index.js";

export interface Validators {
  /** Source text by module name. */
  modules: Map<string, string>;
  /** The module that exports `check<definition>`. */
  moduleOf: Map<string, string>;
}

/**
 * Compiles the validators that `roots` need. Definitions reached by the same roots share a module,
 * so each is emitted once and a method loads no code that it cannot run.
 */
export function renderValidators(all: Definitions, roots: string[]): Validators {
  const definitions = mapValues(all, (schema) => inlineSmall(schema, all));
  const reachedBy = new Map<string, string>();
  for (const root of new Set(roots)) {
    for (const name of reachableFrom(definitions, root)) reachedBy.set(name, `${reachedBy.get(name) ?? ""} ${root}`);
  }
  const moduleByRoots = new Map<string, string>();
  const moduleOf = new Map<string, string>();
  for (const [name, key] of reachedBy) {
    moduleByRoots.set(key, moduleByRoots.get(key) ?? name);
    moduleOf.set(name, moduleByRoots.get(key) ?? name);
  }
  const modules = [...moduleByRoots.values()].map((module): [string, string] => {
    const own = Object.entries(definitions).filter(([name]) => moduleOf.get(name) === module);
    const imports = [...new Set(own.flatMap(([, schema]) => referencesOf(schema)))]
      .filter((name) => moduleOf.get(name) !== module)
      .map((name) => `import { check${name} } from "./${moduleOf.get(name)}.js";\n`);
    return [module, `${imports.join("")}${compileModule(own)}\n`];
  });
  return { modules: new Map(modules), moduleOf };
}

/** Loading a module costs more than a copy of a small definition does. */
function inlineSmall(schema: Schema, definitions: Definitions): Schema {
  const target = schema.$ref ? definitions[schema.$ref] : undefined;
  const small = target && !target.properties && !target.anyOf?.some((branch) => !branch.enum);
  return small && referencesOf(target).length === 0
    ? target
    : mapChildren(schema, (child) => inlineSmall(child, definitions));
}

function compileModule(definitions: [string, Schema][]): string {
  const ajv = new Ajv({
    code: { source: true, esm: true },
    allErrors: true,
    allowUnionTypes: true,
    discriminator: true,
    messages: false,
    meta: false,
    validateSchema: false,
    strictTypes: false,
    // Counting code points would import a helper from Ajv at run time.
    unicode: false,
    logger: false,
    keywords: [{ keyword: "check", schemaType: "string", code: callValidator }],
  });
  for (const [name, schema] of definitions) ajv.addSchema(forAjv(schema), name);
  return standalone.default(ajv, Object.fromEntries(definitions.map(([name]) => [`check${name}`, name])));
}

/**
 * Stands in for `$ref`, which cannot cross modules and which copies the whole error list at each
 * call: that is quadratic on a long history with one new field in every item.
 */
function callValidator({ gen, data, schema, it }: KeywordCxt): void {
  const check = new Name(`check${schema}`);
  const path = str`${new Name("instancePath")}${it.errorPath}`;
  gen.if(_`!${check}(${data}, {instancePath: ${path}})`, () => {
    gen.code(_`errors = (vErrors ??= []).push(...${check}.errors.slice(-64))`);
  });
}

function forAjv(input: Schema): Schema {
  const { $ref, description, default: _default, anyOf, ...schema } = mapChildren(input, forAjv);
  if ($ref) return { check: $ref };
  if (anyOf) return union(anyOf);
  // Closed objects catch a misspelt field that we send, and reveal a new one that we read.
  return [schema.type].flat().includes("object") ? { additionalProperties: false, ...schema } : schema;
}

/** Picks the branch before checking it, so that a fault gives one error and not one per branch. */
function union(branches: Schema[]): Schema {
  if (branches.length === 1) return branches[0] as Schema;
  if (branches.every((branch) => branch.type === "string" && branch.enum)) {
    return { type: "string", enum: branches.flatMap((branch) => branch.enum) };
  }
  for (const type of ["null", "string"]) {
    const rest = branches.filter((branch) => branch.type !== type);
    const own = branches.filter((branch) => branch.type === type);
    if (own.length > 0 && rest.length > 0 && (type === "null" || rest.every((branch) => branch.type === "object"))) {
      // biome-ignore lint/suspicious/noThenProperty: a JSON Schema keyword
      return { if: { type }, then: union(own), else: union(rest) };
    }
  }
  const tag = tagOf(branches);
  if (!tag) return { anyOf: branches };
  const tagValue = (branch: Schema): unknown => branch.properties?.[tag]?.enum?.[0];
  const oneOf = [...new Set(branches.map(tagValue))].map((value) => {
    const anyOf = branches.filter((branch) => tagValue(branch) === value);
    return anyOf.length === 1 ? anyOf[0] : { properties: { [tag]: { const: value } }, required: [tag], anyOf };
  });
  return { type: "object", discriminator: { propertyName: tag }, oneOf };
}
