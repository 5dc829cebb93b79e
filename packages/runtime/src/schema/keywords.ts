import type { JsonSchema } from "./json-schema.js";

export type StrictNode = Record<string, unknown>;

const KEPT = new Set([
  ...["type", "title", "description", "enum", "const", "minLength", "maxLength", "minItems", "maxItems"],
  ...["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"],
]);
const WORTH_DESCRIBING = new Set([
  ...["format", "pattern", "allOf", "default", "examples", "contentEncoding", "contentMediaType"],
  ...["uniqueItems", "contains", "minContains", "maxContains", "propertyNames", "minProperties", "maxProperties"],
]);
const FORMATS = ["date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"];

/**
 * A node's own keywords, without its subschemas. A rule that strict mode refuses moves into the description, so the
 * model still reads it. The answer is checked against the schema as it was given.
 */
export function strictKeywords(schema: JsonSchema): StrictNode {
  const node: StrictNode = {};
  const described: StrictNode = {};
  for (const [keyword, value] of Object.entries(schema)) {
    if (isAccepted(keyword, value, schema)) node[keyword] = value;
    else if (KEPT.has(keyword) || WORTH_DESCRIBING.has(keyword)) described[keyword] = value;
  }
  describe(node, described);
  return node;
}

export function describe(node: StrictNode, rules: JsonSchema): void {
  if (Object.keys(rules).length === 0) return;
  node.description = [node.description, `JSON Schema: ${JSON.stringify(rules)}`].filter(Boolean).join("\n");
}

function isAccepted(keyword: string, value: unknown, schema: JsonSchema): boolean {
  if (schema.$ref !== undefined) return keyword === "description" || keyword === "title";
  if (keyword === "format") return FORMATS.includes(value as string);
  if (keyword === "pattern") return isPlainPattern(value);
  // The API refuses a string literal that holds a quote or a line break, and half a surrogate pair cannot be sent.
  if (keyword === "enum" || keyword === "const") return ![value].flat().some((one) => /["\n\p{Cs}]/u.test(String(one)));
  return KEPT.has(keyword);
}

/** Without lookaround, backreferences, named groups, word boundaries and Unicode properties. */
function isPlainPattern(pattern: unknown): boolean {
  if (!isValidPattern(pattern)) return false;
  const tokens = pattern.match(/\\.|\(\?[<=!]/gs) ?? [];
  return !tokens.some((token) => /^\(|^\\[1-9kbBpP]/.test(token));
}

/** JSON Schema reads patterns with the Unicode flag. */
export function isValidPattern(pattern: unknown): pattern is string {
  try {
    return typeof pattern === "string" && Boolean(new RegExp(pattern, "u"));
  } catch {
    return false;
  }
}
