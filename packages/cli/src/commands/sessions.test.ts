import { run } from "@codex-harness/runtime";
import { spawn } from "@lydell/node-pty";
import { expect, test } from "vitest";
import { CLI, cli, folder, home } from "../../../../test/support.js";

test("sessions can be listed, shown, continued and archived, and no escape sequence gets through", {
  timeout: 180_000,
}, async () => {
  const { codexHome, cwd } = await home(({ prompt }) => `Re: ${prompt}`);
  const { threadId: id } = await run("\x1b]0;title\x07Evil\x9b2J", { codexHome, cwd });
  const sessions = (args, options) => cli(["sessions", ...args, "--codex-home", codexHome], options);

  const [listed, shown] = [await sessions(["list"]), await sessions(["show", id])];
  expect(listed.stdout).toMatch(new RegExp(`^ID .*\n${id} +unknown .*Evil`));
  expect(shown.stdout).toMatch(/archive: allowed.*assistant:\n {2}Re: /s);
  const chat = await sessions(["continue", id, "--state", folder(), "--cwd", cwd], { input: "More\n/new\n" });
  expect(chat.stdout).toMatch(/branch of thread.*Evil.*refused for a branch.*Re: More/s);
  expect(listed.stdout + shown.stdout + chat.stdout).not.toMatch(/[^\P{Cc}\n]/u);

  expect(await sessions(["archive", id])).toMatchObject({ code: 2, stderr: expect.stringContaining("--yes") });
  for (const [answer, exitCode] of [
    ["n", 1],
    ["y", 0],
  ]) {
    const terminal = spawn(process.execPath, [CLI, "sessions", "archive", id, "--codex-home", codexHome], {});
    terminal.onData((data) => data.includes("[y/N]") && terminal.write(`${answer}\r`));
    expect(await new Promise((resolve) => terminal.onExit(resolve))).toMatchObject({ exitCode });
  }
  expect(await sessions(["archive", id, "--yes"])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("is archived"),
  });
  expect(JSON.parse((await sessions(["list", "--json"])).stdout)).toMatchObject([{ title: "More" }]);
});
