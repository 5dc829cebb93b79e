import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { createBridge } from "@codex-harness/bridge";
import { callTool, patch, shell, stall } from "@codex-harness/testing";
import { describe, expect, test, vi } from "vitest";
import { closing, configOf, fake, folder, gate, logger, mcpServer, spawnAgent } from "../../../../test/support.js";
import { echo, realBridge } from "../bridge.fixture.js";

function approver(answer) {
  const asked = [];
  return { asked, approve: (request) => asked.push(request) && answer(request) };
}

describe("approvals", () => {
  test("of every kind reach the host, and what it allows happens", async () => {
    const outside = folder();
    const host = approver(() => "allow-once");
    const script = [
      shell("touch command", { escalate: true }),
      patch({ file: "text" }),
      callTool("request_permissions", { reason: "To write", permissions: { file_system: { write: [outside] } } }),
      shell(`touch ${outside}/granted`),
      callTool("mcp__t.write", { path: join(outside, "mcp") }),
      callTool("mcp__t.forge"),
      echo,
    ];
    const config = { mcp_servers: { t: { ...mcpServer(), required: true } } };
    const { chat, cwd } = await realBridge(script, { host, home: { config } });
    expect((await chat.send("Go")).text).toContain("the user said decline");
    expect(host.asked).toMatchObject([
      { conversationId: "room", kind: "command" },
      { kind: "fileChange", changes: [{ diff: "text\n" }] },
      { kind: "permissions", reason: "To write" },
      { kind: "mcpTool", server: "t", tool: "write" },
    ]);
    expect([readdirSync(cwd), readdirSync(outside)]).toEqual([
      ["command", "file"],
      ["granted", "mcp"],
    ]);
  });

  test.each([
    ["no handler", undefined],
    ["a denial", () => "deny"],
    ["a throw", () => Promise.reject(new Error("Broken"))],
    ["no answer in time", () => new Promise(() => {})],
  ])("that meet %s are declined", async (_, approve) => {
    const options = { host: { approve }, approvalPolicy: "on-request", answerTimeoutMs: 50 };
    const { chat, cwd } = await realBridge([shell("touch a", { escalate: true }), "Done"], options);
    expect([(await chat.send("Go")).status, readdirSync(cwd)]).toEqual(["completed", []]);
  });

  test("are remembered for the very same request, for a time, and not by Codex", async () => {
    const host = approver(() => "allow-always");
    const made = await realBridge(
      ({ prompt, toolOutput }) => (toolOutput ? "Done" : shell(prompt, { escalate: true })),
      { host },
    );
    const before = configOf(made);
    const asks = async (id, command) => {
      host.asked.length = 0;
      await made.bridge.conversation(id).send(command);
      return host.asked.length;
    };
    expect([
      await asks("a", "true"),
      await asks("a", "true"),
      await asks("a", "true 1"),
      await asks("b", "true"),
    ]).toEqual([1, 0, 1, 1]);
    const later = vi.spyOn(Date, "now").mockReturnValue(Date.now() + 3_600_001);
    expect(await asks("a", "true").finally(() => later.mockRestore())).toBe(1);
    expect([configOf(made), existsSync(join(made.codexHome, "rules"))]).toEqual([before, false]);
  });

  test("of a sub-agent go to its parent's conversation", async () => {
    const asked = gate();
    const script = ({ prompt, toolOutput }) => {
      if (prompt === "Child") return toolOutput ? "Done" : shell("true", { escalate: true });
      return toolOutput || prompt !== "Go" ? [stall(asked.promise), "Done"] : spawnAgent("Child");
    };
    const { chat } = await realBridge(script, { host: { approve: (request) => asked.open(request) ?? "deny" } });
    const { threadId } = await chat.send("Go");
    expect(await asked.promise).toMatchObject({
      conversationId: "room",
      threadId: expect.not.stringContaining(threadId),
    });
  });

  test("that only claim to be for an MCP call are declined unasked", async () => {
    const turn = async (one) => {
      one.begin();
      const params = { threadId: one.threadId, serverName: "t", _meta: { codex_approval_kind: "mcp_tool_call" } };
      one.finish((await one.peer.request("mcpServer/elicitation/request", params)).result.action);
    };
    const host = approver(() => "allow-once");
    const bridge = closing(
      await createBridge({ codex: { codexPath: (await fake({ turn })).codexPath, codexHome: folder() }, host }),
    );
    expect([(await bridge.conversation("a").send("Go")).text, host.asked]).toEqual(["decline", []]);
  });
});

