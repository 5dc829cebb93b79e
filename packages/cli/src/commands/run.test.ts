import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { httpError, say, shell, stall } from "@codex-harness/testing";
import { expect, test } from "vitest";
import { CLI, cli, folder, home, PIXEL, start, writeFiles } from "../../../../test/support.js";

async function setUp(script) {
  const made = await home(script);
  const flags = ["run", "--codex-home", made.codexHome, "--cwd", made.cwd];
  return { ...made, flags, run: (args, options) => cli([...flags, ...args], options) };
}

test("demo runs a real command, has a write refused, and says that the model is scripted", async () => {
  const { code, stdout } = await cli(["demo"]);
  expect(stdout).toMatch(/model is scripted.*3 notes.txt.*Read-only file system.*Usage.*codex-harness login/s);
  expect(code).toBe(0);
});

test("piped, run prints the answer alone, byte for byte", async () => {
  const { run, cwd, model } = await setUp([
    [say("Hm", { phase: "commentary" }), shell("touch a")],
    "Hi \x1b[2J\r\n\f!",
  ]);
  const result = await run(["Go", "--sandbox", "workspace-write", "--model", "gpt-5.5", "--effort", "low"]);
  expect(result).toEqual({ code: 0, stdout: "Hi \x1b[2J\r\n\f!\n", stderr: "" });
  expect([existsSync(join(cwd, "a")), model.requests[0].body.reasoning.effort]).toEqual([true, "low"]);
});

test("run takes the prompt from standard input, prints JSON, and resumes", async () => {
  const { run, model } = await setUp(["One\x9b", "Two"]);
  const outcome = JSON.parse((await run(["--json"], { input: "\ufeffa\r\nb" })).stdout);
  expect(outcome).toMatchObject({ status: "completed", text: "One\x9b", usage: { totalTokens: 110 } });
  expect((await run(["More", "--resume", outcome.threadId])).stdout).toBe("Two\n");
  expect(model.requests[1].messages).toContainEqual({ role: "user", text: "a\nb" });
});

test("run reads an output schema as Windows saves it", async () => {
  const { run } = await setUp(['{"n":1}']);
  const schema = join(folder({ s: '\ufeff{\r\n"type":"object","properties":{"n":{"type":"number"}}}\r\n' }), "s");
  expect(JSON.parse((await run(["Go", "--output-schema", schema])).stdout)).toEqual({ n: 1 });
});

test("a bad result exits 1", async () => {
  const { run } = await setUp([httpError(400), stall()]);
  expect(await run(["Go"])).toMatchObject({ code: 1, stderr: expect.stringContaining("Scripted failure") });
  const { code, stdout } = await run(["Go", "--timeout", "0.5", "--json"]);
  expect([code, JSON.parse(stdout).error.code]).toEqual([1, "turn_timeout"]);
});

test("what cannot run exits 2 with one message and no stack trace", async () => {
  const { run } = await setUp([]);
  const files = folder({ broken: "{", wide: Buffer.from("\ufeff{}", "utf16le"), open: '{"type":"object"}' });
  const cases = [
    [[], "prompt is empty"],
    [["Go", "--sandbox", "open"], "Allowed choices"],
    [["Go", "--timeout", "soon"], "number of seconds"],
    [["Go", "--codex", "/no/such"], "not an executable"],
    [["Go", "--resume", "nonsense"], "Check the id"],
    [["Go", "--output-schema", join(files, "broken")], "not valid JSON"],
    [["Go", "--output-schema", join(files, "wide")], "not UTF-8"],
    [["Go", "--output-schema", join(files, "open")], "open map"],
    [["Go", "--output-schema", "/dev/zero"], "larger than"],
  ];
  for (const [args, message] of cases) {
    const { code, stdout, stderr } = await run(args);
    expect({ code, stdout, stderr }).toEqual({ code: 2, stdout: "", stderr: expect.stringContaining(message) });
    expect(stderr).not.toMatch(/\n\s+at /);
  }
});

test("Ctrl-C interrupts the turn", async () => {
  const { flags, model } = await setUp([stall()]);
  const { child, done } = start(process.execPath, [CLI, ...flags, "Go", "--json"]);
  await model.request(0);
  child.kill("SIGINT");
  const { code, stdout } = await done;
  expect([code, JSON.parse(stdout).status]).toEqual([130, "interrupted"]);
});

