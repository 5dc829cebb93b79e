// The packages as users get them: packed, and installed outside the checkout.
import { cpSync, existsSync, mkdtempSync, realpathSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { shell } from "@codex-harness/testing";
import { resolveCodex } from "@codex-harness/transport";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { listening } from "./listening.js";
import { npm, PUBLISHED, pack, packThirdParty } from "./packed.js";
import { folder, home, ROOT, start, writeFiles } from "./support.js";

const scratch = realpathSync(mkdtempSync(join(tmpdir(), "codex-harness-packed-")));
const project = join(scratch, "a project");
const bin = (name) => join(ROOT, "node_modules/.bin", name);
const DENO_ENV = { DENO_DIR: join(scratch, "deno"), DENO_NO_UPDATE_CHECK: "1", NO_COLOR: "1" };
const RUNTIMES = { Node: [process.execPath], Deno: [bin("deno"), "run", "-A"] };
const DONE = { code: 0, stdout: "done\n", stderr: "" };
let packed;
let overrides;
let codexPath;

/** Offline and with an empty cache, so that only what was packed can be installed. */
function install(into, packages) {
  writeFiles(into, { "package.json": JSON.stringify({ type: "module", overrides }) });
  const tarballs = packages.map(({ name }) => packed[name].tarball);
  npm(into, "install", "--offline", "--cache", join(scratch, "cache"), "--ignore-scripts", ...tarballs);
}

const inProject = ([command, ...args], env) =>
  start(command, args, { cwd: project, env: { ...DENO_ENV, CODEX_PATH: codexPath, ...env } }).done;

beforeAll(async () => {
  codexPath = await resolveCodex();
  packed = pack(
    PUBLISHED.map(({ path }) => path),
    scratch,
  );
  overrides = packThirdParty(scratch);
  install(project, PUBLISHED);
  cpSync(join(ROOT, "test/consumer"), project, { recursive: true });
  cpSync(join(ROOT, "examples"), join(project, "examples"), {
    recursive: true,
    filter: (path) => !/json$|turbo/.test(path),
  });
  for (const name of ["@types", "zod", "grammy"])
    symlinkSync(join(ROOT, "node_modules", name), join(project, "node_modules", name));
});
afterAll(() => rmSync(scratch, { recursive: true, force: true }));

test.each(PUBLISHED)("$name is complete, and passes publint and attw", async ({ name, engines, exports }) => {
  const { tarball, files } = packed[name];
  expect(files).toEqual(expect.arrayContaining(["README.md", "LICENSE", expect.stringMatching(/\.js\.map$/)]));
  expect(files.filter((file) => /\.test|fixture/.test(file))).toEqual([]);
  expect(engines.node).toBe(">=20");
  expect(await start(bin("publint"), ["--strict", tarball]).done).toMatchObject({ code: 0 });
  // The command has nothing to import.
  if (exports) expect(await start(bin("attw"), ["--profile", "esm-only", tarball]).done).toMatchObject({ code: 0 });
});

test("no package drags in Codex, and without one the error says how to get it", async () => {
  expect(existsSync(join(project, "node_modules/@openai/codex"))).toBe(false);
  const command = [process.execPath, "node_modules/.bin/codex-harness", "demo"];
  const { code, stderr } = await inProject(command, { CODEX_PATH: "", PATH: folder() });
  expect([code, stderr]).toEqual([2, expect.stringContaining("npm install @openai/codex")]);
});

describe.each(Object.entries(RUNTIMES))("on %s", (_, runtime) => {
  test.each(["turn.js", "bridge.js"])("the program %s works", async (program) => {
    expect(await inProject([...runtime, program])).toEqual(DONE);
  });

  test("sockets work", async () => {
    const [made, token] = [await home(() => "Hello"), "a-token-of-ours"];
    const servers = [{ ...(await listening(made, { token })), token }, await listening(made, { unix: true })];
    expect(await inProject([...runtime, "sockets.js"], { SERVERS: JSON.stringify(servers) })).toEqual(DONE);
  });

  test("protocol works alone", async () => {
    const alone = folder({
      "main.js":
        'import * as p from "@codex-harness/protocol"; console.log((await p.loadValidator("clientRequest", "thread/read", "params"))({})[0].message);',
    });
    install(
      alone,
      PUBLISHED.filter(({ name }) => name === "@codex-harness/protocol"),
    );
    const { stdout } = await start(runtime[0], [...runtime.slice(1), "main.js"], { cwd: alone, env: DENO_ENV }).done;
    expect(stdout).toBe("/threadId is required\n");
  });
});

test("the installed command compares against the pin that it ships", async () => {
  const command = ["node_modules/.bin/codex-harness", "drift", "--codex", bin("codex")];
  expect(await inProject(command)).toMatchObject({ code: 0 });
});

test("deno check passes on the examples", async () => {
  expect(await inProject([bin("deno"), "check", "examples/*.ts"])).toMatchObject({ code: 0 });
});

test("Deno runs a turn with just the documented permissions", async () => {
  const { codexHome } = await home([shell("true"), "Hello"]);
  const permissions = ["--allow-read", "--allow-env", "--allow-run", "--allow-sys=uid,gid", "--no-prompt"];
  const result = await inProject([bin("deno"), "run", ...permissions, "examples/stream.ts"], { CODEX_HOME: codexHome });
  expect(result).toEqual({ code: 0, stdout: "Hello\ncompleted, 220 tokens\n", stderr: "" });
});