describe("a question", () => {
  const options = ["Red", "Blue"].map((label) => ({ label, description: label }));
  const prompt = { id: "q", header: "Colour", question: "Which?", options };

  async function asking(questions, bridgeOptions) {
    const asked = gate();
    const made = await realBridge([callTool("request_user_input", { questions }), echo], {
      host: { ask: asked.open },
      ...bridgeOptions,
    });
    const outcome = made.chat.send("Go");
    return { ...made, outcome, question: await asked.promise };
  }

  test.each([
    ["a button", ({ bridge, question }) => bridge.question(question.id).choose(question.choices[1].index)],
    ["an answer", ({ question }) => question.answer({ q: "Blue" })],
    ["the next message", ({ chat }) => chat.send(" 2 ")],
  ])("is settled once, by %s", async (_, answer) => {
    const made = await asking([prompt]);
    await answer(made);
    expect([made.question.signal.aborted, made.question.choose(0)]).toEqual([true, false]);
    expect(JSON.parse((await made.outcome).text)).toEqual({ answers: { q: { answers: ["Blue"] } } });
    expect(made.model.requests).toHaveLength(2);
  });

  test("stays open after a form that names none of its prompts", async () => {
    const { bridge, question, outcome } = await asking([prompt]);
    expect([question.answer({ Q: "Red" }), await bridge.answer(question.id, { Q: "Red" })]).toEqual([false, false]);
    expect(question.answer({ q: "Blue", submit: "Send" })).toBe(true);
    expect((await outcome).text).toContain("Blue");
  });

  test("that a misspelt host function would have shown is refused", async () => {
    await expect(realBridge([], { host: { asks() {} } })).rejects.toThrow("Did you mean ask?");
    await expect(realBridge([], { host: { aprove() {} } })).rejects.toThrow("Did you mean approve?");
    await realBridge([], { host: { task() {}, formatReply() {}, approved: [] } });
  });

  test("with several prompts has no buttons, and takes a line for each", async () => {
    const { question, chat } = await asking([prompt, { ...prompt, id: "r" }]);
    expect(question.choices).toBeUndefined();
    expect(JSON.parse((await chat.send("red\nGreen")).text).answers).toEqual({
      q: { answers: ["Red"] },
      r: { answers: ["Green"] },
    });
  });

  test("that is secret takes text only, which reaches neither the transcript nor the log", async () => {
    const log = logger();
    const { question, chat, model } = await asking([{ ...prompt, isSecret: true }], { logger: log });
    expect([question.choices, question.choose(0), question.warning]).toEqual([
      undefined,
      false,
      expect.stringContaining("secret"),
    ]);
    await chat.send("hunter2");
    expect(model.requests[1].toolOutput).toContain("hunter2");
    expect(JSON.stringify([await chat.transcript(), log.lines])).not.toContain("hunter2");
  });

  test("is cancelled by an interrupt", async () => {
    const { question, chat } = await asking([prompt]);
    await chat.stop();
    expect([question.signal.aborted, question.answer("Late")]).toEqual([true, false]);
  });

  test("is cancelled when it resolves automatically", async () => {
    const turn = async (one) => {
      one.begin();
      const params = { threadId: one.threadId, questions: [prompt], autoResolutionMs: 10 };
      one.finish(JSON.stringify((await one.peer.request("item/tool/requestUserInput", params)).result));
    };
    const asked = gate();
    const codex = { codexPath: (await fake({ turn })).codexPath, codexHome: folder() };
    const bridge = closing(await createBridge({ codex, host: { ask: asked.open } }));
    expect([(await bridge.conversation("a").send("Go")).text, (await asked.promise).signal.aborted]).toEqual([
      '{"answers":{}}',
      true,
    ]);
  });
});
