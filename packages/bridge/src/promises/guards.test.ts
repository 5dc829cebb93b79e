// A guard that breaks blocks.
import { AsyncLocalStorage } from "node:async_hooks";
import { mkdirSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { memoryStore } from "@codex-harness/bridge";
import { connect } from "@codex-harness/runtime";
import { callTool, httpError, say, shell, stall } from "@codex-harness/testing";
import { describe, expect, test } from "vitest";
import { closing, folder, gate, logger, writeFiles } from "../../../../test/support.js";
import { echo, MODELS, realBridge, socketBridge, steerWatch, textsOf, weather } from "../bridge.fixture.js";

const sandbox = "workspace-write";
const block = (reason) => ({ beforeToolCall: () => ({ block: reason }) });

describe("noise in a hook's process", () => {
  const noisy = {
    "a preload that prints": () => ({ NODE_OPTIONS: `--require ${folder({ "p.cjs": 'console.log("Hi")' })}/p.cjs` }),
    "a preload that exits": () => ({ NODE_OPTIONS: `--require ${folder({ "p.cjs": "process.exit(0)" })}/p.cjs` }),
    "a shell that hides its errors": () => ({ BASH_ENV: `${folder({ rc: "exec 2>/dev/null" })}/rc` }),
    "a shell that prints": () => ({ BASH_ENV: `${folder({ rc: "echo '{ hello'" })}/rc` }),
  };

  test.each(Object.keys(noisy))("loses no verdict: %s", async (kind) => {
    const hooks = {
      beforeToolCall: ({ input }) => (input.command === "touch bad" ? { block: "No" } : undefined),
      beforeFinalize: ({ text }) => (text === "Draft" ? { revise: "Again" } : undefined),
    };
    const script = [shell("touch bad"), shell("touch good"), "Draft", "Final"];
    const { chat, cwd, delivered, notices } = await realBridge(script, {
      sandbox,
      hooks,
      codex: { env: noisy[kind]() },
    });
    const { status } = await chat.send("Go");
    expect({ status, files: readdirSync(cwd), delivered: textsOf(delivered), notices }).toEqual({
      status: "completed",
      files: ["good"],
      delivered: ["Final"],
      notices: [],
    });
  });
});

test("an odd verdict blocks", async () => {
  const verdicts = [new Error("no"), [], new Map(), new Date(), { block: "\u0085" }, { requireApproval: "" }, false];
  const script = [...verdicts.map((_, at) => shell(`touch ${at}`)), "Done"];
  const hooks = { beforeToolCall: ({ input }) => verdicts[input.command.at(-1)] };
  const { chat, cwd } = await realBridge(script, { sandbox, hooks });
  expect({ text: (await chat.send("Go")).text, files: readdirSync(cwd) }).toEqual({ text: "Done", files: [] });
});

describe.each(MODELS)("a hook that cannot start, on %s", (_, home) => {
  const elsewhere = (workdir) => shell(`touch ${workdir}/unguarded`);
  const options = { home, sandbox: "danger-full-access", hooks: { beforeToolCall() {} } };

  test("fails the turn when the folder went before it", async () => {
    const other = folder();
    const { chat, cwd } = await realBridge(["Hi", elsewhere(other), "Done"], options);
    await chat.send("Hi");
    rmSync(cwd, { recursive: true });
    expect(await chat.send("Go")).toMatchObject({ status: "failed", error: { code: "folder_not_found" } });
    expect(readdirSync(other)).toEqual([]);
    mkdirSync(cwd);
    expect((await chat.send("Again")).status).toBe("completed");
  });

  test("fails the turn in which the folder goes", async () => {
    const { chat } = await realBridge([shell('rmdir "$PWD"'), stall()], options);
    expect(await chat.send("Go")).toMatchObject({ status: "failed", error: { code: "folder_not_found" } });
  });

  test("fails the turn when its shell ends without asking", async () => {
    const codex = { env: { BASH_ENV: `${folder({ rc: "exit 0" })}/rc` } };
    const { chat, notices } = await realBridge([shell("true"), stall()], { ...options, codex });
    expect(await chat.send("Go")).toMatchObject({ status: "failed", error: { code: "hooks_untrusted" } });
    expect(notices).toMatchObject([{ type: "hookFailed" }]);
  });
});

describe("the current hooks govern the next turn", () => {
  const tryCommand = async ({ model }, chat) => model.enqueue(shell("touch a"), echo) ?? (await chat.send("Go"));

  test.each([
    ["a socket that dropped during a turn", stall()],
    ["a turn that failed", httpError(400)],
  ])("after %s", async (_, reply) => {
    const made = await socketBridge([reply], { sandbox, hooks: block("First guard"), retry: false });
    const first = made.chat.send("Hi");
    expect(await Promise.race([made.model.request(0), first])).toHaveProperty("prompt");
    if (reply.type === "httpError") await first;
    made.drop();
    await first;
    expect((await tryCommand(made, made.chat)).text).toContain("First guard");
    await made.bridge.close();
    expect((await tryCommand(made, (await made.another({ hooks: block("New guard") })).chat)).text).toContain(
      "New guard",
    );
  });

  test("after a stop while the thread was being resumed", async () => {
    const made = await realBridge(["Hi"], { sandbox, hooks: block("The guard") });
    await made.chat.send("Hi");
    const resuming = gate();
    const onTraffic = ({ message }) => message.method === "thread/resume" && resuming.open();
    const chat = await made.restart({ codex: { onTraffic } });
    const stopped = chat.send("Never");
    await resuming.promise.then(chat.stop);
    expect((await stopped).undelivered).toBe(true);
    expect((await tryCommand(made, chat)).text).toContain("The guard");
  });

  test("or it waits, and says why, while another client has the thread", async () => {
    const made = await socketBridge(["Hi"], { sandbox, store: memoryStore() });
    const { threadId } = await made.chat.send("Hi");
    const chat = await made.restart({ hooks: block("New guard") });
    const other = closing(await connect({ url: made.url }));
    await other.request("thread/resume", { threadId });
    const waiting = tryCommand(made, chat);
    await expect.poll(() => made.notices[0]).toMatchObject({ type: "retrying", error: { code: "thread_held" } });
    await other.close();
    expect((await waiting).text).toContain("New guard");
  });
});

describe.each(MODELS)("beforeFinalize, on %s", (_, home) => {
  const noDrafts = { beforeFinalize: ({ text }) => (text.includes("Draft") ? { revise: "Not that" } : undefined) };

  test("sees an answer that a steered message follows", async () => {
    const { steered, codex } = steerWatch();
    const script = [[say("Draft"), stall(steered)], "Second"];
    const { chat, model, delivered } = await realBridge(script, { home, hooks: noDrafts, codex });
    const first = chat.send("One");
    await model.request(0);
    await Promise.all([first, chat.send("Two")]);
    expect(textsOf(delivered)).toEqual(["Second"]);
  });

  test.each([
    ["that a blank message follows", [say("Draft"), say("")]],
    ["that a second answer follows", [say("Draft"), say("Harmless")]],
  ])("has an answer revised %s", async (_, reply) => {
    const { chat, delivered } = await realBridge([reply, "Final"], { home, hooks: noDrafts });
    await chat.send("Go");
    expect(textsOf(delivered)).toEqual(["Final"]);
  });

  test("that refuses every draft fails the turn, and the host is shown none", async () => {
    const shown = [];
    const host = { onEvent: (_, event) => shown.push(event), onOutcome: (_, end) => shown.push(end) };
    const script = [say(["Dra", "ft 1"]), "Draft 2", "Draft 3", "Final"];
    const { chat, delivered } = await realBridge(script, { home, hooks: noDrafts, maxRevisions: 1, host });
    const refused = await chat.send("Go", { id: "m" });
    expect(refused).toMatchObject({ status: "failed", text: "", error: { code: "invalid_output" } });
    const revised = await chat.send("Again");
    expect(textsOf(delivered)).toEqual(["Final"]);
    expect(shown.filter(({ type }) => type === "text")).toMatchObject([{ delta: "Final" }]);
    expect(JSON.stringify([shown, refused, revised, await chat.outcome("m")])).not.toContain("Dra");
  });

  test("sees what the message tool sends", async () => {
    const send = (text) => callTool("host_direct.message", { action: "send", text });
    const options = { home, hooks: noDrafts, visibleReplies: "message_tool" };
    const { chat, delivered, model } = await realBridge([send("Draft"), send("Final"), "Done"], options);
    await chat.send("Go");
    expect(textsOf(delivered)).toEqual(["Final"]);
    expect(model.requests[1].toolOutput).toContain("Not that");
  });

  test("that throws keeps the answer back, and the host is told", async () => {
    const hooks = { beforeFinalize: () => Promise.reject(new Error("Offline")) };
    const { chat, delivered, notices } = await realBridge(["Draft"], { home, hooks });
    expect(await chat.send("Go")).toMatchObject({ status: "failed", text: "", error: { code: "host_failed" } });
    expect({ delivered, notices }).toMatchObject({
      delivered: [],
      notices: [{ type: "replyWithheld", text: "Draft" }],
    });
  });

  test("that Codex cannot run is asked all the same, and the host is told", async () => {
    const codex = { env: { BASH_ENV: `${folder({ rc: "exit 7" })}/rc` } };
    const { chat, delivered, notices } = await realBridge(["Draft"], { home, hooks: noDrafts, codex });
    expect((await chat.send("Go")).status).toBe("failed");
    expect({ delivered, told: notices.map(({ type }) => type) }).toEqual({
      delivered: [],
      told: ["hookFailed", "replyWithheld"],
    });
  });
});

test("a rules file that Codex drops, and an MCP server that cannot start, reach the logger and the events", async () => {
  const [log, warnings] = [logger(), []];
  const host = { onEvent: (_, event) => event.type === "warning" && warnings.push(event.message) };
  const home = { config: { mcp_servers: { tracker: { command: "/no/such/server" } } } };
  const { chat, codexHome } = await realBridge(echo, { logger: log, host, home });
  writeFiles(codexHome, { "rules/team.rules": 'prefix_rule(pattern=["touch"], decision="forbidden"' });
  await chat.send("Hi");
  await chat.send("Again");
  for (const lines of [log.lines, warnings]) {
    expect(lines.filter((line) => line.includes(join("rules", "team.rules")))).toHaveLength(1);
    expect(lines.filter((line) => line.includes("MCP server tracker"))).toHaveLength(1);
  }
});

test.each(MODELS)("every callback runs in the context of its send, on %s", async (_, home) => {
  const [user, seen] = [new AsyncLocalStorage(), new Set()];
  const note = (name, id, result) => void seen.add(`${name} for ${id} as ${user.getStore()}`) ?? result;
  const steps = [callTool("host.weather", { city: "Oslo" }), shell("true", { escalate: true }), "Done"];
  const { bridge } = await realBridge(({ toolOutputs }) => steps[toolOutputs.length], {
    home,
    isolate: false,
    queueMode: "followup",
    tools: [weather({ run: (_, { conversationId }) => note("tool", conversationId) })],
    instructions: ({ conversationId }) => note("instructions", conversationId),
    host: {
      approve: ({ conversationId }) => note("approve", conversationId, "allow-once"),
      deliver: (id) => note("deliver", id),
      onEvent: (id) => note("onEvent", id),
    },
    hooks: Object.fromEntries(
      ["beforeToolCall", "afterToolCall", "beforeFinalize", "agentEnd"].map((name) => [
        name,
        ({ conversationId }) => note(name, conversationId),
      ]),
    ),
  });
  const send = (id, as) => user.run(as, () => bridge.conversation(id).send("Go"));
  await Promise.all([send("ann", "ann"), send("bob", "bob"), send("ann", "cy")]);
  const always = ["instructions", "deliver", "onEvent", "beforeFinalize", "agentEnd"];
  const all = [...always, "tool", "approve", "beforeToolCall", "afterToolCall"];
  expect([...seen].sort()).toEqual(
    [
      ...all.flatMap((name) => [`${name} for ann as ann`, `${name} for bob as bob`]),
      ...always.map((name) => `${name} for ann as cy`),
    ].sort(),
  );
});
