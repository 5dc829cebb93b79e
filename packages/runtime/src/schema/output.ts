import { messageOf } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import { checkerFor, checkKeys, type Schema, validatorFor } from "./check.js";
import type { JsonSchema } from "./json-schema.js";
import { isValidPattern } from "./keywords.js";
import { childPath, definitionOf, keyOf } from "./references.js";
import { toStrict } from "./strict.js";

export interface StructuredOutput<Value> {
  /** What to send as the turn's `outputSchema`. */
  schema: JsonSchema;
  /** Codex does not check the answer against the schema, so we do. */
  parse(text: string): Promise<Value>;
}

export function structuredOutput<Value>(given: Schema<Value>): StructuredOutput<Value> {
  const checker = checkerFor(given);
  checkKeys(checker.json, "#");
  const { schema, optionalNames } = toStrict(checker.json, Boolean(given["~standard"]));
  return {
    schema,
    async parse(text) {
      const value = parseAnswer(text);
      if (optionalNames.size > 0) dropStandInNulls(value, checker.json, optionalNames);
      const checked = await checker.check(value);
      if (checked.problem === undefined) return checked.value;
      throw new CodexError("invalid_output", `The answer does not fit the output schema at ${checked.problem}`);
    },
  };
}

function parseAnswer(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch (cause) {
    const why = text ? `The answer is not JSON: ${messageOf(cause)}` : "The turn ended without a final answer.";
    throw new CodexError("invalid_output", why, { cause });
  }
}

/** In strict mode null stands for "left out". Such a null is one that the user's own schema rejects. */
function dropStandInNulls(value: unknown, schema: JsonSchema, optionalNames: Set<string>): void {
  type Parent = Record<string, unknown> | undefined;
  for (const { instanceLocation } of validatorFor(readable(schema), false)(value)) {
    const keys = instanceLocation.split("/").slice(1);
    const path = keys.map((key) => keyOf(decodeURIComponent(key)));
    const name = path.pop();
    const parent = path.reduce((inner, key) => inner?.[key] as Parent, value as Parent);
    if (name !== undefined && optionalNames.has(name) && parent?.[name] === null) delete parent[name];
  }
}

/** Zod may write patterns and references that the validator cannot read. */
function readable(schema: JsonSchema): JsonSchema {
  return JSON.parse(JSON.stringify(schema), (keyword, value) => {
    if (typeof value !== "string") return value;
    if (keyword === "pattern") return isValidPattern(value) ? value : undefined;
    const target = keyword === "$ref" && definitionOf(value, schema);
    return target ? `#${encodeURI(childPath(`/${target.section}`, target.name)).replaceAll("#", "%23")}` : value;
  });
}
