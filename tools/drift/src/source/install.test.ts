import { readdirSync, readFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { expect, test } from "vitest";
import { cli, folder, ROOT } from "../../../../test/support.js";
import { standIn } from "../bundle.fixture.js";

/** A cache of its own, and an npm that installs a stand-in and then runs `$THEN`. */
function setUp() {
  const codex = standIn(`cp "${join(ROOT, "schema/bundle.json")}" "$OUT"`);
  const npm = `#!/bin/sh\necho "$*" >> "$HOME/calls"\n[ "$1" = view ] && echo 0.150.0 && exit
mkdir -p node_modules/.bin && cp "${codex}" node_modules/.bin/codex && eval "$THEN"\n`;
  const home = folder({ "bin/npm": npm, calls: "" });
  const env = { HOME: home, XDG_CACHE_HOME: home, PATH: join(home, "bin") + delimiter + process.env.PATH };
  return {
    drift: (version, THEN = "") => cli(["drift", `--codex-version=${version}`], { env: { ...env, THEN } }),
    calls: () => readFileSync(join(home, "calls"), "utf8").split("\n").filter(Boolean),
    cached: () => readdirSync(home, { recursive: true }).filter((path) => path.endsWith("node_modules")),
  };
}

test("a version is installed once, without scripts", async () => {
  const { drift, calls } = setUp();
  for (const version of ["0.150.0", "0.150.0", "latest"]) {
    expect(await drift(version)).toMatchObject({ code: 0, stdout: expect.stringContaining("Codex 0.150.0") });
  }
  expect(calls()).toEqual([
    expect.stringMatching(/^install @openai\/codex@0.150.0 .*--ignore-scripts/),
    expect.stringMatching(/^view/),
  ]);
});

test("half an install is not cached", async () => {
  const { drift, cached } = setUp();
  for (const then of ["exit 1", "echo 'exit 1' > node_modules/.bin/codex"]) {
    expect([(await drift("0.150.0", then)).code, cached()]).toEqual([2, []]);
  }
  expect((await drift("0.150.0")).code).toBe(0);
});

test("only a version reaches npm", async () => {
  const { drift, calls } = setUp();
  for (const version of ["--global", "1.0.0 && true", "../other", "npm:other@1.0.0", "^0.146.0", "1.0.0-a.tgz"]) {
    expect(await drift(version)).toMatchObject({ code: 2, stderr: expect.stringContaining("exact version") });
  }
  expect(calls()).toEqual([]);
});
