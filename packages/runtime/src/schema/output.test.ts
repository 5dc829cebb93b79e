import { say } from "@codex-harness/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { realThread } from "../../../../test/support.js";
import { structuredOutput } from "./output.js";

const object = (properties, rest) => ({ type: "object", properties, ...rest });
const string = { type: "string" };

describe("on the real binary", () => {
  const outputSchema = object(
    { inner: object({ n: { type: "integer" }, note: string }, { required: ["n"] }) },
    { required: ["inner"] },
  );

  test("the final answer is parsed, not the commentary, and the schema goes out strict", async () => {
    const answer = '{"inner":{"n":2,"note":null}}';
    const { thread, model } = await realThread([[say('{"inner":{"n":1}}', { phase: "commentary" }), answer]]);
    expect((await thread.send("Go", { outputSchema }).outcome).output).toEqual({ inner: { n: 2 } });
    expect(model.requests[0].body.text.format.schema.properties.inner).toMatchObject({
      additionalProperties: false,
      required: ["n", "note"],
    });
  });

  test.each([
    ['{"inner":{"n":"two"}}', "#/inner/n"],
    ["Sorry, no.", "not JSON"],
  ])("the answer %s fails the turn", async (text, message) => {
    const { thread } = await realThread([text]);
    const error = { code: "invalid_output", message: expect.stringContaining(message) };
    expect(await thread.send("Go", { outputSchema }).outcome).toMatchObject({ status: "failed", text, error });
  });
});

test("a Zod schema checks and transforms the answer", async () => {
  const list = z.array(z.object({ a: z.string().optional(), b: z.string().nullable() }));
  const { parse } = structuredOutput(z.object({ list, size: z.string().transform((text) => text.length) }));
  expect(await parse('{"list":[{"a":null,"b":null}],"size":"four"}')).toEqual({ list: [{ b: null }], size: 4 });
  await expect(parse('{"list":[{"b":1}],"size":""}')).rejects.toThrow("#/list/0/b");
});

test("JSON is read out of what a model puts around it, unless there is a choice", async () => {
  const { parse } = structuredOutput(object({ a: string }));
  const value = { a: "```js\n{}\n```" };
  const json = JSON.stringify(value, null, 2);
  const fenced = `\`\`\`json\r\n${json}\r\n\`\`\``;
  const wrapped = [fenced, `Here: ${json}.`, `<think>{"a":"draft"}</think>${json}`, `On {x}:\n${fenced}\nSee {y}.`];
  for (const text of wrapped) expect(await parse(text), text).toEqual(value);
  for (const text of [`${fenced}\n${fenced}`, `${fenced}\n${json}`, `<think>${json}`, json.slice(0, -1)]) {
    await expect(parse(text), text).rejects.toThrow("not JSON");
  }
});

test("a Standard Schema that gives no JSON Schema is refused with the remedy", () => {
  const schema = { "~standard": { version: 1, vendor: "valibot", validate: (value) => ({ value }) } };
  const error = { code: "invalid_schema", message: expect.stringMatching(/from valibot.*toStandardJsonSchema/) };
  expect(() => structuredOutput(schema)).toThrow(expect.objectContaining(error));
});

test("a recursive schema with an optional link works", async () => {
  const { parse } = structuredOutput(object({ next: { $ref: "#" } }));
  expect(await parse('{"next":{"next":null}}')).toEqual({ next: {} });
});

test.each([
  [{ type: "array", items: string }, '# must have the type "object"'],
  [object({ map: { type: "object", additionalProperties: string } }), "#/properties/map is an open map"],
  [object({ list: { type: "array" } }), "#/properties/list/items allows any value"],
  [object({ a: { type: "text" } }), '#/properties/a has the type "text"'],
  [object({ a: { ...string, allOf: [] } }), "#/properties/a uses allOf"],
  [object({ a: { $ref: "other.json" } }), "#/properties/a refers to other.json"],
  [object({}, { required: ["a"] }), "# requires a"],
  [object({}, { description: "x".repeat(2 ** 20) }), "larger than"],
  [Array.from({ length: 60 }).reduce((inner) => object({ inner }), string), "deeper than 100"],
])("a schema that cannot be made strict is refused with its path: %#", (schema, message) => {
  expect(() => structuredOutput(schema)).toThrow(message);
});
