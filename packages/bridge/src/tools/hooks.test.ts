import { readdirSync } from "node:fs";
import { join } from "node:path";
import { hookConfig } from "@codex-harness/runtime/internal";
import { callTool, outputItem, patch, shell, stall } from "@codex-harness/testing";
import { describe, expect, test } from "vitest";
import { configOf, folder, gate, mcpServer, spawnAgent, writeFiles } from "../../../../test/support.js";
import { echo, realBridge, weather } from "../bridge.fixture.js";

const sandbox = "workspace-write";
const withMcp = {
  config: { mcp_servers: { t: { ...mcpServer(), required: true, default_tools_approval_mode: "approve" } } },
};

/** A bridge whose model calls each kind of tool once, each of which leaves a file of its name. */
async function everyKind(options) {
  const out = folder();
  const calls = [
    shell("touch shell"),
    patch({ patch: "text" }),
    callTool("mcp__t.write", { path: join(out, "mcp") }),
    callTool("host.weather", { city: "host" }),
  ];
  const run = ({ city }) => writeFiles(out, { [city]: "" }) && "Sunny";
  const made = await realBridge(() => "Done", { sandbox, home: withMcp, tools: [weather({ run })], ...options });
  const play = (chat = made.chat) => made.model.enqueue(...calls) ?? chat.send("Go");
  return { ...made, play, ran: () => [...readdirSync(made.cwd), ...readdirSync(out)].sort() };
}

/** What the bridge sent to Codex to open the thread. */
function opening() {
  const seen = {};
  const onTraffic = ({ message }) =>
    /^thread\/(start|resume)$/.test(message.method) && Object.assign(seen, message.params.config);
  return {
    codex: { onTraffic },
    events: () =>
      Object.keys(seen)
        .filter((key) => seen[key].length > 0)
        .flatMap((key) => /^hooks\.([A-Z].*)/.exec(key)?.[1] ?? []),
  };
}

