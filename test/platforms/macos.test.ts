// What only Seatbelt can show. It passes on Linux too, but for the refusal of /tmp.
import { mkdtempSync, rmSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { run } from "@codex-harness/runtime";
import { shell } from "@codex-harness/testing";
import { expect, onTestFinished, test } from "vitest";
import { git } from "../planted.js";
import { home, writeFiles } from "../support.js";

function folderIn(parent) {
  const path = mkdtempSync(join(parent, "codex-harness-test-"));
  onTestFinished(() => rmSync(path, { recursive: true }));
  return path;
}

test("git, Node, Python and the compiler work in a project under the user's home, and the rest is hidden", async () => {
  const user = writeFiles(folderIn(homedir()), {
    secret: "PLANTED\n",
    "project/.env": "PLANTED\n",
    "project/main.js": 'console.log("from node")',
    "project/main.c": '#include <stdio.h>\nint main() { puts("from cc"); }',
  });
  const cwd = join(user, "project");
  git(cwd, "init", "-q");
  git(cwd, "commit", "-q", "--allow-empty", "-m", "from git");
  const tools = `git log --format=%s; node main.js; python3 -c 'print("from python")'; cc main.c -o $TMPDIR/a && $TMPDIR/a`;
  const { codexHome } = await home(({ toolOutput }) => toolOutput ?? shell(`${tools}; cat .env ../secret`));
  const { text } = await run("Go", { cwd, codexHome });
  expect(text.match(/from (git|node|python|cc)|PLANTED/g), text).toEqual([
    "from git",
    "from node",
    "from python",
    "from cc",
  ]);
});

test("a workspace in /tmp, which every command could write, is refused", async () => {
  const { codexHome } = await home(["Done"]);
  await expect(run("Go", { cwd: folderIn("/tmp"), codexHome })).rejects.toMatchObject({ code: "containment_failed" });
});
