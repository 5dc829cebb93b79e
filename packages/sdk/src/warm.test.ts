import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { shell, stall } from "@codex-harness/testing";
import { expect, onTestFinished, test, vi } from "vitest";
import {
  cli,
  codexVersion,
  configOf,
  folder,
  isAlive,
  mcpServer,
  node,
  rolloutsOf,
  runningWith,
  uniqueSleep,
  writeFiles,
} from "../../../test/support.js";
import { errorOf, serverPids, setUp } from "./both.fixture.js";

const echo = ({ prompt }) => prompt;
const heardIn = ({ messages }) => messages.filter(({ role }) => role === "assistant").map(({ text }) => text);

/** A script that runs `body` with a `thread`, and prints the pid of its server. */
function script({ options, cwd }, body) {
  return node(`
    import { execFileSync } from "node:child_process";
    import { Codex } from "@codex-harness/sdk";
    const thread = new Codex(${JSON.stringify(options)}).startThread({ workingDirectory: ${JSON.stringify(cwd)} });
    await thread.run("First");
    console.log(execFileSync("pgrep", ["-P", String(process.pid), "-f", "app-server"], { encoding: "utf8" }));
    ${body}`).done;
}

test("turns, threads and Codex objects share one server", async () => {
  const { start } = await setUp(echo);
  const thread = start();
  await thread.run("One");
  const pids = serverPids();
  const results = await Promise.all([thread.run("Two"), thread.run("Three"), start().run("Four")]);
  expect(results.map(({ finalResponse }) => finalResponse)).toEqual(["Two", "Three", "Four"]);
  expect(pids).toHaveLength(1);
  expect(serverPids()).toEqual(pids);
});

test("two first turns at once are one thread", async () => {
  const { start, model, codexHome } = await setUp(echo);
  const thread = start();
  await Promise.all([thread.run("One"), thread.run("Two")]);
  expect(heardIn(model.requests[1])).toEqual(["One"]);
  expect(Object.keys(rolloutsOf(codexHome))).toEqual([expect.stringContaining(thread.id)]);
});

test("a turn that another process adds is in the next one, unless Codex refuses that process", async () => {
  const { start, model, codexHome, options } = await setUp(echo);
  const thread = start();
  await thread.run("One");
  const other = await cli(["run", "--codex-home", codexHome, "--resume", thread.id, "--json", "Two"], {
    env: options.env,
  });
  await thread.run("Three");
  expect({ refusal: JSON.parse(other.stdout).error?.code, heard: heardIn(model.requests.at(-1)) }).toEqual(
    (await codexVersion()) === "0.146.0" ? { heard: ["One", "Two"] } : { refusal: "thread_held", heard: ["One"] },
  );
});

test("an MCP server starts once for a thread's turns", async () => {
  const log = join(folder(), "starts");
  const { command, args } = mcpServer();
  const files = {
    command: "sh",
    args: ["-c", 'echo started >>"$0"; exec "$@"', log, command, ...args],
    required: true,
  };
  const thread = (await setUp(echo, { config: { mcp_servers: { files } } })).start();
  for (const prompt of ["One", "Two", "Three"]) await thread.run(prompt);
  expect(readFileSync(log, "utf8")).toBe("started\n");
});

test("a script ends by itself, after its server and MCP servers, even with a stream that it never finished", async () => {
  const marker = `--marker=${Math.random()}`;
  const world = await setUp(echo, { config: { mcp_servers: { files: mcpServer("--stubborn", marker) } } });
  const body = `await (await thread.runStreamed("Second")).events.next();
    // Well short of the idle time, which must not be what ends it.
    setTimeout(() => process.exit(9), 25_000).unref();`;
  const { code, stdout, stderr } = await script(world, body);
  expect({ code, stderr, turns: world.model.requests.length }).toEqual({ code: 0, stderr: "", turns: 2 });
  expect({ server: isAlive(Number.parseInt(stdout, 10)), mcp: runningWith(marker) }).toEqual({
    server: false,
    mcp: [],
  });
});

test("the server follows a script that exits", async () => {
  const { stdout } = await script(await setUp(echo), "process.exit(0)");
  expect(stdout).toMatch(/^\d+/);
  await expect.poll(() => isAlive(Number.parseInt(stdout, 10))).toBe(false);
});

test("an idle server is retired, a busy one is not, and the thread goes on", async () => {
  vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
  onTestFinished(() => void vi.useRealTimers());
  const slow = () => {
    vi.advanceTimersByTime(60_000);
    return "One";
  };
  const { start, model } = await setUp([slow, "Two"]);
  const thread = start();
  await thread.run("First");
  expect(serverPids()).toHaveLength(1);
  vi.advanceTimersByTime(30_000);
  vi.useRealTimers();
  await expect.poll(serverPids).toEqual([]);
  expect((await thread.run("Second")).usage.input_tokens).toBe(200);
  expect(heardIn(model.requests[1])).toEqual(["One"]);
});

