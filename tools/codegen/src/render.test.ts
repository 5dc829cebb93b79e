import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { renderProtocol } from "./render.js";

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
  for (const [path, text] of await renderProtocol(reversed, pin.version, responses)) {
    expect(text === read(`packages/protocol/generated/${path}`), path).toBe(true);
  }
});

test("a method with no known response type is named", async () => {
  const { "account/logout": _, ...rest } = responses;
  await expect(renderProtocol(bundle, pin.version, rest)).rejects.toThrow(
    "No response type is known for account/logout.",
  );
});
