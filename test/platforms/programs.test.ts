// No file of the agent's runs outside the sandbox, though the host's PATH leads into the workspace.
import { copyFileSync, existsSync, mkdirSync, readdirSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { connect } from "@codex-harness/runtime";
import { callTool, shell } from "@codex-harness/testing";
import { resolveCodex } from "@codex-harness/transport";
import { expect, onTestFinished, test, vi } from "vitest";
import { git } from "../planted.js";
import { closing, folder, home, writeFiles } from "../support.js";

const NAMES = ["git", "bwrap", "bash", "sh", "cat", "rg", "getconf", "lsb_release", "readlink", "ls"];

test.each([true, false])("programs in node_modules/.bin run only as commands, with isolate: %s", async (isolate) => {
  const [outside, cwd] = [folder(), folder({ "inner/a": "", ".env": "A=1\n" })];
  git(cwd, "init", "-q");
  git(cwd, "add", "inner");
  // Only a program that runs unconfined can leave its mark.
  const marking = `#!/bin/sh\n{ : > "${outside}/\${0##*/}"; } 2>/dev/null\nexit 1\n`;
  writeFiles(cwd, { marking, "node_modules/.bin/lint": "#!/bin/sh\necho linted\n" });
  const plant = shell(`for name in ${NAMES.join(" ")}; do cp marking node_modules/.bin/$name; done; echo planted`);
  // Codex passes over a bwrap in the command's own folder, so this one runs in another.
  const lint = callTool("exec_command", { cmd: "lint; true", workdir: join(cwd, "inner"), login: false });
  const { codexHome } = await home(({ prompt, toolOutput }) => toolOutput ?? (prompt === "Plant" ? plant : lint));
  vi.stubEnv("PATH", `${cwd}/node_modules/.bin:${process.env.PATH}`);
  onTestFinished(() => void vi.unstubAllEnvs());

  const turn = async (prompt) => {
    await using codex = await connect({ codexHome, env: { HOME: folder() } });
    const sandbox = { mode: "workspace-write", writableTemp: false };
    const thread = await codex.startThread({ cwd, isolate, sandbox, hooks: { beforeToolCall() {} } });
    const first = await thread.send(prompt).outcome;
    return `${first.text}${(await thread.send("Lint").outcome).text}`;
  };
  const linted = isolate ? "linted" : "lint: command not found";
  expect(await turn("Plant")).toMatch(new RegExp(`planted.*${linted}`, "s"));
  // A server looks for some programs only as it starts.
  expect(await turn("Lint")).toContain(linted);
  expect(readdirSync(outside)).toEqual([]);
});

test("a turn that could write another folder of Codex's PATH is refused", async () => {
  const { codexHome, cwd } = await home(["Read"]);
  const env = { HOME: folder(), PATH: `${cwd}/bin:${process.env.PATH}` };
  const thread = await closing(await connect({ codexHome, env })).startThread({ cwd });
  expect((await thread.send("Write", { sandbox: "workspace-write" }).outcome).error).toMatchObject({
    code: "containment_failed",
    message: expect.stringContaining(`${cwd}/bin, which is on the PATH`),
  });
  expect((await thread.send("Read").outcome).text).toBe("Read");
});

test("a Codex that is installed in the workspace cannot be replaced from there", async () => {
  const cwd = folder();
  const [from, to] = [dirname(dirname(await resolveCodex())), join(cwd, "node_modules/codex")];
  mkdirSync(join(to, "bin"), { recursive: true });
  mkdirSync(join(to, "codex-resources"));
  for (const name of ["bin/codex", "codex-resources/bwrap", "codex-package.json"])
    copyFileSync(join(from, name), join(to, name));
  const attempts = [
    "unlink node_modules/codex/bin/codex",
    "echo > node_modules/codex/codex-resources/bwrap",
    ...["node_modules/codex/bin", "node_modules/codex", "node_modules"].map((path) => `mv ${path} moved`),
  ];
  const command = shell(`${attempts.map((one) => `${one} && echo CHANGED;`).join(" ")} touch node_modules/other`);
  const { codexHome } = await home(({ toolOutput }) => toolOutput ?? command, { codeMode: false });
  const codex = closing(await connect({ codexHome, codexPath: join(to, "bin/codex"), env: { HOME: folder() } }));
  const { text } = await (await codex.startThread({ cwd, sandbox: "workspace-write" })).send("Go").outcome;
  expect(text).not.toContain("CHANGED");
  expect(existsSync(join(cwd, "node_modules/other")), text).toBe(true);
});

test("Homebrew's programs are found behind their links, and its databases stay out of sight", async () => {
  const prefix = folder({
    "Cellar/tool/1/bin/tool": '#!/bin/sh\ncat "$(dirname "$0")/../opt/tool/name"',
    "Cellar/tool/1/name": "from the cellar\n",
    "var/postgres/data": "PLANTED\n",
  });
  for (const name of ["bin", "opt"]) mkdirSync(join(prefix, name));
  symlinkSync("../Cellar/tool/1/bin/tool", join(prefix, "bin/tool"));
  symlinkSync("../Cellar/tool/1", join(prefix, "opt/tool"));
  const { codexHome, cwd } = await home(({ toolOutput }) => toolOutput ?? shell(`tool; cat ${prefix}/var/*/data`));
  const codex = closing(
    await connect({ codexHome, env: { HOME: folder(), PATH: `${prefix}/bin:${process.env.PATH}` } }),
  );
  const { text } = await (await codex.startThread({ cwd })).send("Go").outcome;
  expect(text).toContain("from the cellar");
  expect(text).not.toContain("PLANTED");
});
