// The packages as users get them: packed, and installed outside the checkout.
import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { freePort } from "@codex-harness/bench/cluster";
import { resolveCodex } from "@codex-harness/transport";
import { build } from "esbuild";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { listening } from "./listening.js";
import { npm, PUBLISHED, pack, packThirdParty } from "./packed.js";
import { cluster } from "./postgres.js";
import { checkReadmeExamples } from "./readme.js";
import { closing, folder, home, ROOT, start, writeFiles } from "./support.js";

const scratch = realpathSync(mkdtempSync(join(tmpdir(), "codex-harness-packed-")));
const project = join(scratch, "a project");
const bin = (name) => join(ROOT, "node_modules/.bin", name);
const DENO_ENV = { DENO_DIR: join(scratch, "deno"), DENO_NO_UPDATE_CHECK: "1", NO_COLOR: "1" };
const RUNTIMES = { Node: [process.execPath], Deno: [bin("deno"), "run"] };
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
  for (const name of ["@types/node", "zod", "grammy"])
    symlinkSync(join(ROOT, "node_modules", name), join(project, "node_modules", name));
}, 900_000);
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

test("runtime brings no generator along", () => {
  const names = JSON.parse(npm(project, "query", "#@codex-harness/runtime *")).map(({ name }) => name);
  expect(names).toContain("@codex-harness/protocol");
  expect(names.filter((name) => /generator|drift|ajv|json-schema-to-typescript|prettier/.test(name))).toEqual([]);
});

/** The permissions that the docs give for Deno, in the row that names this. */
function permissionsFor(use) {
  const sections = readFileSync(join(ROOT, "docs/installing.md"), "utf8").split("\n## ");
  const rows = sections.find((section) => section.startsWith("Deno\n")).split("\n");
  const flagsIn = (name) =>
    rows.find((row) => row.startsWith("| ") && row.split("|")[1].includes(name)).match(/--allow[^`\s]+/g);
  return [...flagsIn("`runtime`"), ...(use ? flagsIn(use) : [])];
}

/** One file. Beside it is only the native driver that the bridge needs on Node 20. */
async function bundled(program, format, { withDriver = /bridge|postgres/.test(program) } = {}) {
  const outfile = join(folder(), format === "esm" ? "main.mjs" : "main.cjs");
  if (withDriver) {
    mkdirSync(join(outfile, "../node_modules"));
    symlinkSync(join(project, "node_modules/libsql"), join(outfile, "../node_modules/libsql"));
  }
  // CommonJS has no await at the top level.
  const contents = `${readFileSync(join(project, program), "utf8").replace("\n\n", "\n(async () => {\n")}
    if ("require" in globalThis) throw new Error("A global require was set.");
  })();`;
  const stdin = { contents, resolveDir: project };
  const { warnings } = await build({ stdin, outfile, format, bundle: true, platform: "node", logLevel: "silent" });
  expect(warnings).toEqual([]);
  return [process.execPath, outfile];
}

const WAYS = {
  "on Node": (program) => [process.execPath, program],
  "on Deno, with the documented permissions": (program, use) => [
    bin("deno"),
    "run",
    "--no-prompt",
    ...permissionsFor(use),
    program,
  ],
  "bundled as an ES module": (program) => bundled(program, "esm"),
  "bundled as CommonJS": (program) => bundled(program, "cjs"),
};

describe.each(Object.entries(WAYS))("%s", (_, commandFor) => {
  test.each([
    ["script.js", undefined],
    ["sdk.js", undefined],
    ["turn.js", "`testing`"],
    ["bridge.js", "`bridge`"],
    ["drift.js", "`drift`"],
  ])("the program %s works", async (program, use) => {
    const { codexHome } = await home(() => "Hello");
    const env = { CODEX_HOME: codexHome, PATH: `${dirname(codexPath)}:${process.env.PATH}` };
    if (program === "drift.js") env.CODEX_PATH = bin("codex");
    expect(await inProject(await commandFor(program, use), env)).toEqual(DONE);
  });

  test("sockets work", async () => {
    const [made, token] = [await home(() => "Hello"), "a-token-of-ours"];
    const servers = [{ ...(await listening(made, { token })), token }, await listening(made, { unix: true })];
    const command = await commandFor("sockets.js", "`url`");
    expect(await inProject(command, { SERVERS: JSON.stringify(servers) })).toEqual(DONE);
  });

  test("PostgreSQL works", async () => {
    const [{ codexHome }, { url }] = [await home(() => "Hello"), closing(await cluster())];
    const env = { CODEX_HOME: codexHome, DATABASE_URL: url };
    expect(await inProject(await commandFor("postgres.js", "`postgres`"), env)).toEqual(DONE);
  });
});

test("a bundled bridge needs no driver where there is node:sqlite, and elsewhere says which", async () => {
  const ended = await inProject(await bundled("bridge.js", "esm", { withDriver: false }), { NODE_PATH: undefined });
  const refused = { code: 1, stderr: expect.stringMatching(/Node 22\.13.*libsql/) };
  expect(ended).toMatchObject(process.getBuiltinModule("node:sqlite") ? { code: 0 } : refused);
});

test("the bot of the Docker example answers a message once, and ends on SIGTERM", async () => {
  const [{ codexHome }, { url }, port] = [await home(["Hello"]), closing(await cluster()), await freePort()];
  const source = readFileSync(join(ROOT, "examples/docker/bot.js"), "utf8")
    .replaceAll('"codex-harness/', '"@codex-harness/')
    .replace(".listen(PORT,", '.listen(PORT, "127.0.0.1",');
  const env = { CODEX_PATH: codexPath, BOT_HOME: codexHome, DATABASE_URL: url, PORT: String(port), OPENAI_API_KEY: "" };
  const { child, done } = start(process.execPath, ["--input-type=module", "-e", source], { cwd: project, env });
  const post = (headers) => fetch(`http://127.0.0.1:${port}/general`, { method: "POST", body: "Hi", headers });
  await expect.poll(async () => (await post()).status).toBe(400);
  const ask = async () => (await post({ "Idempotency-Key": "1" })).text();
  expect({ first: await ask(), again: await ask() }).toEqual({ first: "Hello\n", again: "Hello\n" });
  child.kill("SIGTERM");
  expect(await done).toMatchObject({ code: 0 });
});

describe.each(Object.entries(RUNTIMES))("on %s", (name, runtime) => {
  test("the README's examples work", async () => {
    const permissions = name === "Deno" ? ["--allow-all"] : [];
    const env = { ...DENO_ENV, CODEX_PATH: codexPath };
    await checkReadmeExamples(project, { runtime: [...runtime, ...permissions], scope: "@", env });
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

test("the installed command generates", async () => {
  const command = ["node_modules/.bin/codex-harness", "generate", "--out", folder()];
  expect(await inProject(command)).toMatchObject({ code: 0, stdout: expect.stringContaining("Wrote the protocol") });
});

test("deno check passes on the examples", async () => {
  expect(await inProject([bin("deno"), "check", "examples/*.ts"])).toMatchObject({ code: 0 });
});
