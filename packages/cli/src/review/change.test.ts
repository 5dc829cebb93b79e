import { existsSync, symlinkSync, utimesSync } from "node:fs";
import { delimiter, join } from "node:path";
import { httpError, shell } from "@codex-harness/testing";
import { expect, test } from "vitest";
import { CLI, cli, folder, rolloutsOf, start, writeFiles } from "../../../../test/support.js";
import { answer, checkout } from "./checkout.fixture.js";

const sent = (model) => model.requests.map(({ prompt }) => prompt).join("\n");

test("what git would hide is shown, and no filter runs", async () => {
  const { cwd, model, git, commit, review } = await checkout(({ toolOutput }) =>
    toolOutput ? answer() : shell("true"),
  );
  const mark = join(folder(), "ran");
  commit({ staged: "old\n", ".gitattributes": "padded -diff\n.gitattributes filter=x\n" });
  writeFiles(cwd, { staged: "SEEN-staged\n" });
  git("add", "staged");
  writeFiles(cwd, {
    staged: "old\n",
    nul: "# \0\necho SEEN-nul\n",
    wide: Buffer.from("\ufeffecho SEEN-wide\n", "utf16le"),
    marked: Buffer.from("\xff\xfe\necho SEEN-marked\n#\0\n", "latin1"),
    junk: Buffer.from(`#${"\x01\x80".repeat(300)}\necho SEEN-junk\n#\0\n`, "latin1"),
    legacy: Buffer.from(`${"\xcf\xf0\xe8".repeat(50)} SEEN-legacy`, "latin1"),
    padded: `${"padding\n".repeat(120_000)}SEEN-padded\n`,
  });
  git("add", "nul", "wide", "padded");
  git("update-index", "--add", "--cacheinfo", `160000,${"5ee".padEnd(40, "1")},module`);
  writeFiles(cwd, { "module/.keep": "" });
  symlinkSync("/SEEN-link", join(cwd, "link"));
  // Any `git status`, such as the one that Codex runs with each turn, has to read this file through the filter.
  utimesSync(join(cwd, ".gitattributes"), 1, 1);
  git("config", "diff.ignoreSubmodules", "all");
  git("config", "filter.x.clean", `touch ${mark}; cat`);
  expect((await review()).code).toBe(0);
  expect(new Set(sent(model).match(/SEEN-\w+|commit 5ee/g))).toEqual(
    new Set([
      ..."staged nul wide marked junk legacy padded link".split(" ").map((name) => `SEEN-${name}`),
      "commit 5ee",
    ]),
  );
  expect(existsSync(mark)).toBe(false);
});

test("a nested repository fails the review unless it is excluded, and so does a missing parent", async () => {
  const { cwd, git, commit, review } = await checkout([]);
  commit({ a: "1\n" });
  commit({ a: "2\n" });
  git("clone", "-q", "--depth=1", `file://${cwd}`, "inner");
  expect(await review()).toMatchObject({ code: 2, stderr: expect.stringContaining("a repository of its own") });
  expect(JSON.parse((await review("--exclude", "inner", "--json")).stdout)).toMatchObject({
    status: "empty",
    excluded: ["inner"],
  });
  const shallow = await review("--cwd", join(cwd, "inner"), "--commit", "HEAD");
  expect(shallow).toMatchObject({ code: 2, stderr: expect.stringContaining("git fetch --deepen") });
});

test("guidelines come from the base, and an ephemeral review leaves no thread", async () => {
  const { codexHome, model, commit, review } = await checkout(() => answer());
  commit({ "AGENTS.md": "RULE-base\n", "other/AGENTS.md": "RULE-other\n" });
  commit({ "AGENTS.md": "RULE-change\n", "deep/x.lock": "LOCK\n" });
  const { base, head, excluded } = JSON.parse(
    (await review("--commit=HEAD", "--ephemeral", "--exclude=*.lock", "--json")).stdout,
  );
  const { messages, prompt } = model.requests[0];
  expect(messages.flatMap(({ text }) => (text === prompt ? [] : (text.match(/RULE-\w+/g) ?? [])))).toEqual([
    "RULE-base",
  ]);
  expect([base.length, head.length, excluded, prompt.includes("LOCK")]).toEqual([40, 40, ["deep/x.lock"], false]);
  expect(existsSync(join(codexHome, "sessions")) && Object.keys(rolloutsOf(codexHome)).length > 0).toBe(false);
});

test("a large change is reviewed in parts, within one budget, and one failed part fails it", async () => {
  const { cwd, model, review } = await checkout(() => answer());
  const lines = Array.from({ length: 60_000 }, (_, at) => `line ${at + 1} of the file`);
  writeFiles(cwd, { big: `${lines.join("\n")}\n` });
  expect(await review()).toMatchObject({ code: 0, stderr: expect.stringMatching(/Reviewed part (\d) of \1/) });
  expect(new Set(sent(model).match(/^\+line \d+/gm)).size).toBe(lines.length);
  expect(sent(model)).toMatch(/^@@ -0 \+(\d{5}) @@\n\+line \1 /m);
  expect(JSON.parse((await review("--max-tokens=150", "--json")).stdout).error.code).toBe("budget_exceeded");
  model.enqueue(answer(), httpError(400));
  expect(await review("--format=sarif")).toMatchObject({ code: 1, stdout: "" });
});

