import { type Schema as CheckedSchema, Validator } from "@cfworker/json-schema";
import { CodexError } from "@codex-harness/protocol";
import { messageOf } from "@codex-harness/transport/internal";
import type { StandardJSONSchemaV1, StandardSchemaV1 } from "@standard-schema/spec";

export type JsonSchema = { readonly [keyword: string]: unknown };

/** A JSON Schema, or a Standard Schema that can give one (such as Zod 4), which also types the value. */
export type Schema<Value = unknown> =
  | (StandardSchemaV1<unknown, Value> & StandardJSONSchemaV1<unknown, Value>)
  | (JsonSchema & { "~standard"?: undefined });

export type Checked<Value> = { value: Value; problem?: undefined } | { problem: string };

export interface Checker<Value> {
  json: JsonSchema;
  check(value: unknown): Promise<Checked<Value>>;
}

const MOST_BYTES = 1024 * 1024;
const MOST_DEPTH = 100;

export function schemaError(path: string, why: string): CodexError {
  return new CodexError("invalid_schema", `The schema at ${path} ${why}.`, { details: { path } });
}

export function checkerFor<Value>(schema: Schema<Value>): Checker<Value> {
  const standard = schema?.["~standard"];
  const json = toJsonSchema(schema);
  if (standard) {
    return {
      json,
      async check(value) {
        const result = await standard.validate(value);
        if (!result.issues) return { value: result.value };
        const [issue] = result.issues;
        const path = (issue?.path ?? []).map((part) => `/${String(typeof part === "object" ? part.key : part)}`);
        return { problem: `#${path.join("")}: ${issue?.message}` };
      },
    };
  }
  const validator = validatorFor(json);
  return {
    json,
    async check(value) {
      const { errors } = validator.validate(value);
      // Errors run from the outside in, and the innermost one names the cause.
      const error = errors.findLast(({ keyword }) => keyword !== "false");
      return error ? { problem: `${error.instanceLocation}: ${error.error}` } : { value: value as Value };
    },
  };
}

export function validatorFor(json: JsonSchema, firstErrorOnly = true): Validator {
  // The library annotates the schema that it is given.
  return new Validator(structuredClone(json) as CheckedSchema, "2020-12", firstErrorOnly);
}

function toJsonSchema(schema: Schema): JsonSchema {
  if (typeof schema !== "object" && !schema?.["~standard"]) throw schemaError("#", "is not an object");
  let text: string;
  try {
    const json = schema["~standard"]?.jsonSchema.input({ target: "draft-2020-12" }) ?? schema;
    checkDepth(json, 0);
    text = JSON.stringify(json);
  } catch (error) {
    throw schemaError("#", `cannot be written as JSON Schema: ${messageOf(error)}`);
  }
  if (Buffer.byteLength(text) > MOST_BYTES) throw schemaError("#", `is larger than ${MOST_BYTES} bytes`);
  const { $schema, ...json } = JSON.parse(text);
  return json;
}

function checkDepth(value: unknown, depth: number): void {
  if (typeof value !== "object" || value === null) return;
  if (depth >= MOST_DEPTH) throw new Error(`it nests deeper than ${MOST_DEPTH} levels`);
  for (const inner of Object.values(value)) checkDepth(inner, depth + 1);
}
