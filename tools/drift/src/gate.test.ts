import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { checkDrift, failsOn, formatReport } from "@codex-harness/drift";
import { expect, test } from "vitest";
import { folder, ROOT, writeFiles } from "../../../test/support.js";
import { bundle, object, ref, saved, standIn, string, values } from "./bundle.fixture.js";
import { TESTED } from "./used-methods.js";

const ours = { "thread/start": "StartParams", "thread/archive": "ArchiveParams", "my/own": "OwnParams" };
const side = (status, requests) =>
  bundle(
    {
      Status: values(...status),
      ...Object.fromEntries(
        ["Start", "Archive", "Own"].flatMap((name) => [
          [`${name}Params`, object()],
          [`${name}Response`, object({ status: ref("Status") })],
        ]),
      ),
      Failure: object({ why: string }),
    },
    { requests: { ...ours, ...requests }, notifications: { error: "Failure" } },
  );
const OLD = side(["a"], { "old/gone": "OwnParams" });
const NEXT = side(["a", "b", "c"]);
const check = (options) => checkDrift({ from: saved(OLD), to: saved(NEXT), ...options });
const methodsIn = async (files) => (await check({ project: folder(files) })).project.methods;

test.each([
  ["a.py", "call('my/own')", ["my/own"]],
  ["a.go", "x := `my/own`", ["my/own"]],
  ["a.sh", 'echo "{\\"method\\":\\"my/own\\"}"', ["my/own"]],
  ["a.yml", "method: my/own # old/gone", ["my/own"]],
  ["a.ps1", Buffer.from('\ufeff\r\nSend "my/own"\r\n', "utf16le"), ["my/own"]],
  ["a.ts", 'on("my/own"); case "error":', ["error", "my/own"]],
  ["a.ts", 'if (method === "error")', ["error"]],
  ["a.ts", 'socket.on("error", log)', []],
  ["a.ts", 'import "./my/own.js"; get("/api/my/own", "my/own/x", "my/owner") // `old/gone` is gone', []],
  ["README.md", '"my/own"', []],
  ["a.bin", '\0"my/own"', []],
])("in %s, %s names %j", async (name, text, expected) => {
  expect(await methodsIn({ [name]: text })).toEqual(expected);
});

test.each([true, false])("what git ignores and node_modules are left out, in a checkout: %s", async (isCheckout) => {
  const gone = '"old/gone"';
  const project = folder({
    ".gitignore": "dist\n",
    "dist/a.js": gone,
    "x/node_modules/a.js": gone,
    "inner/a b.js": '"my/own"',
  });
  if (isCheckout) for (const cwd of [project, join(project, "inner")]) execFileSync("git", ["init", "-q"], { cwd });
  const { changes } = await check({ project });
  expect(changes.map(({ standing, uses }) => [standing, ...uses])).toEqual([
    ...Array(2).fill(["counts", { method: "my/own", file: "inner/a b.js", line: 1 }]),
    ["unused"],
  ]);
});

test("a copy of the schema is no use of it, and a project that names nothing is told so", async () => {
  const schema = join(ROOT, "schema/bundle.json");
  const { project, notes } = await checkDrift({ to: schema, project: folder({ "codex.json": readFileSync(schema) }) });
  expect([project.methods, notes]).toEqual([
    [],
    [expect.stringContaining("names no method"), expect.stringContaining("codex.json")],
  ]);
});

test("the short report has the verdict, the places, an enum on one line, and counts for the rest", async () => {
  const report = await check({ project: folder({ "\x1b[2J`a.rb": "\n\n'my/own'" }) });
  const text = formatReport(report);
  expect(text).toMatch(/^FAIL: 2 widened changes/);
  expect(text).toContain('  Status: values "b", "c" added, at \\u001b[2J`a.rb:3 (my/own)\n');
  expect(text).toContain("does not use: 1 breaking change");
  expect([text, formatReport(report, "text", { all: true })].map((one) => one.includes("old/gone"))).toEqual([
    false,
    true,
  ]);
  expect(formatReport(report, "markdown")).toContain("`` \\u001b[2J`a.rb:3 ``");
  expect([failsOn(report), failsOn(report, "breaking"), failsOn(report, "never")]).toEqual([true, false, false]);
});

