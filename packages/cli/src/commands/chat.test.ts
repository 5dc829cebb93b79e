import { appendFileSync, existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { callTool, httpError, patch, say, shell, stall } from "@codex-harness/testing";
import { spawn } from "@lydell/node-pty";
import { expect, onTestFinished, test } from "vitest";
import { plantedHost } from "../../../../test/planted.js";
import { CLI, cli, folder, gate, home } from "../../../../test/support.js";

function inTerminal(args) {
  const terminal = spawn(process.execPath, [CLI, ...args], { cols: 200 });
  const exited = new Promise((resolve) => terminal.onExit(resolve));
  onTestFinished(() => terminal.kill());
  let output = "";
  terminal.onData((data) => (output += data));
  const step = async (keys, expected) => {
    const from = output.length;
    terminal.write(keys);
    await expect.poll(() => stripVTControlCharacters(output.slice(from))).toMatch(expected);
  };
  return { terminal, exited, step, output: () => output };
}

const paste = (text) => `\x1b[200~${text}\x1b[201~`;

test("a chat in a terminal streams, asks, steers, stops, and goes on after a restart", async () => {
  const cwd = folder();
  const args = ["chat", "--scripted", "--cwd", cwd, "--state", folder()];
  const { terminal, exited, step } = inTerminal(args);

  await step("", /model is scripted.*> /s);
  await step("/queue followup\r", /Queue mode: followup/);
  await step("hello there\r", /You said: hello there/);
  await step("write a.txt\r", /add .*a\.txt\s+\+Written by the scripted model\.\s+Allow\?/);
  await step("y\r", /The result was: Success/);
  expect(readFileSync(join(cwd, "a.txt"), "utf8")).toContain("Written");
  await step("ask\r", /Which colour\?\s+1\. Red/);
  await step("2\r", /The result was: .*Blue/);
  await step("slow\r", /ten seconds/);
  await step("meanwhile\r/stop\r", /Stopped before Codex saw your message.*was aborted/s);
  await step("/compact\r", /compacted the thread/);
  await step("/diagnostics It broke\r", /to OpenAI\.\s+Allow\?/);
  await step("y\r", /feedback is disabled/);
  await step("/model gpt-5.5\r", /Model: gpt-5.5/);
  terminal.write("\x04");
  expect((await exited).exitCode).toBe(0);

  const again = await cli(args, { input: "/model\nwrite unasked.txt\n" });
  expect(again).toMatchObject({ code: 0, stdout: expect.stringMatching(/> slow.*Model: gpt-5.5.*rejected/s) });
  expect(again.stdout, "a chat that was left in order has nothing unfinished").not.toContain("not run again");
  expect((await cli(args, { input: "/new\n" })).stdout).toContain("Began a new thread.");
  expect((await cli(args)).stdout).not.toContain("> slow");
});

test("a pasted block is one message, and nothing in it is a command or a key", async () => {
  // Each answer differs, since typing can redraw the last one.
  const { codexHome, cwd, model } = await home(["First", "Second", "Third"]);
  const args = ["chat", "--codex-home", codexHome, "--cwd", cwd, "--state", folder()];
  const { terminal, exited, step, output } = inTerminal(args);
  await step("", /> /);
  expect(output(), "the terminal is asked to mark pastes").toContain("\x1b[?2004h");
  await step(`Read: ${paste("one\r/new\r\n\t$& é🙂\x03\r/quit")}`, /Read: \[paste 1: 4 lines]/);
  await step(" please\r", /First/);
  await step(`${paste("/new\r")}\r`, /Second/);
  await step(`${paste("a long line\r".repeat(5000))}\r`, /Third/);
  await step(`/model ${paste("gpt-5.4")}\r`, /Model: gpt-5.4/);
  expect(model.requests.map(({ prompt }) => prompt)).toEqual([
    "Read: one\n/new\n\t$& é🙂\x03\n/quit please",
    "/new\n",
    "a long line\n".repeat(5000),
  ]);
  terminal.write("\x04");
  expect((await exited).exitCode).toBe(0);
  expect(output(), "the terminal is left as it was").toContain("\x1b[?2004l");
});

test("/undo takes a turn back, and neither a stopped approval nor a store inside cwd makes noise", async () => {
  const { codexHome, cwd, model } = await home(["First", "Second", patch({ "a.txt": "A" })]);
  const { step, output } = inTerminal(["chat", "--codex-home", codexHome, "--cwd", cwd, "--state", join(cwd, "state")]);
  await step("", /> /);
  await step("kept\r", /First/);
  await step("regretted\r", /Second/);
  await step("/undo\r", /files/i);
  await step("again\r", /Allow\?/);
  expect(JSON.stringify(model.requests.at(-1).messages)).toContain("kept");
  expect(JSON.stringify(model.requests.at(-1).messages)).not.toContain("regretted");
  await step("/stop\r", /was aborted/);
  expect(output()).not.toMatch(/Warning|lies inside|turn has ended/);
});

test("commands read no planted secret, until a flag says so", async () => {
  const host = await plantedHost(({ toolOutput }) => (toolOutput === undefined ? host.hunt : "Done"));
  const chat = (...flags) =>
    cli(["chat", "--codex-home", host.codexHome, "--state", folder(), ...flags], {
      cwd: host.project,
      env: { ...host.env, XDG_DATA_HOME: folder() },
      input: "Look around\n",
    });
  expect(await chat()).toMatchObject({ code: 0, stdout: expect.stringMatching(/--no-isolate.*Done/s) });
  expect(host.model.requests.at(-1).toolOutput).toMatch(/OWN.*First commit/s);
  expect(host.leaked()).toEqual([]);
  await chat("--pass-env", "DATABASE_URL", "--read-dir", join(host.user, ".ssh"));
  expect(host.leaked()).toEqual(["PLANTED_SSH", "PLANTED_VARIABLE"]);
  expect((await chat("--no-isolate")).stdout).not.toContain("--no-isolate");
  expect(host.leaked()).toContain("PLANTED_NOTES");
});

test("nobody is asked to let a command out of the sandbox, unless isolation is off", async () => {
  const { codexHome, cwd } = await home(({ prompt, toolOutput }) =>
    toolOutput === undefined ? shell(`touch ${prompt}`, { escalate: true }) : `Tried ${prompt}`,
  );
  const open = (...flags) =>
    inTerminal(["chat", "--codex-home", codexHome, "--cwd", cwd, "--state", folder(), ...flags]);
  const isolated = open();
  await isolated.step("", /> /);
  await isolated.step("sealed\r", /Tried sealed/);
  expect(isolated.output()).not.toContain("Allow?");
  const free = open("--no-isolate");
  await free.step("", /> /);
  await free.step("approved\r", /Allow\?/);
  await free.step("y\r", /Tried approved/);
  expect(["sealed", "approved"].filter((name) => existsSync(join(cwd, name)))).toEqual(["approved"]);
});

test("a retry and a failure are shown, and what a kill cut is named at the next start and not run", async () => {
  let isDown = true;
  const { codexHome, cwd, model } = await home(({ prompt }) => {
    if (prompt === "refused") return httpError(400);
    if (prompt === "endless") return [say("Working", { phase: "commentary" }), stall(gate().promise)];
    return isDown ? httpError(503) : `Re: ${prompt}`;
  });
  const args = ["chat", "--codex-home", codexHome, "--cwd", cwd, "--state", folder()];
  const { terminal, exited, step, output } = inTerminal(args);
  await step("", /> /);
  await step("patient\r", /Scripted failure.*Trying again in \d+ s/s);
  const answered = step("", /Re: patient/);
  isDown = false;
  await answered;
  await step("/queue followup\r", /Queue mode: followup/);
  await step("endless\r", /Working/);
  // A command's answer shows that the message before it is stored.
  await step("behind\r/queue followup\r", /Queue mode: followup/);
  expect(output()).not.toContain("Warning");
  terminal.kill("SIGKILL");
  await exited;

  const asked = model.requests.length;
  const next = await cli(args, { input: "hello\nrefused\n" });
  expect(next).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/not run again:\n> endless\n> behind\n.*Re: hello.*Scripted failure/s),
  });
  expect(next.stdout).not.toContain("Trying again");
  expect(model.requests.slice(asked).map(({ prompt }) => prompt)).toEqual(["hello", "refused"]);
});

