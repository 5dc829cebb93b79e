import { once } from "node:events";
import { createServer } from "node:net";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { resolveCodex } from "@codex-harness/transport";
import { expect, test } from "vitest";
import { exec, npm, PUBLISHED } from "../packed.js";
import { folder, ROOT, start, writeFiles } from "../support.js";
import { readIn, scratchClone } from "./clone.js";

const emptyProject = () => folder({ "package.json": '{ "type": "module" }' });

test("an install from git gives the command and the subpaths", () => {
  const project = emptyProject();
  npm(project, "install", `git+${pathToFileURL(ROOT)}`);
  expect(npm(project, "exec", "--no", "codex-harness", "demo")).toContain("The sandbox refused the write");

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
