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
    const [only, ...others] = objectsIn(text);
    // With several, one may be a quotation or a draft.
    if (only && others.length === 0) return only;
    const why = text ? `The answer is not JSON: ${messageOf(cause)}` : "The turn ended without a final answer.";
    throw new CodexError("invalid_output", why, { cause });
  }
}

/** A model whose provider does not enforce the schema puts its thoughts, a code fence or a sentence around the JSON. */
function objectsIn(text: string): unknown[] {
  const parsed = (json: string): unknown[] => {
    try {
      return [JSON.parse(json)];
    } catch {
      return [];
    }
  };
  const answer = text.replace(/^\s*<think>.*?(<\/think>|$)/s, "");
  const whole = parsed(answer.slice(answer.indexOf("{"), answer.lastIndexOf("}") + 1));
  if (whole.length > 0) return whole;
  return answer.split(/^[ \t]*```.*$/m).flatMap((block) => (block.trim().startsWith("{") ? parsed(block) : []));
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
