import { spawn } from "node:child_process";
import { join } from "node:path";
import { shell } from "@codex-harness/testing";
import { resolveCodex, startServer } from "@codex-harness/transport";
import { describe, expect, onTestFinished, test } from "vitest";
import {
  closing,
  fake,
  folder,
  home,
  isAlive,
  logger,
  mcpServer,
  node,
  realThread,
  runningWith,
  uniqueSleep,
} from "../../../../test/support.js";
import { listWithPs } from "./table.js";

async function serve(options) {
  const server = await startServer(options);
  closing(server.connection);
  return server;
}

describe("the resolver", () => {
  const script = "#!/bin/sh\n";

  test("prefers codexPath, then CODEX_PATH, then the installed native binary", async () => {
    const bin = folder({ a: script, b: script, codex: script });
    const env = { CODEX_PATH: join(bin, "b"), PATH: bin };
    expect(await resolveCodex({ codexPath: "a", env })).toBe(join(bin, "a"));
    expect(await resolveCodex({ env })).toBe(join(bin, "b"));
    expect(await resolveCodex({ env: { ...env, CODEX_PATH: undefined } })).toMatch(/vendor\/.+\/bin\/codex$/);
  });

  test("finds the native binary behind a Windows shim", async () => {
    const platform = `with space/node_modules/@openai/codex/node_modules/@openai/codex-${process.platform}-${process.arch}`;
    const root = folder({
      "with space/codex.cmd": script,
      "with space/node_modules/@openai/codex/package.json": "{}",
      [`${platform}/package.json`]: "{}",
      [`${platform}/vendor/target/bin/codex`]: script,
    });
    const found = await resolveCodex({ codexPath: "codex", env: { PATH: join(root, "with space") } });
    expect(found).toBe(join(root, platform, "vendor/target/bin/codex"));
  });
});

describe("a start that fails", () => {
  test("names a missing binary, one that cannot run, and a missing home", async () => {
    const broken = join(folder({ codex: "#!/no/such/shell\n" }), "codex");
    for (const codexPath of ["/no/such/codex", folder(), broken]) {
      const expected = { code: "binary_not_found", message: expect.stringContaining(codexPath) };
      await expect(startServer({ codexPath })).rejects.toMatchObject(expected);
    }
    await expect(startServer({ codexHome: "/no/such/home" })).rejects.toMatchObject({ code: "folder_not_found" });
  });

  test.each(["0.145.0", "0.99.0", "0.146.0-alpha.1"])("on Codex %s leaves no process", async (version) => {
    const { codexPath, peers } = await fake({ version });
    await expect(startServer({ codexPath })).rejects.toMatchObject({ code: "version_unsupported" });
    expect(isAlive(peers[0].pid)).toBe(false);
  });

  test("on an abort during the handshake leaves no process", async () => {
    const stop = new AbortController();
    const { codexPath, peers } = await fake({ handlers: { initialize: () => stop.abort() } });
    await expect(startServer({ codexPath, signal: stop.signal })).rejects.toMatchObject({ code: "aborted" });
    expect(isAlive(peers[0].pid)).toBe(false);
  });

  test("shows the end of standard error, without the secrets in it", async () => {
    const codexPath = join(folder({ codex: '#!/bin/sh\necho "bad: $DB_PASSWORD" >&2; exit 3\n' }), "codex");
    const log = logger();
    const error = await startServer({ codexPath, env: { DB_PASSWORD: "opensesame" }, logger: log }).catch((e) => e);
    expect(error).toMatchObject({ code: "process_exited", details: { exitCode: 3, stderr: "bad: [redacted]" } });
    expect(error.message + log.lines).not.toContain("opensesame");
  });
});