test.each([
  ["package.json", '{"dependencies":{"@codex-harness/runtime":"1"}}'],
  ["apps/a/package.json", '{"dependencies":{"@openai/codex-sdk":"npm:@codex-harness/sdk@1"}}'],
  ["package.json", '{"dependencies":{"codex-harness":"git+file:x"}}'],
  ["deno.json", '{"imports":{"bridge":"npm:@codex-harness/bridge@1"}}'],
])(
  "a package in %s, %s, brings its methods, and fails only on a Codex that it is not tested on",
  async (name, text) => {
    const project = folder({ [name]: text });
    const on = (version) => check({ project, to: standIn(`cp ${saved(NEXT)} "$OUT"`, version) });
    const [untested, tested] = [await on("0.999.0"), await on(TESTED[0].version)];
    expect([failsOn(untested), failsOn(tested)]).toEqual([true, false]);
    expect(formatReport(untested)).toContain(`${name}:1 (through @codex-harness/`);
    expect(formatReport(tested)).toContain(`whose tests pass on Codex ${TESTED[0].version}: 2 widened`);
    writeFiles(project, { "raw.ts": 'request("thread/start")' });
    expect(failsOn(await on(TESTED[0].version))).toBe(true);
  },
);

test("a baseline accepts what it lists, fails on what is new or newly reached, and names what is stale", async () => {
  const project = folder({ "a.ts": '"my/own"; "old/gone"' });
  const baseline = join(project, "ci/drift.json");
  const gate = (more) => check({ project, baseline, ...more });
  expect(failsOn(await gate({ updateBaseline: true }))).toBe(false);
  // The fixture of format 1.
  expect(readFileSync(baseline, "utf8")).toBe(readFileSync(join(ROOT, "test/stores/drift-baseline-1.json"), "utf8"));
  expect(failsOn(await gate())).toBe(false);
  expect(failsOn(await gate({ to: saved(side(["a", "b", "c", "d"])) }))).toBe(true);

  writeFiles(project, { "a.ts": '"my/own"', "b.ts": '"thread/start"' });
  const text = formatReport(await gate());
  expect(text).toMatch(/^FAIL.*added, at b.ts:1 \(thread\/start\)\n.*no longer apply\n {2}old\/gone: request removed/s);

  const annotated = readFileSync(baseline, "utf8").replace('"path"', '"reason": "Seen", "path"');
  writeFiles(project, { "ci/drift.json": `\ufeff${annotated.replaceAll("\n", "\r\n")}` });
  await gate({ updateBaseline: true });
  expect(JSON.parse(readFileSync(baseline, "utf8")).accepted).toMatchObject([
    { reason: "Seen", methods: ["my/own", "thread/start"] },
    { methods: ["my/own", "thread/start"] },
  ]);
});

test("a baseline works without a project", async () => {
  const baseline = join(folder(), "drift.json");
  await check({ baseline, updateBaseline: "breaking" });
  const report = await check({ baseline });
  expect([failsOn(report, "breaking"), failsOn(report)]).toEqual([false, true]);
  expect(formatReport(report)).toMatch(/old\/gone: request removed.*\n {4}accepted in the baseline/);
});

test.each([
  ['{"name":"mine"}', "some other file"],
  ["<<<<<<< HEAD", "not valid JSON"],
  ['{"codexHarnessDriftBaseline":2}', "newer release"],
  ['{"codexHarnessDriftBaseline":1,"accepted":[null]}', "entry 1"],
])("the baseline %s is refused, and not written over", async (text, why) => {
  const baseline = join(folder({ file: text }), "file");
  await expect(check({ baseline, updateBaseline: true })).rejects.toThrow(why);
  expect(readFileSync(baseline, "utf8")).toBe(text);
});
