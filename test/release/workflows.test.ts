import { cpSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { exec } from "../packed.js";
import { folder, ROOT } from "../support.js";

test("the workflows pass actionlint, which must be on PATH", () => {
  expect(exec(ROOT, "actionlint", [])).toBe("");
});

// As a local action, action.yml is checked too, and so are the inputs that a job gives it.
test.each(["docs/review.md", "docs/drift.md"])("the GitHub job in %s passes actionlint", (page) => {
  const project = folder();
  const [, job] = readFileSync(join(ROOT, page), "utf8").match(/```yaml\n(on:.*?)```/s);
  exec(project, "git", ["init", "--quiet"]);
  cpSync(join(ROOT, "action.yml"), join(project, "action.yml"));
  mkdirSync(join(project, ".github/workflows"), { recursive: true });
  writeFileSync(join(project, ".github/workflows/job.yml"), job.replace("OWNER/codex-harness@COMMIT", "./"));
  expect(exec(project, "actionlint", [".github/workflows/job.yml"])).toBe("");
});