const ASKING_SERVER = `
const send = (message) => console.log(JSON.stringify({ jsonrpc: "2.0", ...message }));
const tools = [{ name: "ask", inputSchema: { type: "object" }, annotations: { readOnlyHint: true } }];
let call;
require("node:readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method, params, result } = JSON.parse(line);
  if (method === "initialize") send({ id, result: { ...params, capabilities: { tools: {} }, serverInfo: params.clientInfo } });
  else if (method === "tools/call") (call = id), send({ id: "ask", method: "elicitation/create", params: JSON.parse(params.arguments.request) });
  else if (id === "ask") send({ id: call, result: { content: [{ type: "text", text: JSON.stringify(result) }] } });
  else if (method === "tools/list") send({ id, result: { tools } });
  else if (id !== undefined) send({ id, error: { code: -32601, message: "No such method" } });
});`;

test("an MCP server's form is filled in field by field, and its URL is shown", async () => {
  const properties = {
    a: { type: "integer", title: "Seats" },
    b: { type: "string", enum: ["red", "blue"] },
    c: { type: "boolean", default: true },
    d: { type: "string" },
  };
  const requests = {
    form: { message: "Book it", requestedSchema: { type: "object", properties, required: ["a", "b"] } },
    url: { mode: "url", message: "Log in", url: "http://127.0.0.1/login", elicitationId: "1" },
  };
  const { codexHome, cwd } = await home(({ prompt, toolOutput }) =>
    toolOutput === undefined
      ? callTool("mcp__desk.ask", { request: JSON.stringify(requests[prompt]) })
      : `Got ${toolOutput.replace(/[\\"\n]/g, "")}`,
  );
  const script = join(folder({ "server.cjs": ASKING_SERVER }), "server.cjs");
  const server = `command = ${JSON.stringify(process.execPath)}\nargs = ${JSON.stringify([script])}\nrequired = true`;
  appendFileSync(join(codexHome, "config.toml"), `\n[mcp_servers.desk]\n${server}\n`);
  const args = ["chat", "--codex-home", codexHome, "--cwd", cwd, "--state", folder()];
  const { terminal, exited, step } = inTerminal(args);
  await step("", /> /);
  await step("form\r", /desk asks: Book it\s+Go on\?/);
  await step("y\r", /Seats \(integer\)/);
  await step("many\r", /does not fit/);
  await step("2\r", /red \| blue/);
  await step("blue\r", /Enter gives true/);
  await step("\r", /Enter skips it/);
  await step("\r", /Got .*accept.*{a:2,b:blue,c:true}/);
  await step("url\r", /Log in\s+http:\/\/127.0.0.1\/login/);
  await step("n\r", /Got .*decline/);
  terminal.write("\x04");
  await exited;
  expect((await cli(args, { input: "form\n" })).stdout).toMatch(/Got [^\n]*decline[^\n]*\n$/);
});
