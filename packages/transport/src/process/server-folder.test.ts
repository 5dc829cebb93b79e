import { join } from "node:path";
import { resolveCodex } from "@codex-harness/transport";
import { expect, test } from "vitest";
import { configOf, folder, home, mcpServer, node, writeFiles } from "../../../../test/support.js";

/** Runs `body` in a host that works in `hostFolder`, and gives what it returns. */
async function inHost(hostFolder, { codexHome, cwd }, body) {
  const { stdout, stderr } = await node(`
    import { rmSync } from "node:fs";
    import { connect } from "@codex-harness/runtime";
    import { probeVersion } from "@codex-harness/transport/internal";
    const [here, codexHome, cwd] = ${JSON.stringify([hostFolder, codexHome, cwd])};
    process.chdir(here);
    const remove = () => rmSync(here, { recursive: true });
    let codex;
    const open = async (options) => (codex = await connect({ codexHome, ...options }));
    const talk = async (options) => (await (await codex.startThread({ cwd, ...options })).send("Hi").outcome).text;
    try { console.log(JSON.stringify(await (async () => { ${body} })())); } finally { await codex?.close(); }
  `).done;
  expect(stderr).toBe("");
  return JSON.parse(stdout);
}

test.each([
  ["before", "remove(); await probeVersion({ env: { CODEX_HOME: codexHome } }); await open();"],
  ["after", "await open(); remove();"],
])("the host's folder may be removed %s the server starts", async (_, steps) => {
  expect(await inHost(folder(), await home(["Hello"]), `${steps} return talk();`)).toBe("Hello");
});

test("what needs the removed folder fails with the cause", async () => {
  const body = `remove();
    const codeOf = (work) => work.catch((error) => error.code);
    return {
      codexPath: await codeOf(open({ codexPath: "./codex" })),
      codexHome: await codeOf(open({ codexHome: "home" })),
      request: await codeOf((await open()).request("thread/start", {})),
    };`;
  expect(await inHost(folder(), await home(), body)).toEqual({
    codexPath: "binary_not_found",
    codexHome: "folder_not_found",
    request: "folder_not_found",
  });
});

test("requests default to the host's folder, and a relative one is refused", async () => {
  const here = folder({ "inner/file": "" });
  const body = `await open();
    return {
      absent: (await codex.request("thread/start", {})).cwd,
      command: (await codex.request("command/exec", { command: ["pwd"] })).stdout.trim(),
      relative: await codex.request("thread/start", { cwd: "inner" }).catch((error) => error.code),
      thread: (await codex.startThread({ cwd: "inner" })).cwd,
      listed: (await codex.request("hooks/list", {})).data[0].cwd,
    };`;
  expect(await inHost(here, await home(), body)).toEqual({
    absent: here,
    command: here,
    relative: "invalid_params",
    thread: join(here, "inner"),
    listed: here,
  });
});

test("a project that the home lies in is not the server's", async () => {
  const made = await home(["Hello"]);
  const project = folder({ ".git/HEAD": "", ".codex/config.toml": "", "home/config.toml": configOf(made) });
  const body = `const warnings = [];
    await open({ logger: { warn: (line) => warnings.push(line) } });
    return { text: await talk(), warnings: warnings.filter((line) => line.includes(${JSON.stringify(project)})) };`;
  expect(await inHost(folder(), { ...made, codexHome: join(project, "home") }, body)).toEqual({
    text: "Hello",
    warnings: [],
  });
});

const local = { command: "./mcp", cwd: ".", required: true };

test.each([
  ["codexPath", { connect: { codexPath: "bin/real" } }],
  ["PATH", { connect: { codexPath: "outer", env: { PATH: `bin:${process.env.PATH}` } } }],
  ["config", { connect: { config: { model_instructions_file: "notes.md" } } }],
  ["a thread's config", { thread: { config: { mcp_servers: { local } } } }],
  ["config.toml", { toml: '[mcp_servers.local]\ncommand = "./mcp"\ncwd = "."\nrequired = true\n' }],
])("a relative path in %s works", async (_, { connect = {}, thread = {}, toml = "" }) => {
  const { command, args } = mcpServer();
  const here = folder({
    "bin/real": `#!/bin/sh\nexec "${await resolveCodex()}" "$@"\n`,
    "bin/outer": '#!/bin/sh\nexec real "$@"\n',
    mcp: `#!/bin/sh\nexec "${command}" "${args[0]}"\n`,
    "notes.md": "Be brief.",
  });
  const made = await home(["Hello"]);
  writeFiles(made.cwd, { "notes.md": "Be brief." });
  writeFiles(made.codexHome, { "config.toml": `${configOf(made)}\n${toml}` });
  const body = `await open(${JSON.stringify(connect)}); return talk(${JSON.stringify(thread)});`;
  expect(await inHost(here, made, body)).toBe("Hello");
});
