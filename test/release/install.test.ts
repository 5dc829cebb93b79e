import { once } from "node:events";
import { createServer } from "node:net";
import { delimiter, join } from "node:path";
import { pathToFileURL } from "node:url";
import { resolveCodex } from "@codex-harness/transport";
import { expect, test } from "vitest";
import { exec, npm, PUBLISHED } from "../packed.js";
import { installed } from "../platforms/tools.js";
import { blocksOf, checkReadmeExamples } from "../readme.js";
import { folder, ROOT, start, writeFiles } from "../support.js";
import { readIn, scratchClone } from "./clone.js";

const emptyProject = () => folder({ "package.json": '{ "type": "module" }' });

test.each([10, 11, 12])("the README's install works with npm %i, and so do its examples", async (major) => {
  const project = emptyProject();
  // npm 12 needs a newer Node than the oldest that is supported.
  const node = `node-${process.platform}-${process.arch}`;
  const tools = installed(`npm-${major}`, [`npm@${major}`, `${node}@24`]);
  const PATH = [join(tools, ".bin"), join(tools, node, "bin"), process.env.PATH].join(delimiter);
  const env = { PATH, REPOSITORY_URL: pathToFileURL(ROOT).href, CODEX_PATH: undefined };
  const lines = blocksOf("README.md")[0].text.replace(/.* login .*/, "");
  const output = exec(project, "bash", ["-ec", `npm --version\n${lines}`], { ...env, CODEX_HOME: folder() });
  expect(output).toMatch(new RegExp(`^${major}\\..*The sandbox refused the write`, "s"));
  await checkReadmeExamples(project, { env });
  const deno = [join(ROOT, "node_modules/.bin/deno"), "run", "--allow-all"];
  await checkReadmeExamples(project, { runtime: deno, env: { ...env, DENO_NO_UPDATE_CHECK: "1" } });

  const packages = PUBLISHED.filter(({ exports, name }) => exports && !name.endsWith("/internal"));
  const subpaths = [...packages.map(({ name }) => name.slice(1)), "codex-harness/runtime/ai-sdk"];
  const source = `
    const modules = await Promise.all(${JSON.stringify(subpaths)}.map((name) => import(name)));
    const classes = new Set(modules.map(({ CodexError }) => CodexError).filter(Boolean));
    console.log(modules.every((module) => Object.keys(module).length > 0), classes.size);`;
  expect(exec(project, process.execPath, ["--input-type=module", "-e", source])).toBe("true 1\n");
});

async function startRegistry() {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const address = `127.0.0.1:${probe.address().port}`;
  probe.close();
  // It has no uplink, so nothing can pass through it to another registry.
  const config = { storage: "storage", max_body_size: "50mb", packages: { "**": { access: "$all", publish: "$all" } } };
  const tool = writeFiles(emptyProject(), { "config.yaml": JSON.stringify({ ...config, log: { level: "error" } }) });
  npm(tool, "install", "--ignore-scripts", "verdaccio@6.8.0");
  start(join(tool, "node_modules/.bin/verdaccio"), ["--config", "config.yaml", "--listen", address], { cwd: tool });
  await expect.poll(async () => (await fetch(`http://${address}/-/ping`)).ok).toBe(true);
  return address;
}

test("a release to a registry on loopback can be installed and run", async () => {
  const address = await startRegistry();
  const scoped = `@codex-harness:registry=http://${address}/\n//${address}/:_authToken=rehearsal\n`;
  const clone = scratchClone();
  writeFiles(clone, { ".changeset/rehearsal.md": '---\n"@codex-harness/runtime": patch\n---\n\nA rehearsal.\n' });
  npm(clone, "run", "release:version");
  const { version } = JSON.parse(readIn(clone, "packages/runtime/package.json"));
  expect(readIn(clone, "packages/runtime/CHANGELOG.md")).toMatch(new RegExp(`## ${version}.*A rehearsal`, "s"));
  npm(clone, "ci", "--ignore-scripts", "--dry-run");

  writeFiles(clone, { ".npmrc": `${scoped}registry=http://${address}/\n` });
  const loopback = { npm_config_registry: `http://${address}/`, NPM_CONFIG_REGISTRY: `http://${address}/` };
  exec(clone, "npm", ["run", "release:publish", "--", "--no-git-tag"], loopback);

  const project = writeFiles(emptyProject(), { ".npmrc": scoped });
  npm(project, "install", ...PUBLISHED.map(({ name }) => `${name}@${version}`));
  const demo = npm(project, "exec", "--no", "--", "codex-harness", "demo", "--codex", await resolveCodex());
  expect(demo).toContain("The sandbox refused the write");
});
