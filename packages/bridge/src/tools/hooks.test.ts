import { readdirSync } from "node:fs";
import { join } from "node:path";
import { callTool, outputItem, patch, shell, stall } from "@codex-harness/testing";
import { describe, expect, test } from "vitest";
import { configOf, folder, gate, mcpServer, spawnAgent, start, writeFiles } from "../../../../test/support.js";
import { echo, realBridge, weather } from "../bridge.fixture.js";
import { hookConfig } from "../codex/relay/hook-config.js";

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
    seen,
    codex: { onTraffic },
    events: () =>
      Object.keys(seen)
        .filter((key) => seen[key].length > 0)
        .flatMap((key) => /^hooks\.([A-Z].*)/.exec(key)?.[1] ?? []),
  };
}

test("the trust hash is the one that Codex computes", () => {
  const [state] = Object.values(hookConfig({ PreToolUse: "relay" }, 5).hooks.state);
  expect(state.trusted_hash).toBe("sha256:87172b4c22d89003eeeca4d441ff4f9b61c60b01e71b9b2b94c512a38932d999");
});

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
    expect([configOf(made), readdirSync(made.codexHome).includes("hooks.json")]).toEqual([config, false]);
  });

  test.each([
    ["blocks", () => ({ block: "Not on Fridays \ud83d" }), "Not on Fridays"],
    ["blocks with no reason", () => ({ block: "" }), "host blocked"],
    ["throws", () => Promise.reject(new Error("Broken")), "Broken"],
    ["hangs", () => new Promise(() => {}), "took over"],
    ["misspells", () => ({ blocked: "No" }), "must return nothing"],
    ["requires an approval that nobody gives", () => ({ requireApproval: true }), "not approved"],
  ])("nothing runs after a resume when the hook %s", async (_, beforeToolCall, reason) => {
    const made = await everyKind({ hooks: { beforeToolCall }, hookTimeoutMs: 100 });
    await made.chat.send("Hi");
    await made.play(await made.restart());
    expect(made.ran()).toEqual([]);
    expect(made.model.requests.at(-1).toolOutputs).toEqual(Array(4).fill(expect.stringContaining(reason)));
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
        input: 'await tools.exec_command({ cmd: "touch nested" })',
      }),
      "Done",
    );
    await bridge.conversation("other").configure({ model: "gpt-5.6-sol" });
    await bridge.conversation("other").send("Code");
    expect([seen.length, readdirSync(cwd)]).toEqual([2, []]);
  });

  test("an observer that hangs or throws delays nothing", async () => {
    const made = await everyKind({
      hooks: {
        afterToolCall: ({ kind }) => (kind === "host" ? Promise.reject(new Error("No")) : new Promise(() => {})),
      },
    });
    expect([(await made.play()).status, made.ran().length]).toEqual(["completed", 4]);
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
    [{ ...all, relayEvents: ["PermissionRequest"] }, ["PermissionRequest"]],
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
      relayEvents: ["PermissionRequest"],
      host: { approve: (request) => asked.push(request) && decision },
    };
    const { chat, cwd } = await realBridge([...Array(2).fill(shell("touch a", { escalate: true })), "Done"], options);
    await chat.send("Go");
    expect([asked.length, asked[0].command, readdirSync(cwd)]).toEqual([asks, "touch a", files]);
  });

  test("runs no hook at all for an approval that comes over the connection", async () => {
    const options = { trajectory: true, host: { approve: () => "deny" } };
    const { chat, bridge } = await realBridge([shell("true", { escalate: true }), "Done"], options);
    await chat.send("Go");
    expect(bridge.trajectory().match(/hook\/started|requestApproval/g)).toEqual(["requestApproval", "requestApproval"]);
  });

  test("needs the secret, and blocks once its host is gone", async () => {
    const { codex, seen } = opening();
    const { chat, bridge } = await realBridge(["Hi"], {
      sandbox,
      codex,
      hooks: { beforeToolCall() {} },
    });
    await chat.send("Hi");
    const { command } = seen["hooks.PreToolUse"][0].hooks[0];
    const input = JSON.stringify({ hook_event_name: "PreToolUse", tool_name: "Bash" });
    const exitOf = async (line) => (await start("/bin/sh", ["-c", line], { input }).done).code;
    expect([await exitOf(command), await exitOf(command.replaceAll("token=", "token=0"))]).toEqual([0, 2]);

    await bridge.close();
    expect(await exitOf(command)).toBe(2);
  });

  test("that Codex would not run is found before the first turn", async () => {
    const { chat, model } = await realBridge(echo, { ...all, home: { config: { features: { hooks: false } } } });
    expect([(await chat.send("Hi")).error.code, model.requests]).toEqual(["hooks_untrusted", []]);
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

test("beforeFinalize gets further passes, but only so many, and only the last is delivered", async () => {
  const drafts = [];
  const hooks = { beforeFinalize: ({ text, pass }) => drafts.push(text) && { revise: `Better ${pass}` } };
  const { chat, model, delivered } = await realBridge(["One", "Two", "Three"], { hooks, maxRevisions: 2 });
  await chat.send("Go");
  expect([drafts, delivered.map(({ text }) => text)]).toEqual([["One", "Two"], ["Three"]]);
  expect(model.requests[2].prompt).toContain("Better 2");
});

test("observers see the turn in order, and cannot break or change it", async () => {
  const seen = [];
  const observer = (name) => (event) => {
    seen.push([name, event.text ?? event.input?.[0].text ?? event.outcome?.status ?? event.success]);
    event.input?.splice(0);
    throw new Error("Broken");
  };
  const names = ["llmInput", "llmOutput", "agentEnd", "beforeCompaction", "afterCompaction"];
  const { chat } = await realBridge(echo, { hooks: Object.fromEntries(names.map((name) => [name, observer(name)])) });
  await chat.send("Hi");
  await chat.compact();
  expect(seen).toEqual(names.map((name, at) => [name, ["Hi", "Re: Hi", "completed", undefined, true][at]]));
});