describe("the real binary", () => {
  test.each([
    [{ web_search: "yes" }, "web_search"],
    [{ mcp_servers: { tickets: { command: "node", args: "a.js" } } }, "mcp_servers.tickets.args"],
    [{ model_provider: "nope" }, "nope"],
  ])("refuses the config %j for good, and names the mistake", async (config, name) => {
    const error = await serve({ codexHome: (await home()).codexHome, config }).catch((thrown) => thrown);
    expect(error).toMatchObject({ code: "invalid_config", retryable: false, message: expect.stringContaining(name) });
    expect(error.message).not.toContain("backtrace");
  });

  test("answers a burst of 5,000 requests", async () => {
    const { connection } = await serve({ codexHome: (await home()).codexHome });
    const replies = await Promise.all(Array.from({ length: 5000 }, () => connection.request("thread/loaded/list", {})));
    expect(replies.filter(({ data }) => data.length === 0)).toHaveLength(5000);
  });

  test("starts eight times at once on a new home, from one host", async () => {
    const { codexHome } = await home();
    const servers = await Promise.all(Array.from({ length: 8 }, () => serve({ codexHome })));
    expect(new Set(servers.map(({ pid }) => pid)).size).toBe(8);
  });

  test("starts eight times at once on a new home, from several hosts", async () => {
    const env = { CODEX_HOME: (await home()).codexHome };
    const source = `import { startServer } from "@codex-harness/transport"; await (await startServer()).connection.close();`;
    const hosts = await Promise.all(Array.from({ length: 8 }, () => node(source, { env }).done));
    expect(hosts).toEqual(Array(8).fill({ code: 0, stdout: "", stderr: "" }));
  });

  test("takes any text in an override as text", async () => {
    const [name, text] = ['a.b "c" é', 'x"\n[evil]\\ = 1 ] ] \u007f 😀'];
    const config = { developer_instructions: text, model_providers: { [name]: { name: text } } };
    const { connection } = await serve({ codexHome: (await home()).codexHome, config });
    expect((await connection.request("config/read", {})).config).toMatchObject({
      developer_instructions: text,
      model_providers: { [name]: { name: text } },
    });
    await expect(startServer({ config: { "a=b": 1 } })).rejects.toMatchObject({ code: "invalid_option" });
  });
});

describe("orphans", () => {
  const sandbox = "danger-full-access";

  function scenario() {
    const [command, daemon, tag] = [uniqueSleep(), uniqueSleep(), `--tag=${Math.random()}`];
    const config = { mcp_servers: { stubborn: mcpServer("--stubborn", tag) } };
    const left = () => [command, daemon, tag].flatMap(runningWith);
    const running = () => expect.poll(() => runningWith(command).includes(command) && runningWith(tag).length).toBe(1);
    return { command, daemon, config, left, running };
  }

  test.each([
    ["a close", (codex) => codex.close()],
    ["the server's death", (codex) => process.kill(codex.pid, "SIGKILL")],
  ])("are ended after %s, and nothing else is", async (_, end) => {
    const { command, daemon, config, left, running } = scenario();
    const script = [shell(`(setsid ${daemon} >/dev/null 2>&1 &); ${command}; true`)];
    const { codex, thread } = await realThread(script, { config, thread: { sandbox } });
    const turn = thread.send("Go");
    const bystander = spawn("sleep", ["300"]);
    onTestFinished(() => void bystander.kill());
    await running();
    await end(codex);
    expect((await turn.outcome).status).toBe("lost");
    expect(left()).toEqual([]);
    expect(isAlive(bystander.pid)).toBe(true);
  });

  test("include a shell profile that still runs for a snapshot", async () => {
    const sleep = uniqueSleep();
    const env = { HOME: folder({ ".bashrc": sleep, ".zshrc": sleep }), BASH_ENV: undefined, ZDOTDIR: undefined };
    const { codex } = await realThread([], {
      config: { features: { shell_snapshot: true } },
      connect: { env },
      thread: { isolate: false },
    });
    await expect.poll(() => runningWith(sleep)).toContain(sleep);
    await codex.close();
    expect(runningWith(sleep)).toEqual([]);
  });

  test("end when the host is killed", async () => {
    const { command, config, left, running } = scenario();
    const { codexHome, cwd } = await home([shell(command)], { config });
    const options = JSON.stringify({ codexHome, cwd, sandbox });
    const { child } = node(`import { run } from "@codex-harness/runtime"; await run("Go", ${options});`);
    await running();
    child.kill("SIGKILL");
    await expect.poll(left).toEqual([]);
  });

  test("can be listed without /proc", async () => {
    const own = (await listWithPs()).find(({ pid }) => pid === process.pid);
    expect(own).toMatchObject({ parent: process.ppid, startedAt: expect.stringMatching(/\d\d:\d\d/) });
  });
});
