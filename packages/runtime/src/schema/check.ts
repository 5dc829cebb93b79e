import { type Schema as CheckedSchema, type OutputUnit, Validator } from "@cfworker/json-schema";
import { messageOf } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import type { StandardJSONSchemaV1, StandardSchemaV1 } from "@standard-schema/spec";
import type { JsonSchema } from "./json-schema.js";
import { childPath, inlineRoot } from "./references.js";

/** A JSON Schema, or a Standard Schema that can give one (such as Zod 4), which also types the value. */
export type Schema<Value = unknown> =
  | (StandardSchemaV1<unknown, Value> & StandardJSONSchemaV1<unknown, Value>)
  | (JsonSchema & { "~standard"?: undefined });

export type Checked<Value> = { value: Value; problem?: undefined } | { problem: string };

export interface Checker<Value> {
  json: JsonSchema;
  check(value: unknown): Promise<Checked<Value>>;
}

const MAX_BYTES = 1024 * 1024;
const MAX_DEPTH = 100;

export function schemaError(path: string, why: string): CodexError {
  return new CodexError("invalid_schema", `The schema at ${path} ${why}.`, { details: { path } });
}

export function checkerFor<Value>(schema: Schema<Value>): Checker<Value> {
  const standard = schema?.["~standard"];
  const given = toJsonSchema(schema);
  // Stored fingerprints cover the JSON of a root that has a type, so that must stay as it is.
  const json = given.type === undefined ? inlineRoot(given) : given;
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
  const errorsIn = validatorFor(given);
  return {
    json,
    async check(value) {
      const errors = errorsIn(value);
      // Errors run from the outside in, and the innermost one names the cause.
      const error = errors.findLast(({ keyword }) => keyword !== "false");
      return error ? { problem: `${error.instanceLocation}: ${error.error}` } : { value: value as Value };
    },
  };
}

type Problem = Pick<OutputUnit, "instanceLocation" | "keyword" | "error">;

export function validatorFor(json: JsonSchema, firstErrorOnly = true): (value: unknown) => Problem[] {
  checkKeys(json, "#");
  let validator: Validator;
  try {
    // The library annotates the schema that it is given.
    validator = new Validator(structuredClone(json) as CheckedSchema, "2020-12", firstErrorOnly);
  } catch (error) {
    throw schemaError("#", `cannot be read: ${messageOf(error)}`);
  }
  return (value) => {
    try {
      return validator.validate(value).errors;
    } catch (error) {
      if (!(error instanceof URIError)) throw schemaError("#", `cannot be applied: ${messageOf(error)}`);
      return [{ instanceLocation: "#", keyword: "propertyNames", error: "A key holds half a surrogate pair." }];
    }
  };
}

/** Such a key can neither be sent to Codex nor be named in a JSON pointer. */
export function checkKeys(value: unknown, path: string): void {
  if (typeof value !== "object" || value === null) return;
  for (const [key, inner] of Object.entries(value)) {
    const whole = key.replace(/\p{Cs}/gu, "\ufffd");
    if (whole !== key) throw schemaError(childPath(path, whole), "has half a surrogate pair in its name");
    checkKeys(inner, childPath(path, key));
  }
}

function toJsonSchema(schema: Schema): JsonSchema {
  if (typeof schema !== "object" && !schema?.["~standard"]) throw schemaError("#", "is not an object");
  const standard = schema?.["~standard"];
  if (standard && typeof standard.jsonSchema?.input !== "function") {
    const advice =
      "Give a JSON Schema, or wrap it, as toStandardJsonSchema of @valibot/to-json-schema does for Valibot";
    throw schemaError(
      "#",
      `comes from ${standard.vendor}, and cannot give the JSON Schema that the model needs. ${advice}`,
    );
  }
  let text: string;
  try {
    const json = standard?.jsonSchema.input({ target: "draft-2020-12" }) ?? schema;
    checkDepth(json, 0);
    text = JSON.stringify(json);
  } catch (error) {
    throw schemaError("#", `cannot be written as JSON Schema: ${messageOf(error)}`);
  }
  if (Buffer.byteLength(text) > MAX_BYTES) throw schemaError("#", `is larger than ${MAX_BYTES} bytes`);
  const { $schema, ...json } = JSON.parse(text);
  return json;
}

function checkDepth(value: unknown, depth: number): void {
  if (typeof value !== "object" || value === null) return;
  if (depth >= MAX_DEPTH) throw new Error(`it nests deeper than ${MAX_DEPTH} levels`);
  for (const inner of Object.values(value)) checkDepth(inner, depth + 1);
}
