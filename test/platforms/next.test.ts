// The route handler and the settings of docs/installing.md, in an app outside the checkout.
import { once } from "node:events";
import { cpSync, existsSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { CLEAN_ENV, exec } from "../packed.js";
import { folder, home, ROOT, start, writeFiles } from "../support.js";
import { installed } from "./tools.js";

const scratch = realpathSync(mkdtempSync(join(tmpdir(), "codex-harness-next-")));
const app = join(scratch, "app");
const NEXT = join(app, "node_modules/next/dist/bin/next");
const ENV = { ...CLEAN_ENV, NEXT_TELEMETRY_DISABLED: "1", NODE_ENV: undefined, CODEX_PATH: undefined };
const snippet = (name) =>
  new RegExp(`^// ${name}\\n(.*?)^\`\`\``, "ms")
    .exec(readFileSync(join(ROOT, "docs/installing.md"), "utf8"))[1]
    .replaceAll('"codex-harness/', '"@codex-harness/');
const ROUTE = snippet("app/api/ask/route.js");

/** Copies a package of the checkout's and all that it needs, since Next.js does not trace through links. */
function copyPackage(name) {
  const [from, to] = [ROOT, app].map((root) => join(root, "node_modules", name));
  if (existsSync(to) || !existsSync(from)) return;
  cpSync(realpathSync(from), to, { recursive: true, verbatimSymlinks: true });
  const { dependencies, optionalDependencies } = JSON.parse(readFileSync(join(to, "package.json"), "utf8"));
  Object.keys({ ...dependencies, ...optionalDependencies }).forEach(copyPackage);
}

beforeAll(() => {
  writeFiles(app, { "package.json": '{ "type": "module" }' });
  ["@codex-harness/bridge", "@openai/codex"].forEach(copyPackage);
  const next = installed("next-16.5.3", ["next@16.5.3", "react@19", "react-dom@19"]);
  cpSync(next, join(app, "node_modules"), { recursive: true, force: false, verbatimSymlinks: true });
  writeFiles(app, { "next.config.js": snippet("next.config.js"), "app/api/ask/route.js": ROUTE });
}, 900_000);
afterAll(() => rmSync(scratch, { recursive: true, force: true }));

/** Starts a server. `ask` gives the answer of one of its routes. */
async function serve(args, cwd) {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address();
  probe.close();
  const { codexHome } = await home(() => "Hello");
  const own = { PORT: String(port), HOSTNAME: "127.0.0.1", HOME: folder(), BOT_HOME: codexHome, BOT_STORE: folder() };
  const { child, done } = start(process.execPath, args, { cwd, env: { ...ENV, ...own, PATH: "/usr/bin:/bin" } });
  const stop = () => child.kill() && done;
  onTestFinished(stop);
  const url = `http://127.0.0.1:${port}/api`;
  await expect.poll(() => fetch(url).then(Boolean), { timeout: 300_000 }).toBe(true);
  const ask = async (route = "ask") => {
    const body = JSON.stringify({ id: String(Math.random()), text: "Hi" });
    return (await fetch(`${url}/${route}`, { method: "POST", body })).text();
  };
  return { ask, stop };
}

const build = (env) => start(process.execPath, [NEXT, "build"], { cwd: app, env: { ...ENV, ...env } }).done;

test("it builds and runs standalone, and without Codex the error names the setting", async () => {
  const { code, stdout, stderr } = await build();
  expect(code, stdout + stderr).toBe(0);
  const deployed = join(folder(), "standalone");
  exec(app, "mv", [".next/standalone", deployed]);
  const server = await serve(["server.js"], deployed);
  expect(await server.ask()).toBe('{"text":"Hello"}');
  await server.stop();

  rmSync(join(deployed, "node_modules/@openai"), { recursive: true });
  const without = await serve(["server.js"], deployed);
  await without.ask();
  expect((await without.stop()).stderr).toMatch(/Codex is not installed.*CODEX_PATH.*outputFileTracingIncludes/);
});

const CARELESS = `import { createBridge, fileStore } from "@codex-harness/bridge";
  const open = () => createBridge({ codex: { codexHome: process.env.BOT_HOME }, store: fileStore(process.env.BOT_STORE) });`;

test("it survives a reload, and a second bridge on its store is told what to do", async () => {
  const second = `${CARELESS} export const POST = () => open().catch(({ message }) => new Response(message));`;
  writeFiles(app, { "app/api/second/route.js": second });
  onTestFinished(() => rmSync(join(app, "app/api/second"), { recursive: true }));
  const { ask } = await serve([NEXT, "dev", "--hostname", "127.0.0.1"], app);
  expect(await ask()).toBe('{"text":"Hello"}');
  writeFileSync(join(app, "app/api/ask/route.js"), ROUTE.replace("Response.json({", "Response.json({ edited: true,"));
  await expect.poll(ask, { timeout: 300_000 }).toBe('{"edited":true,"text":"Hello"}');
  expect(await ask("second")).toMatch(/is in use.*globalThis/);
});

test("a build that opens a store twice is told what to do", async () => {
  const eager = `${CARELESS} await open(); await open(); export const POST = () => new Response();`;
  writeFiles(app, { "app/api/eager/route.js": eager });
  const { code, stderr } = await build({ BOT_HOME: (await home()).codexHome, BOT_STORE: folder() });
  expect({ code, stderr }).toEqual({ code: 1, stderr: expect.stringMatching(/is in use.*on the first request/) });
});