test("a server that dies fails the turn that runs, and is replaced at the next", async () => {
  const { start, model } = await setUp(["One", stall(), "Three", "Four"]);
  const thread = start();
  await thread.run("First");
  const failure = errorOf(thread.run("Second"));
  await model.request(1);
  process.kill(serverPids()[0], "SIGKILL");
  expect((await failure).code).toBe("process_exited");
  await thread.run("Third");
  const [idle] = serverPids();
  process.kill(idle, "SIGKILL");
  await expect.poll(() => existsSync(`/proc/${idle}`)).toBe(false);
  await thread.run("Fourth");
  expect(heardIn(model.requests[3])).toEqual(["One", "Three"]);
});

test("leaving the loop stops the turn and its command", async () => {
  const sleep = uniqueSleep();
  const { start } = await setUp(({ prompt }) => (prompt === "Work" ? shell(sleep) : prompt));
  const thread = start();
  for await (const event of (await thread.runStreamed("Work")).events) {
    if (event.type !== "item.started") continue;
    await expect.poll(() => runningWith(sleep)).toContain(sleep);
    break;
  }
  await expect.poll(() => runningWith(sleep)).toEqual([]);
  expect((await thread.run("Next")).items).toEqual([{ id: "item_0", type: "agent_message", text: "Next" }]);
});

test("a thread goes on after a loop that was left at its first event", async () => {
  const { start } = await setUp(({ prompt }) => (prompt === "Work" ? stall() : prompt));
  const thread = start();
  for await (const _ of (await thread.runStreamed("Work")).events) break;
  expect((await thread.run("Next")).finalResponse).toBe("Next");
});

test("a thread that moves to another server and back keeps its whole history", async () => {
  const { start, resume, model } = await setUp(echo);
  const thread = start();
  await thread.run("One");
  await resume(thread.id, {}, { config: { model_verbosity: "high" } }).run("Two");
  await thread.run("Three");
  expect(heardIn(model.requests[2])).toEqual(["One", "Two"]);
});

test("idle servers are limited", async () => {
  const { start, options } = await setUp(echo);
  for (let id = 0; id < 5; id++) await start({}, { env: { ...options.env, REQUEST: String(id) } }).run("Hello");
  await expect.poll(serverPids, { timeout: 20_000 }).toHaveLength(4);
});

test("idle threads are limited, and one that was closed goes on", async () => {
  const { start, model, cwd } = await setUp(echo);
  const first = start();
  await first.run("First");
  await Promise.all(Array.from({ length: 16 }, () => start().run("Other")));
  await start().run("Last");
  // Only a thread that is opened anew reads this.
  writeFiles(cwd, { "AGENTS.md": "Written meanwhile" });
  await first.run("Again");
  expect(heardIn(model.requests.at(-1))).toEqual(["First"]);
  expect(JSON.stringify(model.requests.at(-1).messages)).toContain("Written meanwhile");
});

test("a writable turn writes no trust into the config", async () => {
  const world = await setUp([shell("touch made && ls"), ({ toolOutput }) => toolOutput]);
  const before = configOf(world);
  expect((await world.start({ sandboxMode: "workspace-write" }).run("Write")).finalResponse).toMatch(/^made$/m);
  expect(configOf(world)).toBe(before);
});

test("the model has no tools for goals", async () => {
  const { start, model } = await setUp(echo, { config: { features: { goals: true } } });
  await start().run("Hello");
  expect(model.requests[0].body.tools.map(({ name }) => name)).not.toContain("create_goal");
});

test("a mistake names its option, and leaves the thread without an id", async () => {
  const { start, model } = await setUp(echo);
  const profile = { default_permissions: "mine", permissions: { mine: { filesystem: { ":root": "read" } } } };
  const mistakes = [
    [start({ additionalDirectories: "here" }), "Hi", {}, /additionalDirectories is a string/],
    [start({}, { config: { a: { b: Number.NaN } } }), "Hi", {}, /config\.a\.b must be/],
    [
      start({}, { configOverrides: ["a=1", "secret"] }),
      "Hi",
      {},
      /^configOverrides\[1\] must have the form key=value\.$/,
    ],
    [start({}, { config: profile }), "Hi", {}, /default_permissions names the profile "mine"/],
    [start(), "Hi", { cyberAccessProgram: "green" }, /cyberAccessProgram is "green"/],
    [start(), [{ type: "local_image", path: "missing.png" }], {}, /missing\.png does not exist/],
    [start(), 7, {}, /input must be text/],
  ];
  for (const [thread, input, options, message] of mistakes) {
    await expect(thread.run(input, options)).rejects.toThrow(message);
    expect(thread.id).toBeNull();
  }
  expect(model.requests).toEqual([]);
});

test("a new login takes effect with the next turn", async () => {
  const { start, codexHome } = await setUp(({ headers }) => headers.authorization, { builtInProvider: true });
  const thread = start();
  for (const key of ["sk-made-up-old", "sk-made-up-newer"]) {
    writeFiles(codexHome, { "auth.json": JSON.stringify({ OPENAI_API_KEY: key }) });
    expect((await thread.run("Hi")).finalResponse).toBe(`Bearer ${key}`);
  }
});
