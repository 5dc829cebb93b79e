// On macOS /tmp, /var and every temporary folder lie behind links. Here each folder that a host names does.
import { readdirSync, symlinkSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { copyStore, createBridge, fileStore } from "@codex-harness/bridge";
import { connect, run, startReviewer } from "@codex-harness/runtime";
import { patch, shell } from "@codex-harness/testing";
import { expect, test } from "vitest";
import { git } from "../planted.js";
import { cli, closing, configOf, folder, home, node, writeFiles } from "../support.js";

/** The same path, through a link to the folder above it. */
function linked(path) {
  const link = join(folder(), "link");
  symlinkSync(dirname(path), link);
  return join(link, basename(path));
}

/** The model patches a file and writes another. Then it answers with all that it can read. */
async function machine({ more = "", answer = (text) => text } = {}) {
  let asked = 0;
  const made = await home(({ toolOutput }) => {
    const look = `echo > by-command; git log --format=%s; cat own .env ${made.codexHome}/secret ${more} 2>/dev/null; true`;
    return [patch({ "by-patch": "x" }), shell(look), answer(toolOutput)][asked++ % 3];
  });
  const real = writeFiles(made.cwd, { own: "OWN\n", ".env": "PLANTED\n" });
  writeFiles(made.codexHome, { secret: "PLANTED\n" });
  git(real, "init", "-q");
  git(real, "add", "own");
  git(real, "commit", "-qm", "FIRST");
  const config = configOf(made);
  return {
    cwd: linked(real),
    codexHome: linked(made.codexHome),
    env: { HOME: linked(folder()), TMPDIR: linked(folder()) },
    after: (text) => ({
      read: text.match(/FIRST|OWN|PLANTED/g),
      written: readdirSync(real).filter((name) => name.startsWith("by-")),
      isConfigUnchanged: configOf(made) === config,
    }),
  };
}

const READ = { read: ["FIRST", "OWN"], written: [], isConfigUnchanged: true };
const WROTE = { ...READ, written: ["by-command", "by-patch"] };
const sandbox = "workspace-write";

test("run", async () => {
  const { after, ...places } = await machine();
  expect(after((await run("Go", { ...places, sandbox })).text)).toEqual(WROTE);
});

test("a guarded thread, and the same thread resumed", async () => {
  const { after, cwd, ...places } = await machine();
  const [codex, guarded] = [closing(await connect(places)), []];
  const hooks = { beforeToolCall: ({ kind }) => void guarded.push(kind) };
  const thread = await codex.startThread({ cwd, hooks });
  expect(after((await thread.send("Go").outcome).text)).toEqual(READ);
  await thread.close();
  const resumed = await codex.resumeThread(thread.id, { cwd, hooks, sandbox });
  expect(after((await resumed.send("Go").outcome).text)).toEqual(WROTE);
  expect(guarded).toEqual(["patch", "shell", "patch", "shell"]);
});

test("a reviewer", async () => {
  const { after, ...places } = await machine();
  const reviewer = closing(await startReviewer(places));
  expect(after((await reviewer.review("Go")).text)).toEqual(READ);
});

test("review", async () => {
  const { after, cwd, codexHome, env } = await machine({
    answer: (summary) => JSON.stringify({ summary, findings: [] }),
  });
  writeFiles(cwd, { ".gitignore": ".env\n" });
  const { stdout, stderr } = await cli(["review", "--cwd", cwd, "--codex-home", codexHome], { env });
  expect(after(stdout), stderr).toEqual(READ);
});

test("a bridge, whose store is hidden, has one owner under both names, and can be copied", async () => {
  const { after, cwd, ...codex } = await machine({ more: "store/secret" });
  const store = join(cwd, "store");
  const options = { codex, cwd, sandbox, logger: { warn() {} } };
  const bridge = closing(await createBridge({ ...options, store: fileStore(store) }));
  writeFiles(store, { secret: "PLANTED\n" });
  expect(after((await bridge.conversation("room").send("Go")).text)).toEqual(WROTE);
  await expect(createBridge({ ...options, store: fileStore(linked(store)) })).rejects.toMatchObject({
    code: "store_locked",
  });
  await bridge.close();
  const copy = await copyStore(fileStore(store), fileStore(linked(folder())), { codexHome: codex.codexHome });
  expect(copy).toEqual({ copied: 1, skipped: 0 });
});

test("a conversation in a folder of its own", async () => {
  const { codexHome } = await home([patch({ a: "by patch" }), shell("cat a"), ({ toolOutput }) => toolOutput]);
  const bridge = closing(
    await createBridge({ codex: { codexHome: linked(codexHome), env: { HOME: folder() } }, sandbox }),
  );
  expect((await bridge.conversation("room").send("Go")).text).toContain("by patch");
});

test("chat", async () => {
  const { after, cwd, codexHome, env } = await machine();
  const args = ["chat", "--cwd", cwd, "--codex-home", codexHome, "--state", linked(folder()), "--sandbox", sandbox];
  const { stdout, stderr } = await cli(args, { env, input: "Go\n" });
  expect(after(stdout.slice(stdout.lastIndexOf("FIRST"))), stdout + stderr).toEqual(WROTE);
});

test("sdk, which reads what the official one would", async () => {
  const { after, cwd, codexHome, env } = await machine();
  // Codex runs no command behind a link that a command could replace, as one in /tmp.
  const config = { sandbox_workspace_write: { exclude_slash_tmp: true } };
  const source = `import { Codex } from "@codex-harness/sdk";
    const thread = new Codex(${JSON.stringify({ config })}).startThread(${JSON.stringify({ workingDirectory: cwd, sandboxMode: sandbox })});
    console.log((await thread.run("Go")).finalResponse);`;
  const { stdout, stderr } = await node(source, { env: { ...env, CODEX_HOME: codexHome } }).done;
  expect(after(stdout), stdout + stderr).toEqual({ ...WROTE, read: ["FIRST", "OWN", "PLANTED", "PLANTED"] });
});
