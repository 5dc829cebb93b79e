import { readFileSync } from "node:fs";
import { join } from "node:path";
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
    "::warning file=a%2C b%3A%25.txt,line=1,endLine=2,title=P2 Off by one",
    "::warning title=P2 Off by one",
    "::warning title=P2 Off by one",
    "::notice title=Left out",
    "3 findings.",
    "",
  ]);
  expect(
    readFileSync(summary, "utf8")
      .split("\n")
      .filter((line) => !/^( {4}|#|$)/.test(line)),
  ).toEqual(["3 findings."]);
});

test("a job summary that cannot be written does not change the verdict", async () => {
  const { codexHome, cwd } = await checkout(() => answer());
  writeFiles(cwd, { "a.txt": "text\n" });
  const env = { CODEX_HOME: codexHome, GITHUB_STEP_SUMMARY: join(folder(), "missing", "summary") };
  const { code, stderr } = await cli(["review", "--format", "github"], { cwd, env });
  expect([code, stderr]).toEqual([0, expect.stringContaining("The job summary was not written")]);
});