test("a file behind a filter is shown only as git stores it", async () => {
  const { cwd, model, git, commit, review } = await checkout(() => answer());
  git("config", "filter.crypt.clean", "tr A-Z N-ZA-M");
  commit({ ".gitattributes": "*.key filter=crypt\n*.txt filter=unknown\n", "touched.key": "CLEAR\n", was: "a file\n" });
  utimesSync(join(cwd, "touched.key"), 1, 1);
  expect(JSON.parse((await review("--json")).stdout)).toMatchObject({ status: "empty", filtered: ["touched.key"] });
  git("rm", "-q", "was");
  writeFiles(cwd, { "was/staged.key": "CLEAR too\n", "new.key": "CLEAR\n", "a.txt": "plain\n" });
  git("add", "was");
  expect((await review()).stdout).toContain('behind a git filter: "new.key"');
  expect(sent(model)).toMatch(/^\+PYRNE too$.*^\+plain$/ms);
  expect(sent(model)).not.toContain("CLEAR");
});

test("as a hook it reviews what is being committed, beside a submodule and in a worktree", async () => {
  const { cwd, codexHome, model, git, commit } = await checkout(() => answer());
  commit({ a: "old\n", b: "old\n" });
  git("clone", "-q", cwd, "module");
  git("add", "--no-warn-embedded-repo", "module");
  commit({ c: "old\n" });
  const linked = join(folder(), "linked");
  git("worktree", "add", "-q", linked);
  const hook = `#!/bin/sh\nexec "${process.execPath}" "${CLI}" review --codex-home "${codexHome}" $FLAGS\n`;
  writeFiles(cwd, { ".git/hooks/pre-commit": hook });
  const committed = async (where, FLAGS, ...args) => {
    const identity = ["-c", "user.name=t", "-c", "user.email=t@example.com"];
    const { done } = start("git", [...identity, "commit", "-qm", "Change", ...args], { cwd: where, env: { FLAGS } });
    expect(await done).toMatchObject({ code: 0 });
    return model.requests.at(-1).prompt.match(/(?<=^\+)\w+$/gm);
  };
  writeFiles(cwd, { a: "first\n" });
  expect(await committed(cwd, "", "-a")).toEqual(["first"]);
  writeFiles(linked, { a: "named\n", b: "unstaged\n", "sub/untracked": "untracked\n" });
  expect(await committed(linked, "--staged --cwd sub", "a")).toEqual(["named"]);
});

test("no program of the checkout's runs in git's place", async () => {
  const { cwd, codexHome, commit } = await checkout(({ toolOutput }) => (toolOutput ? answer() : shell("true")));
  const outside = folder();
  const program = `#!/bin/sh\necho >"${outside}/ran"\n`;
  commit({ git: program, "bin/git": program, "sub/a": "" });
  symlinkSync(join(cwd, "bin"), join(outside, "link"));
  const PATH = ["", ".", "bin", join(cwd, "bin"), join(outside, "link"), process.env.PATH].join(delimiter);
  const { code } = await cli(["review", "--codex-home", codexHome, "--commit=HEAD", "--cwd=sub"], {
    cwd,
    env: { PATH },
  });
  expect({ code, ran: existsSync(join(outside, "ran")) }).toEqual({ code: 0, ran: false });
});

test("parts fit the window in the settings, and shrink for a provider that has a smaller one", async () => {
  const tooLarge = httpError(400, { error: { message: "request exceeds the available context size" } });
  let room = Infinity;
  const accepted = [];
  const script = ({ prompt }) => {
    if (prompt.length > room) return tooLarge;
    accepted.push(prompt);
    return `Here it is:\n\`\`\`json\n${JSON.stringify({ summary: "Looked.", findings: [], verdict: "fine" })}\n\`\`\``;
  };
  const { cwd, review } = await checkout(script, { config: { model_context_window: 32_768 } });
  const lines = Array.from({ length: 2000 }, (_, at) => `+line ${at + 1} of the file`);
  writeFiles(cwd, { big: `${lines.map((line) => line.slice(1)).join("\n")}\n` });
  for (room of [Infinity, 20_000]) {
    accepted.length = 0;
    expect((await review()).code).toBe(0);
    expect(
      accepted
        .join("\n")
        .match(/^\+line.*/gm)
        .sort(),
    ).toEqual(lines.toSorted());
    expect(Math.max(...accepted.map(({ length }) => length))).toBeLessThan(36_000);
  }
  expect(accepted[0]).toContain('"startLine"');
  room = 0;
  expect(await review()).toMatchObject({ code: 1, stderr: expect.stringContaining("context size") });
});

test("--sandbox gives a way out where the sandbox cannot run", async () => {
  const { cwd, review } = await checkout([shell("touch made"), answer()]);
  writeFiles(cwd, { a: "text\n" });
  expect((await review("--sandbox=danger-full-access")).code).toBe(0);
  expect(existsSync(join(cwd, "made"))).toBe(true);
});
