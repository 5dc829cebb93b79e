// Inside each package, files and folders import one way, type imports included.
import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { ROOT } from "./support.js";

const SOURCES = readdirSync(join(ROOT, "packages"), { withFileTypes: true })
  .filter((entry) => entry.isDirectory())
  .map(({ name }) => `packages/${name}/src`);

/** Each import as [importer, imported]. */
function importsIn(source) {
  return readdirSync(join(ROOT, source), { recursive: true })
    .filter((file) => /(?<!\.test|\.test-d|\.fixture)\.ts$/.test(file))
    .flatMap((file) =>
      [...readFileSync(join(ROOT, source, file), "utf8").matchAll(/(?:from |import ?\(?)"(\.[^"]*)\.js"/g)].map(
        ([, target]) => [file, `${join(dirname(file), target)}.ts`],
      ),
    );
}

/** Lifts an import to the two neighbours, files or folders, between which it goes. */
function betweenNeighbours(paths) {
  const [from, to] = paths.map((path) => path.split("/"));
  const depth = from.findIndex((name, at) => name !== to[at]) + 1;
  return [from, to].map((parts) => parts.slice(0, depth).join("/"));
}

function circleIn(imports) {
  const edges = imports.map(betweenNeighbours);
  const cleared = new Set();
  const walk = (path) => {
    const last = path.at(-1);
    if (path.indexOf(last) < path.length - 1) return path.slice(path.indexOf(last)).join(" -> ");
    if (cleared.has(last)) return undefined;
    for (const [from, to] of edges) {
      const circle = from === last && walk([...path, to]);
      if (circle) return circle;
    }
    cleared.add(last);
  };
  return edges.map(([from]) => walk([from])).find(Boolean);
}

test("a circle of files, and one of folders, is found", () => {
  expect(
    circleIn([
      ["a/x.ts", "a/y.ts"],
      ["a/y.ts", "a/x.ts"],
    ]),
  ).toBe("a/x.ts -> a/y.ts -> a/x.ts");
  expect(
    circleIn([
      ["a/x.ts", "b/y.ts"],
      ["b/z.ts", "a/w.ts"],
    ]),
  ).toBe("a -> b -> a");
});

test.each(SOURCES)("%s has no circle of imports", (source) => {
  expect(circleIn(importsIn(source))).toBeUndefined();
});
