import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { methodsOf, normalize } from "@codex-harness/drift/schema";
import { expect, test } from "vitest";
import { ROOT } from "../../../test/support.js";
import { USED_METHODS } from "./used-methods.js";

// These two name methods in order to describe or imitate Codex, not to use it.
const EXEMPT = ["protocol", "testing"];

test("the list of used methods is what the packages' sources name", () => {
  const sources = readdirSync(join(ROOT, "packages"), { withFileTypes: true })
    .filter((entry) => entry.isDirectory() && !EXEMPT.includes(entry.name))
    .map((entry) => join(ROOT, "packages", entry.name, "src"))
    .flatMap((folder) => readdirSync(folder, { recursive: true }).map((file) => join(folder, file)))
    .filter((file) => /(?<!\.test|\.test-d|\.fixture)\.ts$/.test(file))
    .map((file) => readFileSync(file, "utf8"))
    .join("\n");
  const pinned = methodsOf(normalize(JSON.parse(readFileSync(join(ROOT, "schema/bundle.json"), "utf8"))), {});
  const used = pinned.map(({ name }) => name).filter((name) => sources.includes(`"${name}"`));

  const advice = "Edit tools/drift/src/used-methods.ts: add the names marked - below, and remove those marked +";
  expect([...USED_METHODS].sort(), advice).toEqual(used.sort());
});
