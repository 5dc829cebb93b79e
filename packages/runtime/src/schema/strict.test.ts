import { describe, expect, test } from "vitest";
import { z } from "zod";
import { realThread } from "../../../../test/support.js";
import { checkerFor } from "./check.js";
import { structuredOutput } from "./output.js";

const object = (properties, rest) => ({ type: "object", properties, required: Object.keys(properties), ...rest });
const string = { type: "string" };
const words = (count, prefix = "w") => Array.from({ length: count }, (_, at) => `${prefix}${at}`);
const nest = (levels) => words(levels).reduce((a) => object({ a }), string);
const hinted = (hint, rest = string) => ({ ...rest, description: expect.stringContaining(hint) });

test("on the real binary, a named Zod root goes out as an object and a URL is checked here", async () => {
  const outputSchema = z.object({ link: z.url() }).meta({ id: "Page" });
  const { thread, model } = await realThread(['{"link":"nowhere"}']);
  const { error } = await thread.send("Go", { outputSchema }).outcome;
  expect(error).toMatchObject({ code: "invalid_output", message: expect.stringContaining("#/link") });
  const sent = object({ link: hinted("uri") }, { additionalProperties: false });
  expect(model.requests[0].body.text.format.schema).toEqual(sent);
});

test.each([
  ["a format", { ...string, format: "uri" }, hinted("uri"), "https://a.test/", "no url"],
  ["lookahead", { ...string, pattern: "^(?!x)" }, hinted("(?!x)"), "a", "x"],
  ["a backreference", { ...string, pattern: "^(.)\\1$" }, hinted("pattern"), "aa", "ab"],
  ["two patterns", { ...string, allOf: [{ pattern: "^a" }, { pattern: "b$" }] }, hinted("b$"), "ab", "a"],
  ["too many values", { enum: words(1001) }, hinted("w1000"), "w7", "x"],
  ["too long values", { enum: words(251, "w".repeat(60)) }, hinted("w250"), `${"w".repeat(60)}7`, "x"],
  ["a line break in a value", { const: "a\nb" }, hinted("const"), "a\nb", "a"],
  ["values with no type", { enum: ["a", 1] }, { type: ["string", "number"], enum: ["a", 1] }, 1, 2],
  [
    "uniqueItems",
    { type: "array", items: string, uniqueItems: true },
    hinted("uniqueItems", { type: "array", items: string }),
    ["a"],
    ["a", "a"],
  ],
  [
    "keywords beside $ref",
    { $ref: "#/$defs/word", description: "Short", maxLength: 1 },
    hinted("Short", { anyOf: [{ $ref: "#/$defs/word" }] }),
    "a",
    "ab",
  ],
])("%s is rewritten, and still checked", async (_, given, sent, good, bad) => {
  const { schema, parse } = structuredOutput(object({ a: given }, { $defs: { word: string } }));
  expect(schema.properties.a).toEqual(sent);
  expect(await parse(JSON.stringify({ a: good }))).toEqual({ a: good });
  await expect(parse(JSON.stringify({ a: bad }))).rejects.toMatchObject({ code: "invalid_output" });
});

test("what strict mode takes is sent as it is", () => {
  const properties = {
    format: { ...string, format: "email", pattern: "^\\(?=a\\\\1", description: "Mail" },
    list: { ...string, enum: words(1000) },
  };
  expect(structuredOutput(object(properties)).schema.properties).toEqual(properties);
  expect(() => structuredOutput(nest(10))).not.toThrow();
});

test("of enums that are too many together, the largest gives way", () => {
  const { schema } = structuredOutput(object({ small: { enum: words(400) }, large: { enum: words(700) } }));
  expect(schema.properties).toEqual({ small: { ...string, enum: words(400) }, large: hinted("w699") });
});

test.each([
  [object({}, { anyOf: [object({ a: string })] }), "#", "union"],
  [z.union([z.object({ a: z.string() }), z.object({})]), "#", "union"],
  [nest(11), `#${"/properties/a".repeat(10)}`, "10 levels"],
  [object(Object.fromEntries(words(5001).map((name) => [name, string]))), "#", "5000 properties"],
  [object({ ["a".repeat(120_001)]: string }), "#", "120000 characters"],
  [object({ "a/b": { enum: [] } }), "#/properties/a~1b", "enum"],
  [object({ a: { const: {} } }), "#/properties/a", "object or a list"],
  [object({ a: { ...string, pattern: "(" } }), "#/properties/a", "regular expression"],
  [object({ a: { $ref: "#", properties: { b: string } } }), "#/properties/a", "properties"],
  [object({ "a\ud800": string }), "#/properties/a\ufffd", "surrogate"],
  [z.object({ "a\ud800": z.string().optional() }), "#/properties/a\ufffd", "surrogate"],
])("what cannot be rewritten is refused with its path: %#", (schema, path, cause) => {
  const error = { code: "invalid_schema", details: { path }, message: expect.stringContaining(cause) };
  expect(() => structuredOutput(schema)).toThrow(expect.objectContaining(error));
});

test.each(["100%", "%41", "a~1b", "a/b", "#", "é 😀"])("%s works as a key and as an id", async (name) => {
  const inner = z.object({ [name]: z.string().optional() }).meta({ id: name });
  const { schema, parse } = structuredOutput(z.object({ [name]: inner }));
  expect(schema.properties[name].$ref).toBe(`#/$defs/${Object.keys(schema.$defs)[0]}`);
  expect(schema.properties[name].$ref).toMatch(/^#\/\$defs\/\w+$/);
  expect(await parse(JSON.stringify({ [name]: { [name]: null } }))).toEqual({ [name]: {} });
});

test("a Zod pattern that needs no Unicode flag works beside an optional property", async () => {
  const { parse } = structuredOutput(z.object({ a: z.string().regex(/^[\w-.]+$/), b: z.string().optional() }));
  expect(await parse('{"a":"a.b","b":null}')).toEqual({ a: "a.b" });
});

test("half a surrogate pair in an answer's key is the answer's fault", async () => {
  const { parse } = structuredOutput(object({}, { additionalProperties: false }));
  await expect(parse('{"\\ud800":1}')).rejects.toMatchObject({ code: "invalid_output" });
});

describe("a tool's input", () => {
  test("with a named root is the same as without", () => {
    const input = z.object({ url: z.url() });
    expect(checkerFor(input.meta({ id: "Input" })).json).toEqual(checkerFor(input).json);
  });

  test("with a named root that refers to itself keeps the definition", () => {
    const Node = z.object({ next: z.lazy(() => Node).optional() }).meta({ id: "Node" });
    expect(checkerFor(Node).json).toMatchObject({ type: "object", $defs: { Node: { type: "object" } } });
  });

  test("that has a type is not rewritten, since stored fingerprints cover it", () => {
    const input = { type: "object", $ref: "#/$defs/a", $defs: { a: object({ url: { ...string, format: "uri" } }) } };
    expect(JSON.stringify(checkerFor(input).json)).toBe(JSON.stringify(input));
  });
});
