import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { shell } from "@codex-harness/testing";
import { validate } from "@umbrelladocs/rdformat-validator";
import { Ajv } from "ajv";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { cli, folder, ROOT, start, writeFiles } from "../../../../test/support.js";
import { answer, checkout, finding } from "./checkout.fixture.js";

const file = "a, b:%.txt";
const body = "[x](y)\n::error::z\r```\n<img>";

async function reviewed() {
  const places = [{ file }, { file: "../outside" }, { file, startLine: 90, endLine: 91 }];
  const made = await checkout(() => answer(...places.map((place) => ({ ...finding, body, ...place }))));
  made.commit({ first: "" });
  made.commit({ [file]: "one\ntwo\n", "x.lock": "" });
  const report = async (flag) => JSON.parse((await made.review("--commit=HEAD", "--exclude=*.lock", flag)).stdout);
  return { ...made, report };
}

test("a place that does not exist is dropped, and a fingerprint survives moved lines", async () => {
  const { report, commit, model } = await reviewed();
  const { findings } = await report("--json");
  expect(findings.map((one) => one.file)).toEqual([file, undefined, undefined]);
  commit({ [file]: "new\none\ntwo\n" });
  model.enqueue(answer({ ...finding, file, startLine: 2, endLine: 3 }));
  expect((await report("--json")).findings[0].fingerprint).toBe(findings[0].fingerprint);
});

test("SARIF, GitLab's report and rdjson are valid, and name what was left out", async () => {
  const { report } = await reviewed();
  const [sarif, gitlab, rdjson] = [
    await report("--format=sarif"),
    await report("--format=gitlab"),
    await report("--format=rdjson"),
  ];
  expect(sarif.runs[0].results.map(({ locations }) => locations[0].physicalLocation.artifactLocation.uri)).toEqual(
    Array(3).fill("a%2C%20b%3A%25.txt"),
  );
  expect(sarif.$schema).toContain("sarif-2.1.0");
  expect(sarif.runs[0].results[0]).toMatchObject({
    partialFingerprints: { primaryLocationLineHash: expect.stringMatching(/^[0-9a-f]{16}:1$/) },
    locations: [{ physicalLocation: { region: { startLine: 1, startColumn: 1, endLine: 2, endColumn: 4 } } }],
  });
  // Ajv reads a later draft, in which `id` has another name.
  const { id, ...schema } = JSON.parse(readFileSync(join(ROOT, "test/formats/sarif-2.1.0.schema.json"), "utf8"));
  const ajv = new Ajv({ strict: false, validateFormats: false, validateSchema: false, unicodeRegExp: false });
  expect(ajv.validate(schema, sarif), ajv.errorsText()).toBe(true);
  expect(await validate(rdjson)).toMatchObject({ valid: true });
  expect(new Set(gitlab.map(({ fingerprint }) => fingerprint)).size).toBe(4);
  // GitLab drops an entry that lacks one of these.
  const text = expect.any(String);
  const place = { path: text, lines: { begin: expect.any(Number) } };
  expect(gitlab).toMatchObject(
    Array(4).fill({ description: text, fingerprint: text, severity: text, location: place }),
  );
  expect(gitlab[1]).toMatchObject({
    description: expect.stringContaining("first changed file"),
    check_name: "P2",
    severity: "major",
    location: { path: file, lines: { begin: 1 } },
  });
  for (const document of [sarif, gitlab, rdjson]) expect(JSON.stringify(document)).toContain("x.lock");
});

test("the action's step annotates, and writes a summary in which text stays text", async () => {
  const { cwd, codexHome } = await reviewed();
  const { run, env } = parse(readFileSync(join(ROOT, "action.yml"), "utf8")).runs.steps.at(-1);
  const summary = join(folder(), "summary");
  const inputs = {
    BASE: "HEAD~1",
    FAIL_ON: "P2",
    SANDBOX: "read-only",
    EXCLUDE: "*.lock\r\n\n$(false)",
    INSTRUCTIONS: "Be 'brief'",
  };
  const runner = { CODEX_HOME: codexHome, GITHUB_ACTION_PATH: ROOT, GITHUB_STEP_SUMMARY: summary };
  const blank = Object.fromEntries(Object.keys(env).map((name) => [name, ""]));
  const { code, stdout } = await start("bash", ["-eo", "pipefail", "-c", run], {
    cwd,
    env: { ...blank, ...inputs, ...runner },
  }).done;
  expect([code, ...stdout.split("\n").map((line) => line.replace(/(?<=.)::.*/, ""))]).toEqual([
    1,
    "::notice title=Left out",
    "::warning file=a%2C b%3A%25.txt,line=1,endLine=2,title=P2 Off by one",
    "::warning title=P2 Off by one",
    "::warning title=P2 Off by one",
    "3 findings.",
    "",
  ]);
  expect(
    readFileSync(summary, "utf8")
      .split("\n")
      .filter((line) => !/^( {4}|#|$)/.test(line)),
  ).toEqual(["3 findings."]);
});

test("the action reviews the pull request alone, at the lines of its head, though the merge is checked out", async () => {
  const findings = Array(11).fill({ ...finding, startLine: 9, endLine: 9 });
  const { cwd, codexHome, model, git, commit } = await checkout([
    shell("grep -n mine a.txt; pwd"),
    answer(...findings),
  ]);
  const id = (ref) => String(git("rev-parse", ref)).trim();
  const shared = "1\n2\n3\n4\n5\n6\n7\n8\n";
  commit({ "a.txt": shared });
  const BASE = id("HEAD");
  git("switch", "-qc", "pull");
  commit({ "a.txt": `${shared}mine\n` });
  git("switch", "-q", "main");
  commit({ "a.txt": `theirs\n${shared}` });
  git("merge", "-qm", "Merge", "pull");
  const { inputs, runs } = parse(readFileSync(join(ROOT, "action.yml"), "utf8"));
  const step = runs.steps.at(-1);
  expect(inputs.head.default).toContain("pull_request.head.sha");
  const given = { BASE, HEAD: id("pull"), FAIL_ON: "never", SANDBOX: "read-only" };
  const variables = Object.fromEntries(Object.keys(step.env).map((name) => [name, given[name] ?? ""]));
  const env = { ...variables, CODEX_HOME: codexHome, GITHUB_ACTION_PATH: ROOT, GITHUB_STEP_SUMMARY: "" };
  const { code, stdout } = await start("bash", ["-eo", "pipefail", "-c", step.run], { cwd, env }).done;
  expect({ code, stdout }).toEqual({
    code: 0,
    stdout: expect.stringMatching(/^::notice.*has the rest.\n.*a.txt,line=9,/),
  });
  expect(model.requests[0].prompt.match(/(?<=^\+)\w+$/gm)).toEqual(["mine"]);
  const [, workspace] = /^9:mine\n(.*)/m.exec(model.requests[1].toolOutput);
  expect(existsSync(workspace)).toBe(false);
  expect(String(git("worktree", "list"))).not.toContain(workspace);
});

test("a job summary that cannot be written does not change the verdict", async () => {
  const { codexHome, cwd } = await checkout(() => answer());
  writeFiles(cwd, { "a.txt": "text\n" });
  const env = { CODEX_HOME: codexHome, GITHUB_STEP_SUMMARY: join(folder(), "missing", "summary") };
  const { code, stderr } = await cli(["review", "--format", "github"], { cwd, env });
  expect([code, stderr]).toEqual([0, expect.stringContaining("The job summary was not written")]);
});
