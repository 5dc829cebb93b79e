// What `codex-harness generate` writes for the binary under test, in a project as a user has it.
// On a Codex with projects, that differs from the pin, and the programs here use the difference.
import { mkdtempSync, readFileSync, realpathSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createBridge } from "@codex-harness/bridge";
import { generateProtocol } from "@codex-harness/generator";
import { methodNames, PINNED_PROTOCOL } from "@codex-harness/protocol";
import { tool } from "@codex-harness/runtime";
import { callTool, shell } from "@codex-harness/testing";
import { afterAll, beforeAll, expect, test } from "vitest";
import { cli, closing, codexVersion, home, logger, ROOT, realThread, start, writeFiles } from "./support.js";

const project = realpathSync(mkdtempSync(join(tmpdir(), "codex-harness-generated-")));
const out = join(project, "generated");
const bin = (name) => join(ROOT, "node_modules/.bin", name);
const DENO_ENV = { DENO_DIR: join(project, "deno"), DENO_NO_UPDATE_CHECK: "1", NO_COLOR: "1" };

// For each kind of Codex: what it has and the other lacks, and a field that a start and a resume both take.
const OLDER = { has: "thread/rollback", lacks: "project/list", field: "personality", value: "friendly" };
const NEWER = { has: "project/list", lacks: "thread/rollback", field: "useSearchMcp", value: false };
let protocol;
let own;

beforeAll(async () => {
  symlinkSync(join(ROOT, "node_modules"), join(project, "node_modules"));
  await generateProtocol({ out });
  ({ protocol } = await import(join(out, "index.js")));
  own = methodNames("clientRequest", protocol).includes(NEWER.has) ? NEWER : OLDER;
  writeFiles(project, { "package.json": '{ "type": "module" }', "main.ts": typedProgram(), "run.js": PROGRAM });
});
afterAll(() => rmSync(project, { recursive: true, force: true }));

const typedProgram = () => `
  import { type Codex, connect, type Thread } from "@codex-harness/runtime";
  import { protocol, type ThreadItem } from "./generated/index.js";

  const codex: Codex<typeof protocol> = await connect({ protocol, optOut: ["item/plan/delta"] });
  await codex.request("${own.has}", ${own === NEWER ? "{}" : '{ threadId: "t", numTurns: 1 }'});
  // @ts-expect-error Only the other Codex has it.
  await codex.request("${own.lacks}", undefined as never);
  // @ts-expect-error A result is typed.
  const count: number = (await codex.request("thread/list", {})).data;
  codex.onNotification("item/completed", ({ item }): ThreadItem => item);
  // @ts-expect-error Not a decision.
  codex.onRequest("item/fileChange/requestApproval", () => ({ decision: "yes" }));

  const params = { ${own.field}: ${JSON.stringify(own.value)} } as const;
  const thread: Thread<typeof protocol> = await codex.startThread({ params });
  await codex.resumeThread(thread.id, { params });
  await codex.forkThread(thread.id, { params: ${own === NEWER ? "params" : "{ ephemeral: true }"} });
  // @ts-expect-error A misspelt field.
  await codex.startThread({ params: { ephemerl: true } });
  ${own === NEWER ? "" : "// @ts-expect-error Only a newer Codex has it."}
  thread.send("Hi", { params: { serviceTierForTurn: "flex" } });
  ${own === NEWER ? "// @ts-expect-error Only an older Codex asks." : ""}
  thread.onRequest("currentTime/read", () => undefined);

  // What takes any connection or thread takes these.
  export const plain: { codex: Codex; thread: Thread; count: number } = { codex, thread, count };
`;

const PROGRAM = `
  import { connect } from "@codex-harness/runtime";
  import { protocol } from "./generated/index.js";

  const codex = await connect({ protocol });
  const refused = await codex.request("thread/read", {}).catch((error) => error.details.path);
  const { text } = await (await codex.startThread()).send("Hi").outcome;
  await codex.close();
  console.log(JSON.stringify({ refused, text }));
`;

test("a second run gives the same bytes", { timeout: 180_000 }, async () => {
  const { code, stdout } = await cli(["generate", "--out", out, "--check", "--json"]);
  expect({ code, ...JSON.parse(stdout) }).toMatchObject({ code: 0, version: await codexVersion(), stale: [] });
});

test("the files compile under strict, and type a connection, its threads and its turns", async () => {
  const options = "--noEmit --strict --module nodenext --lib esnext --types node".split(" ");
  expect(await start(bin("tsc"), [...options, "main.ts"], { cwd: project }).done).toMatchObject({
    code: 0,
    stdout: "",
  });
});

test("Deno finds their types", async () => {
  writeFiles(project, {
    "alone.ts": `import { protocol, type ThreadReadParams } from "./generated/index.js";
      type Table = NonNullable<typeof protocol.types>["clientRequest"];
      // @ts-expect-error It needs a thread.
      export const params: [ThreadReadParams, Table["thread/read"]["params"]] = [{ threadId: "t" }, {}];`,
  });
  const checked = await start(bin("deno"), ["check", "alone.ts"], { cwd: project, env: DENO_ENV }).done;
  expect(checked, checked.stderr).toMatchObject({ code: 0 });
});

