import { readFileSync } from "node:fs";
import { join } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { spawn } from "@lydell/node-pty";
import { expect, onTestFinished, test } from "vitest";
import { CLI, cli, folder } from "../../../../test/support.js";

test("a chat in a terminal streams, asks, steers, stops, and goes on after a restart", async () => {
  const cwd = folder();
  const args = ["chat", "--scripted", "--cwd", cwd, "--state", folder()];
  const terminal = spawn(process.execPath, [CLI, ...args], { cols: 200 });
  const exited = new Promise((resolve) => terminal.onExit(resolve));
  onTestFinished(() => terminal.kill());
  let screen = "";
  terminal.onData((data) => (screen += data));
  const step = async (keys, expected) => {
    screen = "";
    terminal.write(keys);
    await expect.poll(() => stripVTControlCharacters(screen)).toMatch(expected);
  };

  await step("", /model is scripted.*> /s);
  await step("/queue followup\r", /Queue mode: followup/);
  await step("hello there\r", /You said: hello there/);
  await step("write a.txt\r", /add .*a\.txt\s+\+Written by the scripted model\.\s+Allow\?/);
  await step("y\r", /The result was: Success/);
  expect(readFileSync(join(cwd, "a.txt"), "utf8")).toContain("Written");
  await step("ask\r", /Which colour\?\s+1\. Red/);
  await step("2\r", /The result was: .*Blue/);
  await step("slow\r", /ten seconds/);
  await step("meanwhile\r/stop\r", /Stopped before Codex saw your message.*was aborted/s);
  await step("/compact\r", /compacted the thread/);
  await step("/diagnostics It broke\r", /to OpenAI\.\s+Allow\?/);
  await step("y\r", /feedback is disabled/);
  await step("/model gpt-5.4\r", /Model: gpt-5.4/);
  terminal.write("\x04");
  expect((await exited).exitCode).toBe(0);

  const again = await cli(args, { input: "/model\nrun touch unasked\n" });
  expect(again).toMatchObject({ code: 0, stdout: expect.stringMatching(/> slow.*Model: gpt-5.4.*rejected/s) });
  expect((await cli(args, { input: "/new\n" })).stdout).toContain("Began a new thread.");
  expect((await cli(args)).stdout).not.toContain("> slow");
});