test("run takes the flags of codex exec", async () => {
  const extra = folder({ "a.png": Buffer.from(PIXEL, "base64") });
  const { run, model } = await setUp([shell(`touch ${extra}/made`), "One", "Unsaved", "Two"]);
  const flags = ["-s", "workspace-write", "-m", "gpt-5.5", "-c", "model_reasoning_effort=low", "--add-dir", extra];
  await run([...flags, "-i", join(extra, "a.png"), "-o", join(extra, "out"), "Explain", "-"], { input: "this" });
  expect([readFileSync(join(extra, "out"), "utf8"), existsSync(join(extra, "made"))]).toEqual(["One", true]);
  expect(JSON.stringify(model.requests[0].body)).toMatch(/Explain\\n\\nthis.*input_image.*"effort":"low"/);
  expect((await run(["--ephemeral", "Aside"], { input: "unread" })).stderr).toContain("Standard input is ignored");
  const { stdout } = await run(["--resume", "last", "--jsonl", "More"], { input: null });
  const events = stdout
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  expect([events[0].type, events.at(-1)]).toMatchObject(["started", { type: "outcome", text: "Two" }]);
  expect(model.requests[3].messages).toContainEqual({ role: "assistant", text: "One" });
});

test("overrides of the sandbox count, and --add-dir starts from -C", async () => {
  const [cwd, outside] = [folder({ "sub/.keep": "" }), folder()];
  const { run, model } = await setUp([shell(`touch made ${outside}/made`), "Done"]);
  const overrides = ["sandbox_mode=workspace-write", "sandbox_workspace_write.exclude_slash_tmp=true"];
  await run(["-C", cwd, "--add-dir", "sub", ...overrides.flatMap((one) => ["-c", one]), "Go"]);
  expect([cwd, outside].map((path) => existsSync(join(path, "made")))).toEqual([true, false]);
  expect(JSON.stringify(model.requests[0].messages)).toContain(join(cwd, "sub"));
});

test("a profile lies between the home's settings and -c, also on a resume", async () => {
  const { codexHome, cwd, model } = await setUp(["One", shell("touch made"), "Two", "Three"]);
  const run = (...args) => cli(["run", "--codex-home", codexHome, "--cd", cwd, "--skip-git-repo-check", ...args, "Go"]);
  const lab = ['model = "gpt-5.4"', 'model_reasoning_effort = "high"', 'sandbox_mode = "workspace-write"'];
  writeFiles(codexHome, {
    "lab.config.toml": `\ufeff${[...lab, 'model_instructions_file = "lab.md"'].join("\r\n")}`,
    "lab.md": "Of the lab",
    "broken.config.toml": 'key = "SECRET',
  });
  await run();
  expect(await run("--profile", "lab", "-c", "model_reasoning_effort=low")).toMatchObject({ code: 0, stdout: "Two\n" });
  expect(model.requests[1].body).toMatchObject({ model: "gpt-5.4", reasoning: { effort: "low" } });
  expect(JSON.stringify(model.requests[1].body)).toContain("Of the lab");
  expect(existsSync(join(cwd, "made"))).toBe(true);
  writeFiles(codexHome, { "next.config.toml": 'model = "gpt-5.2"' });
  await run("-p", "next", "--resume", "last");
  expect(model.requests.at(-1).body.model).toBe("gpt-5.2");
  const refusals = { missing: "missing.config.toml", "../lab": "plain name", broken: "broken.config.toml, line 1" };
  for (const [name, message] of Object.entries(refusals)) {
    const { code, stderr } = await run("-p", name);
    expect({ code, stderr }).toEqual({ code: 2, stderr: expect.stringContaining(message) });
    expect(stderr).not.toContain("SECRET");
  }
});

test("sessions takes the beginning of an id", async () => {
  const { run, codexHome } = await setUp(["One", "Two"]);
  const { threadId } = JSON.parse((await run(["--json", "Go"])).stdout);
  await run(["Again"]);
  const show = (prefix) => cli(["sessions", "show", prefix, "--codex-home", codexHome]);
  expect((await show(threadId.slice(0, 23))).stdout).toContain(threadId);
  expect(await show("0")).toMatchObject({ code: 2, stderr: expect.stringContaining("2 threads begin") });
});
