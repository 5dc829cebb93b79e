import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { methodsOf, normalize } from "@codex-harness/drift/schema";
import { expect, test } from "vitest";
import { ROOT } from "../../../test/support.js";
import { methodsOfPackage, PACKAGES, TESTED } from "./used-methods.js";

const read = (...path) => readFileSync(join(ROOT, ...path), "utf8");
// These name methods in order to describe or imitate Codex, not to use it.
const EXEMPT = ["protocol", "generator", "internal", "testing"];
const NAMES = readdirSync(join(ROOT, "packages")).filter((name) => !EXEMPT.includes(name));
const PINNED = methodsOf(normalize(JSON.parse(read("schema/bundle.json"))), {}).map(({ name }) => name);

test.each(NAMES)("the methods listed for %s are what its sources name", (name) => {
  const sources = readdirSync(join(ROOT, "packages", name, "src"), { recursive: true })
    .filter((file) => /(?<!\.test|\.test-d|\.fixture)\.ts$/.test(file))
    .map((file) => read("packages", name, "src", file))
    .join("\n");
  const standsOn = Object.keys(JSON.parse(read("packages", name, "package.json")).dependencies)
    .map((one) => one.replace("@codex-harness/", ""))
    .filter((one) => NAMES.includes(one));
  const inherited = standsOn.flatMap(methodsOfPackage);
  // A method that the pin has dropped stays listed for as long as an older Codex needs it.
  const methods = [...new Set([...PINNED, ...(PACKAGES[name]?.methods ?? [])])]
    .filter((method) => sources.includes(`"${method}"`) && !inherited.includes(method))
    .sort();
  expect(PACKAGES[name], "Edit tools/drift/src/used-methods.ts").toEqual({ standsOn, methods });
});

test("a version counts as tested only if CI runs the tests on it", () => {
  const inCi = /^for version in (.+); do$/m.exec(read(".ci/run"))[1].split(" ");
  expect(inCi).toEqual(expect.arrayContaining(TESTED.map(({ version }) => version)));
});