describe("beforeToolCall and afterToolCall", () => {
  test.each([undefined, ["PreToolUse"]])("see each call once, with the relay events %j", async (relayEvents) => {
    const [before, after] = [[], []];
    const made = await everyKind({
      relayEvents,
      hooks: { beforeToolCall: (call) => void before.push(call), afterToolCall: (call) => after.push(call) },
    });
    const config = configOf(made);
    await made.play();
    expect(made.ran()).toEqual(["host", "mcp", "patch", "shell"]);
    expect(before.map(({ kind, name }) => `${kind} ${name}`)).toEqual([
      "shell Bash",
      "patch apply_patch",
      "mcp mcp__t__write",
      "host weather",
    ]);
    expect(before[0]).toMatchObject({ conversationId: "room", input: { command: "touch shell" } });
    expect(after.map(({ callId }) => callId).sort()).toEqual(before.map(({ callId }) => callId).sort());
    expect(configOf(made)).toBe(config);
    expect(readdirSync(made.codexHome)).not.toContain("hooks.json");
  });

  test("nothing runs after a resume when the hook blocks, throws, misspells or requires what nobody approves", async () => {
    const cases = [
      { verdict: () => ({ block: "Not on Fridays \ud83d" }), reason: "Not on Fridays" },
      { verdict: () => ({ block: "" }), reason: "host blocked" },
      { verdict: () => Promise.reject(new Error("Broken")), reason: "Broken" },
      { verdict: () => ({ blocked: "No" }), reason: "must return nothing" },
      { verdict: () => ({ requireApproval: true }), reason: "not approved" },
    ];
    let current;
    const made = await everyKind({ hooks: { beforeToolCall: () => current.verdict() } });
    await made.chat.send("Hi");
    const chat = await made.restart();
    for (current of cases) {
      await made.play(chat);
      expect(made.model.requests.at(-1).toolOutputs.slice(-4)).toEqual(
        Array(4).fill(expect.stringContaining(current.reason)),
      );
    }
    expect(made.ran()).toEqual([]);
  });

  test("nothing runs when the hook hangs", async () => {
    const options = { sandbox, hookTimeoutMs: 1500, hooks: { beforeToolCall: () => new Promise(() => {}) } };
    const { chat, cwd } = await realBridge([shell("touch a"), echo], options);
    expect((await chat.send("Go")).text).toContain("took over");
    expect(readdirSync(cwd)).toEqual([]);
  });

  test("an approval is asked inside the hook, and only a host tool's input can change", async () => {
    const asked = [];
    const decisions = {
      shell: { requireApproval: "Why" },
      patch: { input: {} },
      mcp: { requireApproval: true },
      host: { input: { city: "changed" } },
    };
    const approve = (request) => asked.push(request) && (request.tool === "Bash" ? "allow-once" : "deny");
    const made = await everyKind({ hooks: { beforeToolCall: ({ kind }) => decisions[kind] }, host: { approve } });
    await made.play();
    expect(made.ran()).toEqual(["changed", "shell"]);
    expect(asked).toMatchObject([{ kind: "tool", askedBy: "hook", reason: "Why" }, { tool: "mcp__t__write" }]);
  });

  test("cover sub-agents and calls nested in code mode", async () => {
    const [seen, childDone] = [[], gate()];
    const script = ({ prompt, toolOutput }) => {
      if (prompt === "Child") return toolOutput ? (childDone.open() ?? "Done") : shell("touch child");
      return toolOutput || prompt !== "Go" ? [stall(childDone.promise), "Done"] : spawnAgent("Child");
    };
    const beforeToolCall = (call) => (call.kind === "shell" ? { block: `No ${seen.push(call)}` } : undefined);
    const { chat, cwd, model, bridge } = await realBridge(script, { sandbox, hooks: { beforeToolCall } });
    const { threadId } = await chat.send("Go");
    expect(seen).toMatchObject([{ conversationId: "room", threadId: expect.not.stringContaining(threadId) }]);

    model.enqueue(
      outputItem({
        type: "custom_tool_call",
        name: "exec",
        // Under a guard the pin offers another shell tool.
        input:
          'await (tools.exec_command?.({ cmd: "touch nested" }) ?? tools.shell_command({ command: "touch nested" }))',
      }),
      "Done",
    );
    await bridge.conversation("other").configure({ model: "gpt-5.6-sol" });
    await bridge.conversation("other").send("Code");
    expect({ checked: seen.length, files: readdirSync(cwd) }).toEqual({ checked: 2, files: [] });
  });

  test("an observer that hangs or throws delays nothing", async () => {
    const made = await everyKind({
      hooks: {
        afterToolCall: ({ kind }) => (kind === "host" ? Promise.reject(new Error("No")) : new Promise(() => {})),
      },
    });
    expect({ status: (await made.play()).status, ran: made.ran().length }).toEqual({ status: "completed", ran: 4 });
  });
});

describe("deferApprovals", () => {
  test.each([
    ["a patch that Codex must ask about", {}, ["fileChange"]],
    ["a patch that the sandbox allows", { sandbox }, ["tool"]],
    ["a patch that a model would review", { approvalsReviewer: "auto_review" }, ["tool"]],
    ["a patch under the policy never", { approvalPolicy: "never" }, ["tool"]],
    [
      "a patch that another hook could allow",
      { codex: { config: hookConfig({ PermissionRequest: "true" }, 5) } },
      ["tool"],
    ],
  ])("asks once for %s, and a command in the hook", async (_, options, kinds) => {
    const asked = [];
    const host = { approve: (request) => asked.push(request) && "deny" };
    const hooks = { beforeToolCall: () => ({ requireApproval: "Policy" }) };
    const { chat, cwd } = await realBridge([patch({ a: "text" }), shell("touch b"), "Done"], {
      deferApprovals: true,
      hooks,
      host,
      ...options,
    });
    await chat.send("Go");
    expect(asked.map(({ kind, reason }) => `${kind} ${reason}`)).toEqual(
      [...kinds, "tool"].map((kind) => `${kind} Policy`),
    );
    expect(readdirSync(cwd)).toEqual([]);
  });
});

