import { execFileSync } from "node:child_process";
import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { folder } from "../../../test/support.js";
import { moveInstallLines } from "./install-lines.js";

test("every install line moves with the pin, wherever it stands, and nothing else does", async () => {
  const line = "npm install @openai/codex@1.2.3";
  const moving = {
    "action.yml": `run: ${line} && codex --version`,
    "docs/deep/new.md": `Run ${line}. Or \`${line}\``,
    "packages/new/README.md": line,
    "examples/Dockerfile": `RUN ${line}\n`,
  };
  const staying = {
    ".gitignore": "node_modules",
    ".changeset/old.md": line,
    "packages/new/CHANGELOG.md": line,
    "packages/new/src/install.test.ts": line,
    "node_modules/other/README.md": line,
    "docs/others.md": `${line}0 ${line}-linux-x64 @openai/codex-sdk@1.2.3, and Codex 1.2.3 or later`,
  };
  const root = folder({ ...moving, ...staying, "deleted.md": line });
  execFileSync("git", ["init", "--quiet"], { cwd: root });
  execFileSync("git", ["add", "action.yml", "deleted.md"], { cwd: root });
  rmSync(join(root, "deleted.md"));

  expect((await moveInstallLines(root, "1.2.3", "2.0.0")).sort()).toEqual(Object.keys(moving).sort());
  const read = (name) => readFileSync(join(root, name), "utf8");
  for (const [name, text] of Object.entries(moving)) expect(read(name)).toBe(text.replaceAll("1.2.3", "2.0.0"));
  for (const [name, text] of Object.entries(staying)) expect(read(name)).toBe(text);
});
