import { readFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { expect, test } from "vitest";
import { cli, folder, ROOT } from "../../../../test/support.js";

/** The pinned bundle after an edit. */
function edited(edit) {
  const bundle = JSON.parse(readFileSync(join(ROOT, "schema/bundle.json"), "utf8"));
  edit(bundle.definitions.v2);
  return join(folder({ "next.json": JSON.stringify(bundle) }), "next.json");
}

const widened = () => edited((definitions) => definitions.TurnStatus.enum.push("paused"));

test("the installed binary has no drift, and another version on PATH is pointed out", async () => {
  const PATH = folder({ codex: "#!/bin/sh\necho codex-cli 0.1.0\n" }) + delimiter + process.env.PATH;
  const { code, stdout } = await cli(["drift"], { env: { CODEX_PATH: "", PATH }, cwd: folder() });
  expect(stdout).toMatch(/pinned schema.*the binary .*codex.*No drift.*PATH holds Codex 0.1.0/s);
  expect(code).toBe(0);
});

test("a widened enum fails by default, and --fail-on moves the line", async () => {
  const to = widened();
  const { code, stdout } = await cli(["drift", "--to", to]);
  expect(stdout).toMatch(/Widened, in methods in use \(1\)\n\* TurnStatus: value "paused" added/);
  expect([code, (await cli(["drift", "--to", to, "--fail-on", "breaking"])).code]).toEqual([1, 0]);
  const reverse = ["drift", "--from", to, "--to", join(ROOT, "schema/bundle.json")];
  expect([(await cli(reverse)).code, (await cli([...reverse, "--fail-on", "additive"])).code]).toEqual([0, 1]);
});

test("--json, --methods and --format markdown", async () => {
  const flags = ["drift", "--to", widened()];
  const { changes } = JSON.parse((await cli([...flags, "--json", "--methods", "review/start,model/list"])).stdout);
  expect(changes).toMatchObject([{ jsonPath: "$.result.turn.status", marked: ["review/start"] }]);
  expect((await cli([...flags, "--format", "markdown"])).stdout).toContain("#### Widened, in methods in use (1)");
});

test("what cannot be compared exits 2 with no stack trace", async () => {
  const files = folder({ silent: "#!/bin/sh\n", hung: "#!/bin/sh\nsleep 300\n", "empty.json": "{}" });
  const cases = [
    [["--codex", "/no/such"], "not an executable"],
    [["--codex", join(files, "silent")], "printed no version"],
    [["--codex", join(files, "hung"), "--timeout", "0.2"], "did not finish"],
    [["--to", join(files, "empty.json")], "no ClientRequest"],
    [["--to", "a", "--codex", "b"], "cannot be used with"],
    [["--fail-on", "sometimes"], "Allowed choices"],
    [["--update-baseline"], "--baseline FILE"],
    [["--project", "/no/such"], "/no/such"],
  ];
  for (const [args, message] of cases) {
    const { code, stdout, stderr } = await cli(["drift", ...args]);
    expect({ code, stdout, stderr }).toEqual({ code: 2, stdout: "", stderr: expect.stringContaining(message) });
    expect(stderr).not.toMatch(/\n\s+at /);
  }
});

test("a project's gate fails, only reports, and passes once the change is accepted", async () => {
  const project = folder({ "bot.py": 'pass\nif method == "turn/completed":\n' });
  const lenient = ["drift", "--to", widened(), "--project", project];
  expect(await cli(lenient)).toMatchObject({ code: 0, stdout: expect.stringMatching(/^PASS.*"paused" added/s) });
  const flags = [...lenient, "--fail-on", "widened"];
  const baseline = ["--baseline", join(project, "drift.json")];
  const { code, stdout } = await cli(flags);
  expect([code, stdout]).toEqual([1, expect.stringMatching(/^FAIL.*"paused" added, at bot.py:2/s)]);
  expect((await cli([...flags, "--fail-on", "never", "--all"])).stdout).toMatch(/^Report only.*in methods in use/s);
  const codes = [];
  for (const more of [["--fail-on", "never"], baseline, [...baseline, "--update-baseline"], baseline])
    codes.push((await cli([...flags, ...more])).code);
  expect(codes).toEqual([0, 2, 0, 0]);
});

test("--exclude leaves files of the project out, and a second --project is refused", async () => {
  const gate = [
    "drift",
    "--fail-on",
    "widened",
    "--to",
    widened(),
    "--project",
    folder({ "docs/old/a.js": '"turn/completed"' }),
  ];
  expect((await cli(gate)).code).toBe(1);
  expect((await cli([...gate, "--exclude", "old"])).code).toBe(0);
  expect(await cli([...gate, "--project", "."])).toMatchObject({ code: 2, stderr: expect.stringContaining("one") });
});
