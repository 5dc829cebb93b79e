import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { renderPin } from "./pin.js";

const read = (path) => readFileSync(new URL(`../../../${path}`, import.meta.url), "utf8");
const [bundle, pin, responses] = ["bundle", "pin", "responses"].map((name) => JSON.parse(read(`schema/${name}.json`)));

test("the pin names the bundle's hash and the installed version", () => {
  expect(pin).toEqual({
    sha256: createHash("sha256").update(read("schema/bundle.json")).digest("hex"),
    version: JSON.parse(read("package.json")).dependencies["@openai/codex"],
  });
});

test("the committed code comes from the bundle, in whatever order its keys are", async () => {
  const reversed = JSON.parse(JSON.stringify(bundle), (_, value) =>
    value?.constructor === Object ? Object.fromEntries(Object.entries(value).reverse()) : value,
  );
  for (const [path, text] of await renderPin(reversed, pin.version, responses)) {
    expect(text === read(`packages/protocol/generated/${path}`), path).toBe(true);
  }
});

test("each method with no known response type is named, with its real type as the likeliest", async () => {
  const { "config/batchWrite": batch, "config/value/write": value, ...own } = responses;
  const kept = { "config/batchWrite": batch, "config/value/write": value };
  const { message } = await renderPin(bundle, pin.version, kept).catch((error) => error);
  const likeliest = [...message.matchAll(/^ {2}(\S+): (\w+)/gm)].map(([, method, type]) => [method, type]);
  // A later pin may match some of them by name.
  expect(likeliest.length).toBeGreaterThan(5);
  expect(own).toMatchObject(Object.fromEntries(likeliest));
});
