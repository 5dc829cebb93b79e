// The real Node and Codex for Windows. On Linux they run under Wine, which shows the path that is taken, but enforces no sandbox.
import { execFileSync } from "node:child_process";
import { copyFileSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { PINNED_VERSION } from "@codex-harness/protocol";
import { beforeAll, expect, onTestFinished, test } from "vitest";
import { git } from "../planted.js";
import { CLI, folder, ROOT, start, writeFiles } from "../support.js";

const IS_NATIVE = process.platform === "win32";
const WINE = process.env.WINE_FOLDER ?? join(ROOT, `node_modules/.cache/wine-${PINNED_VERSION}`);
const SCRIPT = join(ROOT, "test/platforms/wine.sh");
const onWindows = (path) => (IS_NATIVE ? path : `Z:${path}`);

beforeAll(() => {
  if (!IS_NATIVE && !existsSync(join(WINE, "ready"))) execFileSync("bash", [SCRIPT, "set-up", WINE, PINNED_VERSION]);
}, 1_800_000);

async function node(args, { cwd, env } = {}) {
  const CODEX_PATH = onWindows(join(WINE, "codex/vendor/x86_64-pc-windows-msvc/bin/codex.exe"));
  const { code, stdout, stderr } = await (IS_NATIVE
    ? start(process.execPath, args, { cwd, env })
    : start("bash", [SCRIPT, "node", WINE, ...args], { cwd, env: { ...env, CODEX_PATH } })
  ).done;
  return { code, output: (stdout + stderr).replaceAll("\r\n", "\n") };
}

/** Runs the body of a host's program, whose model does what the prompt says, and gives what that returns. */
async function host(body) {
  const source = `
    import { readdirSync } from "node:fs";
    import { connect } from "@codex-harness/runtime";
    import { patch, scriptedHome, shell } from "@codex-harness/testing";
    const act = (prompt) => (prompt.startsWith("patch ") ? patch({ [prompt.slice(6)]: "x" }) : shell(prompt));
    const home = await scriptedHome(({ prompt, toolOutput }) => toolOutput ?? act(prompt));
    const [{ cwd }, codex] = [home, await connect({ codexHome: home.codexHome })];
    const result = await (async () => { ${body} })();
    await codex.close();
    await home.close();
    console.log(JSON.stringify(result));`;
  const { code, output } = await node(["main.mjs"], { cwd: project({ "main.mjs": source }) });
  expect(code, output).toBe(0);
  return JSON.parse(output);
}

/** A folder inside the checkout, from which its packages can be imported. */
function project(files) {
  mkdirSync(join(ROOT, "node_modules/.cache"), { recursive: true });
  const path = mkdtempSync(join(ROOT, "node_modules/.cache/windows-"));
  onTestFinished(() => rmSync(path, { recursive: true, force: true, maxRetries: 3 }));
  return writeFiles(path, { "package.json": '{ "type": "module" }', ...files });
}

test("limits on reads are refused with the step to take. After it, workspace-write writes and read-only does not", async () => {
  const refused = expect.stringMatching(/^containment_failed: .*WSL.*isolate: false/);
  expect(
    await host(`
      const refusal = (options) => codex.startThread({ cwd, ...options }).then(() => "started", (e) => e.code + ": " + e.message);
      const byDefault = await refusal({});
      const denying = await refusal({ isolate: false, sandbox: { mode: "read-only", denyRead: ["a"] } });
      const thread = await codex.startThread({ cwd, isolate: false });
      await thread.send("echo x > read-only").outcome;
      await thread.send("echo x > by-command", { sandbox: "workspace-write" }).outcome;
      await thread.send("patch by-patch", { sandbox: "workspace-write" }).outcome;
      await thread.send("echo x > read-only-again").outcome;
      return { byDefault, denying, files: readdirSync(cwd).filter((name) => !name.startsWith(".")) };`),
  ).toEqual({ byDefault: refused, denying: refused, files: ["by-command", "by-patch"] });
});

test("a guard is asked, blocks with its reason, and blocks when it throws", async () => {
  const reason = "No: \"é\" 'x' $& \\n\nend";
  expect(
    await host(`
      const asked = [];
      function beforeToolCall({ input: { command } }) {
        asked.push(command);
        if (command.includes("thrown")) throw new Error("Broken");
        if (command.includes("blocked")) return { block: ${JSON.stringify(reason)} };
      }
      const thread = await codex.startThread({ cwd, isolate: false, sandbox: "workspace-write", hooks: { beforeToolCall } });
      const { text } = await thread.send("echo é > blocked").outcome;
      await thread.send("echo x > thrown").outcome;
      const { status } = await thread.send("echo x > allowed").outcome;
      return { asked, text, status, files: readdirSync(cwd).filter((name) => !name.startsWith(".")) };`),
  ).toEqual({
    asked: ["echo é > blocked", "echo x > thrown", "echo x > allowed"],
    text: expect.stringContaining(reason),
    status: "completed",
    files: ["allowed"],
  });
});

test("the demo works", async () => {
  expect(await node([onWindows(CLI), "demo"], { cwd: folder() })).toEqual({
    code: 0,
    output: expect.stringContaining("The sandbox refused the write"),
  });
});

test("the tutorial works with isolate: false", async () => {
  const page = readFileSync(join(ROOT, "docs/tutorial.md"), "utf8").replaceAll("\r\n", "\n");
  const files = [...page.matchAll(/^```js\n(\/\/ (\S+).*?)^```/gms)].map(([, text, name]) => [
    name,
    text
      .replaceAll('"codex-harness/', '"@codex-harness/')
      .replace(/^ *isolate: true.*\n/m, "")
      .replace("createBridge({", "createBridge({ isolate: false,"),
  ]);
  const typing = `import { execFileSync } from "node:child_process";
    process.stdout.write(execFileSync(process.execPath, ["main.js", "event-1", "Please deploy 1.4.0"], { input: "y\\n" }));`;
  const cwd = project({ ...Object.fromEntries(files), "typing.js": typing });
  const [first, again] = [...page.matchAll(/^```text\n(.*?)^```/gms)].map(([, text]) => expect.stringContaining(text));
  expect(await node(["typing.js"], { cwd })).toEqual({ code: 0, output: first });
  expect(await node(["typing.js"], { cwd })).toEqual({ code: 0, output: again });
  expect(await node(["bot.test.js"], { cwd })).toEqual({ code: 0, output: expect.stringMatching(/pass 2\n. fail 0/) });
});

test("a git.exe in the checkout is not run in git's place", async () => {
  const cwd = folder({ a: "" });
  git(cwd, "init", "-q");
  copyFileSync(IS_NATIVE ? process.execPath : join(WINE, "node-win/bin/node.exe"), join(cwd, "git.exe"));
  // That is a copy of Node, which would complain of git's options. Wine has no other git.
  const { code, output } = await node([onWindows(CLI), "review", "--codex", "missing"], { cwd });
  expect({ code, output }).toEqual({
    code: 2,
    output: expect.stringMatching(IS_NATIVE ? /from codexPath/ : /git is not installed/),
  });
});