describe("the relay", () => {
  const all = {
    hooks: { beforeToolCall() {}, afterToolCall() {}, beforeFinalize() {} },
    host: { approve: () => "deny" },
  };

  test.each([
    [{}, []],
    [{ hooks: { agentEnd() {} }, relayEvents: ["PreToolUse", "Stop"] }, []],
    [all, ["PreToolUse", "PostToolUse", "Stop"]],
    [{ ...all, approvalPolicy: "never" }, ["PreToolUse", "PostToolUse", "PermissionRequest", "Stop"]],
    [{ host: all.host, relayEvents: ["PermissionRequest"] }, ["PermissionRequest"]],
  ])("injects only what is listened to: %#", async (options, expected) => {
    const { codex, events } = opening();
    expect((await (await realBridge(echo, { ...options, codex })).chat.send("Hi")).status).toBe("completed");
    expect(events()).toEqual(expected);
  });

  test.each([
    ["allow-always", 1, ["a"]],
    ["deny", 2, []],
    [undefined, 4, []],
  ])("passes on the permission %s, and leaves no decision to Codex's own request", async (decision, asks, files) => {
    const asked = [];
    const options = {
      isolate: false,
      relayEvents: ["PermissionRequest"],
      host: { approve: (request) => asked.push(request) && decision },
    };
    const { chat, cwd } = await realBridge([...Array(2).fill(shell("touch a", { escalate: true })), "Done"], options);
    await chat.send("Go");
    expect({ asks: asked.length, command: asked[0].command, files: readdirSync(cwd) }).toEqual({
      asks,
      command: "touch a",
      files,
    });
  });

  test("runs no hook at all for an approval that comes over the connection", async () => {
    const options = { isolate: false, trajectory: true, host: { approve: () => "deny" } };
    const { chat, bridge } = await realBridge([shell("true", { escalate: true }), "Done"], options);
    await chat.send("Go");
    expect(bridge.trajectory().match(/hook\/started|requestApproval/g)).toEqual(["requestApproval", "requestApproval"]);
  });
});

test("middleware changes what the model gets, and toolResultPersist only the mirror", async () => {
  const hooks = {
    toolResultMiddleware: [(result) => `${result}!`, () => {}, (result) => result.toUpperCase()],
    toolResultPersist: ({ text }) => ({ input: {}, text: `${text.length} characters` }),
  };
  const { chat, model } = await realBridge([callTool("host.weather", { city: "Oslo" }), shell("echo native"), "Done"], {
    hooks,
    tools: [weather()],
  });
  await chat.send("Go");
  expect(model.requests[2].toolOutputs).toEqual(["SUNNY IN OSLO!", expect.stringMatching(/native\n$/)]);
  expect((await chat.transcript()).entries.filter(({ type }) => type === "tool")).toMatchObject([
    { input: {}, text: "14 characters" },
  ]);
});

test("observers see the turn in order, and cannot break or change it", async () => {
  const seen = [];
  const observer = (name) => (event) => {
    seen.push({ name, got: event.text ?? event.input?.[0].text ?? event.outcome?.status ?? event.success });
    event.input?.splice(0);
    throw new Error("Broken");
  };
  const names = ["llmInput", "llmOutput", "agentEnd", "beforeCompaction", "afterCompaction"];
  const { chat } = await realBridge(echo, { hooks: Object.fromEntries(names.map((name) => [name, observer(name)])) });
  await chat.send("Hi");
  await chat.compact();
  expect(seen).toEqual([
    { name: "llmInput", got: "Hi" },
    { name: "llmOutput", got: "Re: Hi" },
    { name: "agentEnd", got: "completed" },
    { name: "beforeCompaction" },
    { name: "afterCompaction", got: true },
  ]);
});
