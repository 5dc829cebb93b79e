// What the tests of several packages share. Everything made here is closed when the test ends.
import { execFileSync, spawn } from "node:child_process";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { connect } from "@codex-harness/runtime";
import { callTool, fakeServer, scriptedHome } from "@codex-harness/testing";
import { resolveCodex } from "@codex-harness/transport";
import { expect, onTestFinished } from "vitest";

export const ROOT = fileURLToPath(new URL("..", import.meta.url));
export const CLI = join(ROOT, "packages/cli/bin/codex-harness.js");
export const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";

export function closing(resource) {
  onTestFinished(() => resource.close());
  return resource;
}

export function folder(files = {}) {
  const path = realpathSync(mkdtempSync(join(tmpdir(), "codex-harness-test-")));
  onTestFinished(() => rmSync(path, { recursive: true, force: true }));
  return writeFiles(path, files);
}

export function writeFiles(path, files) {
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(path, name)), { recursive: true });
    writeFileSync(join(path, name), content, { mode: String(content).startsWith("#!") ? 0o755 : 0o644 });
  }
  return path;
}

/** Whether this run is on Codex's default model, which calls tools from scripts. */
export const CODE_MODE = process.env.TEST_CODE_MODE === "1";

/** The two kinds of model, for `test.each`. */
export const MODELS = [
  ["a model that calls tools directly", { codeMode: false }],
  ["the default model", { codeMode: true }],
];

export const MODEL = CODE_MODE ? expect.stringMatching(/^gpt-(5\.6|[6-9])/) : "gpt-5.5";

/** A step that starts a sub-agent, whose requests then have `task` as their prompt. */
export const spawnAgent = (task, codeMode = CODE_MODE) =>
  codeMode
    ? callTool("collaboration.spawn_agent", { task_name: "child", message: task, fork_turns: "none" })
    : callTool("multi_agent_v1.spawn_agent", { message: task });

/** The version of the binary under test. */
export const codexVersion = async () =>
  /\d+\.\d+\.\d+/.exec(execFileSync(await resolveCodex(), ["--version"], { encoding: "utf8", stdio: "pipe" }))[0];

export const home = async (script, options) => closing(await scriptedHome(script, { codeMode: CODE_MODE, ...options }));
export const fake = async (options) => closing(await fakeServer(options));
export const configOf = ({ codexHome }) => readFileSync(join(codexHome, "config.toml"), "utf8");

/** A thread on the real binary. */
export async function realThread(script, { thread: threadOptions, connect: connectOptions, ...homeOptions } = {}) {
  const { codexHome, cwd, model } = await home(script, homeOptions);
  const codex = closing(await connect({ codexHome, ...connectOptions }));
  return { codexHome, cwd, model, codex, thread: await codex.startThread({ cwd, ...threadOptions }) };
}

/** A thread on the fake server. */
export async function fakeThread(behaviour, { thread: threadOptions, ...connectOptions } = {}) {
  const server = await fake(behaviour);
  const codex = closing(await connect({ codexPath: server.codexPath, codexHome: folder(), ...connectOptions }));
  return { server, codex, thread: await codex.startThread(threadOptions) };
}

export function gate() {
  const made = {};
  made.promise = new Promise((resolve) => {
    made.open = resolve;
  });
  return made;
}

export function logger() {
  const lines = [];
  const levels = ["debug", "info", "warn", "error"].map((level) => [level, (line) => lines.push(`${level}: ${line}`)]);
  return { lines, ...Object.fromEntries(levels) };
}

export async function collect(iterable) {
  const all = [];
  for await (const one of iterable) all.push(one);
  return all;
}

/** Reads a turn's events up to the first of this type, or the first that matches. */
export async function until(turn, which) {
  for await (const event of turn) if (typeof which === "string" ? event.type === which : which(event)) return event;
  throw new Error(`The turn ended first: ${JSON.stringify(await turn.outcome)}`);
}

const liveProcesses = () =>
  execFileSync("ps", ["-A", "-ww", "-o", "pid=,stat=,args="], { encoding: "utf8" })
    .split("\n")
    .map((line) => /(\d+) (\S+) +(.*)/.exec(line))
    .filter((match) => match && !match[2].startsWith("Z"));

export const isAlive = (pid) => liveProcesses().some((match) => Number(match[1]) === pid);
/** Wait for the command itself, and not for its sandbox: one that is killed as it starts can leave the command running. */
export const runningWith = (word) => liveProcesses().flatMap((match) => (match[3].includes(word) ? match[3] : []));

/** A `sleep` that no other process on the machine looks like. */
export const uniqueSleep = () => `sleep 300.${String(Math.random()).slice(2, 11)}`;

/** The config of a small MCP server with the tools `write` and `forge`. */
export const mcpServer = (...args) => ({
  command: process.execPath,
  args: [join(ROOT, "test/mcp-server.js"), ...args],
});

/** Starts a program. `done` gives its exit code and output. */
export function start(command, args, { input = "", env, cwd = ROOT } = {}) {
  const child = spawn(command, args, { cwd, env: { ...process.env, ...env } });
  onTestFinished(() => void child.kill("SIGKILL"));
  child.stdin.on("error", () => {});
  if (input !== null) child.stdin.end(input);
  const exit = new Promise((resolve) => child.on("exit", resolve));
  const done = Promise.all([exit, text(child.stdout), text(child.stderr)]);
  return { child, done: done.then(([code, stdout, stderr]) => ({ code, stdout, stderr })) };
}

export const cli = (args, options) => start(process.execPath, [CLI, ...args], options).done;
export const node = (source, options) =>
  start(process.execPath, ["--expose-gc", "--input-type=module", "-e", source], options);

/** The text of each rollout that is not archived, by file name. */
export function rolloutsOf(codexHome) {
  const sessions = join(codexHome, "sessions");
  const names = readdirSync(sessions, { recursive: true }).filter((name) => name.endsWith(".jsonl"));
  return Object.fromEntries(names.map((name) => [name, readFileSync(join(sessions, name), "utf8")]));
}
