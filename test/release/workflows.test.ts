import { expect, test } from "vitest";
import { exec } from "../packed.js";
import { ROOT } from "../support.js";

test("the workflows pass actionlint, which must be on PATH", () => {
  expect(exec(ROOT, "actionlint", [])).toBe("");
});