test.each([
  ["Node", process.execPath, []],
  ["Deno", bin("deno"), ["run", "--allow-read", "--allow-write", "--allow-env", "--allow-run", "--allow-sys"]],
])("a turn runs with them on %s", async (_, command, flags) => {
  const { codexHome } = await home(["Hello"]);
  const env = { ...DENO_ENV, CODEX_HOME: codexHome };
  const { stdout, stderr } = await start(command, [...flags, "run.js"], { cwd: project, env }).done;
  expect(stdout, stderr).toBe('{"refused":"/threadId","text":"Hello"}\n');
});

test("threads work by that protocol, and Codex sends nothing that it does not describe", async () => {
  const [drifts, opened, log] = [[], [], logger()];
  const onTraffic = ({ message }) => /^thread\/(start|resume)$/.test(message.method) && opened.push(message.params);
  const roll = tool({ name: "roll", description: "Rolls a die", input: { type: "object" }, run: () => "4" });
  const params = { [own.field]: own.value };
  const script = [callTool("host.roll", {}), shell("touch made"), "Done", "Again", "Forked"];
  const { codex, thread, cwd } = await realThread(script, {
    connect: { protocol, logger: log, onDrift: (drift) => drifts.push(drift), onTraffic },
    thread: { params, tools: [roll], sandbox: "workspace-write", approvalPolicy: "untrusted", approve: () => true },
  });
  expect(await thread.send("Go").outcome).toMatchObject({ status: "completed", text: "Done" });
  expect(readFileSync(join(cwd, "made"), "utf8")).toBe("");
  // Other limits on reads have Codex load the thread anew.
  const sandbox = { mode: "read-only", denyRead: ["made"] };
  expect(await thread.send("More", { sandbox }).outcome).toMatchObject({ text: "Again" });
  expect(opened.length).toBeGreaterThan(1);
  expect(opened.at(0)).toMatchObject(params);
  expect(opened.at(-1)).toMatchObject({ ...params, threadId: thread.id });
  expect(await (await codex.forkThread(thread.id)).send("On").outcome).toMatchObject({ text: "Forked" });
  expect({ drifts, warnings: log.lines.filter((line) => line.includes("protocol")) }).toEqual({
    drifts: [],
    warnings: [],
  });

  const wrong = { code: "invalid_params", details: { path: `/${own.field}` } };
  await expect(codex.startThread({ params: { [own.field]: 5 } })).rejects.toMatchObject(wrong);
  await expect(codex.request(own.lacks, {})).rejects.toMatchObject({ code: "unsupported" });
});

test("a field that only the pin has is refused in params, and another version draws a warning", async () => {
  const log = logger();
  // Its turns take what a read takes, which is none of the fields that the runtime itself sends.
  const { clientRequest } = PINNED_PROTOCOL.methods;
  const turns = { ...protocol.methods.clientRequest["turn/start"], params: clientRequest["thread/read"].params };
  const methods = { ...protocol.methods, clientRequest: { ...protocol.methods.clientRequest, "turn/start": turns } };
  const { thread } = await realThread(["Hello"], { connect: { protocol: { version: "9.0.0", methods }, logger: log } });
  const { error } = await thread.send("Hi", { params: { summary: "auto" } }).outcome;
  expect(error).toMatchObject({ code: "invalid_params", details: { path: "/summary" } });
  expect(await thread.send("Hi").outcome).toMatchObject({ text: "Hello" });
  expect(log.lines).toContainEqual(expect.stringMatching(/^warn: .*protocol is that of Codex 9\.0\.0/));
});

test("with the pin, the server says which methods it has, and a thread can be given a newer field", async () => {
  const sent = [];
  const onTraffic = ({ direction, message }) => direction === "sent" && sent.push(message);
  const { codex, thread } = await realThread(["Hello"], {
    connect: { onTraffic },
    thread: { uncheckedParams: { ofTomorrow: 1 } },
  });
  expect(sent.find(({ method }) => method === "thread/start").params).toMatchObject({ ofTomorrow: 1 });
  expect(await thread.send("Hi").outcome).toMatchObject({ text: "Hello" });
  const refused = { code: "invalid_params", message: expect.stringContaining("uncheckedParams") };
  await expect(codex.startThread({ params: { ofTomorrow: 1 } })).rejects.toMatchObject(refused);

  const missed = [];
  for (const method of methodNames("clientRequest", protocol)) if (!(await codex.supports(method))) missed.push(method);
  expect({ missed, lacks: await codex.supports(own.lacks) }).toEqual({ missed: [], lacks: false });
  expect(sent.map(({ method }) => method)).not.toContain(own.has);
  const error = await codex.requestUnchecked(own.lacks, {}).catch((thrown) => thrown);
  expect(error).toMatchObject({ code: "unsupported", message: expect.stringContaining(own.lacks) });
  expect(JSON.stringify(error).length).toBeLessThan(300);
});

test("a bridge runs guarded turns by that protocol", async () => {
  const drifts = [];
  const { codexHome, cwd } = await home([shell("echo hi"), ({ toolOutput }) => toolOutput, "Second", "Third"]);
  const codex = { codexHome, protocol, onDrift: (drift) => drifts.push(drift) };
  const bridge = closing(await createBridge({ codex, cwd, hooks: { beforeToolCall: () => ({ block: "Not here" }) } }));
  const chat = bridge.conversation("room");
  expect((await chat.send("Go")).text).toContain("Not here");
  await chat.send("More");
  await chat.undo();
  expect({ text: (await chat.send("Other")).text, drifts }).toEqual({ text: "Third", drifts: [] });
});
