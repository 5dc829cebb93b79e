import { join } from "node:path";
import { httpError } from "@codex-harness/testing";
import { expect, test } from "vitest";
import { fake, folder, writeFiles } from "../../../../test/support.js";

import { answer, checkout, finding } from "../review/checkout.fixture.js";

test("each selection sends its own diff", async () => {
  const { cwd, model, git, commit, review } = await checkout(() => answer());
  const added = async (...args) => {
    expect(await review(...args)).toMatchObject({ code: 0, stdout: "No findings.\n  | Looked.\n" });
    return model.requests.at(-1).prompt.match(/(?<=^\+)\w+$/gm);
  };
  writeFiles(cwd, { "a.txt": "first\n" });
  expect(await added()).toEqual(["first"]);
  commit({});
  git("switch", "-qc", "work");
  commit({ "b.txt": "second\n" });
  commit({ "c.txt": "third\n" });
  writeFiles(cwd, { "a.txt": "edited\n", "-": "dash\n", "new é.txt": "untracked\n" });
  expect(await added("--base", "main")).toEqual(["second", "third"]);
  expect(await added("--commit", "main")).toEqual(["first"]);
  expect(await added("--uncommitted")).toEqual(["edited", "dash", "untracked"]);
});

test("findings are shown as text or JSON, and fail the run from the chosen priority", async () => {
  const { cwd, model, review } = await checkout(() =>
    answer(finding, { ...finding, priority: "P1", file: join(cwd, "a.txt") }),
  );
  writeFiles(cwd, { "a.txt": "text\nmore\n" });
  const rules = join(folder({ rules: "\ufeffOne\r\nTwo" }), "rules");
  const { code, stdout } = await review("--instructions", "Three", "--instructions-file", rules, "--effort", "max");
  expect([code, stdout]).toEqual([
    1,
    expect.stringMatching(/^P1 a.txt:1-2 Off by one\n {2}\| See\n {2}\| ::error::x \\u001b/),
  ]);
  expect(model.requests[0].messages.map(({ text }) => text).join()).toContain("\n\nOne\nTwo\n\nThree");
  expect(model.requests[0].body.reasoning.effort).toBe("xhigh");
  const lenient = await review("--json", "--fail-on", "p0");
  expect([lenient.code, JSON.parse(lenient.stdout).findings]).toMatchObject([
    0,
    [{ ...finding, priority: "P1" }, finding],
  ]);
  expect((await review("--fail-on", "1")).code).toBe(1);
});

test.each([httpError(500), "Looks good to me!", answer({ priority: "P9" })])(
  "%j is never a clean review",
  async (reply) => {
    const { cwd, review } = await checkout([reply]);
    writeFiles(cwd, { "a.txt": "text\n" });
    const { code, stdout } = await review("--json", "--fail-on", "never");
    expect([code, JSON.parse(stdout).status, JSON.parse(stdout).findings]).toEqual([1, "failed", undefined]);
  },
);

test("an empty diff, a bad ref, a huge diff and a plain folder each say so", async () => {
  const { cwd, model, commit, review } = await checkout([]);
  commit({ "a.txt": "text\n" });
  const refused = (message) => ({ code: 2, stdout: "", stderr: expect.stringContaining(message) });
  expect(await review()).toMatchObject({ code: 0, stdout: expect.stringContaining("Nothing to review") });
  expect((await review("--format", "github")).stderr).toContain("Nothing to review");
  expect(await review("--base", "nope")).toEqual(refused('"nope" is not a commit'));
  expect(await review("--commit=--output=x")).toEqual(refused("is not a commit"));
  expect(await review("--base", "main", "--commit", "main")).toEqual(refused("cannot be used with"));
  expect(await review("--cwd", folder())).toEqual(refused("not a git checkout"));
  writeFiles(cwd, { big: "line\n".repeat(6_500_000) });
  expect(await review()).toEqual(refused("larger than"));
  expect(model.requests).toEqual([]);
});

test("a change cannot hide its own diff, and binary files are named", async () => {
  const { cwd, model, commit, review } = await checkout(() => answer());
  commit({ "a.js": "old\n" });
  writeFiles(cwd, { ".gitattributes": "*.js -diff\n", "a.js": "edited\n", "b.js": "added\n", "c.png": "\0" });
  for (const selection of [[], ["--commit", "HEAD"]]) {
    if (selection.length > 0) commit({});
    expect(JSON.parse((await review("--json", ...selection)).stdout).notShown).toEqual(["c.png"]);
    expect(model.requests.at(-1).prompt).toMatch(/^\+edited$.*^\+added$/ms);
  }
  expect(JSON.parse((await review("--json", "--bsae")).stdout).error.code).toBe("invalid_option");
});

test("a broken sandbox stops the review", async () => {
  const { cwd, review } = await checkout([]);
  writeFiles(cwd, { "a.txt": "text\n" });
  const { codexPath } = await fake({ fault: "broken-sandbox" });
  expect(await review("--codex", codexPath)).toMatchObject({ code: 2, stderr: expect.stringContaining("bwrap") });
});
