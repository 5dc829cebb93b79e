import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { callTool, httpError, patch, shell, stall } from "@codex-harness/testing";
import { describe, expect, test } from "vitest";
import { configOf, folder, gate, logger, mcpServer, spawnAgent } from "../../../../test/support.js";
import { echo, fakeBridge, realBridge } from "../bridge.fixture.js";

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
    const { chat, cwd } = await realBridge(script, { host, isolate: false, home: { config } });
    expect((await chat.send("Go")).text).toContain("the user said decline");
    expect(host.asked).toMatchObject([
      { conversationId: "room", kind: "command" },
      { kind: "fileChange", changes: [{ diff: "text\n" }] },
      { kind: "permissions", reason: "To write" },
      { kind: "mcpTool", server: "t", tool: "write" },
    ]);
    expect({ inside: readdirSync(cwd), outside: readdirSync(outside) }).toEqual({
      inside: ["command", "file"],
      outside: ["granted", "mcp"],
    });
  });

  test("are asked only for what isolation lets a person grant", async () => {
    const host = approver(() => "allow-once");
    const script = [shell("touch command", { escalate: true }), patch({ file: "text" }), "Done"];
    const { chat, cwd } = await realBridge(script, { host });
    await chat.send("Go");
    expect({ asked: host.asked, files: readdirSync(cwd) }).toMatchObject({
      asked: [{ kind: "fileChange" }],
      files: ["file"],
    });
  });

  test("that meet a denial, a throw, no answer in time or no handler are declined", async () => {
    const answers = [() => "deny", () => Promise.reject(new Error("Broken")), () => new Promise(() => {})];
    const host = approver(() => answers.shift()());
    const write = patch({ a: "text" });
    const options = { host, approvalPolicy: "on-request", answerTimeoutMs: 50 };
    const made = await realBridge([write, write, write, "Done", write, "Done"], options);
    expect((await made.chat.send("Go")).status).toBe("completed");
    expect((await (await made.restart({ host: {} })).send("Go")).status).toBe("completed");
    expect({ asked: host.asked.length, files: readdirSync(made.cwd) }).toEqual({ asked: 3, files: [] });
  });

  test("are remembered for the very same request, for a time, and not by Codex", async () => {
    const host = approver(() => "allow-always");
    const made = await realBridge(
      ({ prompt, toolOutput }) => (toolOutput ? "Done" : shell(prompt, { escalate: true })),
      { host, isolate: false },
    );
    const before = configOf(made);
    const asks = async (id, command) => {
      host.asked.length = 0;
      await made.bridge.conversation(id).send(command);
      return host.asked.length;
    };
    expect({
      first: await asks("a", "true"),
      same: await asks("a", "true"),
      otherCommand: await asks("a", "true 1"),
      otherConversation: await asks("b", "true"),
    }).toEqual({ first: 1, same: 0, otherCommand: 1, otherConversation: 1 });
    await made.restart({ allowAlwaysMs: 1 });
    expect({
      afterRestart: await asks("a", "true"),
      brief: await asks("a", "true 2"),
      expired: await asks("a", "true 2"),
    }).toEqual({ afterRestart: 0, brief: 1, expired: 1 });
    expect({ config: configOf(made), hasRules: existsSync(join(made.codexHome, "rules")) }).toEqual({
      config: before,
      hasRules: false,
    });
  });

  test("of a sub-agent go to its parent's conversation", async () => {
    const asked = gate();
    const script = ({ prompt, toolOutput }) => {
      if (prompt === "Child") return toolOutput ? "Done" : shell("true", { escalate: true });
      return toolOutput || prompt !== "Go" ? [stall(asked.promise), "Done"] : spawnAgent("Child");
    };
    const { chat } = await realBridge(script, {
      isolate: false,
      host: { approve: (request) => asked.open(request) ?? "deny" },
    });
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
    const { chat } = await fakeBridge({ turn }, { host });
    expect({ action: (await chat.send("Go")).text, asked: host.asked }).toEqual({ action: "decline", asked: [] });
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
    expect({ isOver: made.question.signal.aborted, again: made.question.choose(0) }).toEqual({
      isOver: true,
      again: false,
    });
    expect(JSON.parse((await made.outcome).text)).toEqual({ answers: { q: { answers: ["Blue"] } } });
    expect(made.model.requests).toHaveLength(2);
  });

  test("stays open after a form that does not fit it, and takes a number for a text", async () => {
    const { bridge, chat, model, question, outcome } = await asking([prompt]);
    expect(question.answer({ Q: "Red" })).toBe(false);
    expect(await bridge.answer(question.id, { Q: "Red" })).toBe(false);
    await expect(bridge.answer(question.id, { q: ["Red"] })).rejects.toMatchObject({ code: "invalid_option" });
    expect(await bridge.answer(question.id, { q: 42, submit: "Send" })).toBe(true);
    expect(JSON.parse((await outcome).text).answers).toEqual({ q: { answers: ["42"] } });
    model.enqueue(echo);
    await chat.reseed();
    expect((await chat.send("Later")).text).toBe("Re: Later");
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
    expect(question).toMatchObject({ choices: undefined, warning: expect.stringContaining("secret") });
    expect(question.choose(0)).toBe(false);
    await chat.send("hunter2");
    expect(model.requests[1].toolOutput).toContain("hunter2");
    expect(JSON.stringify([await chat.transcript(), log.lines])).not.toContain("hunter2");
  });

  test("that is secret leaves no answer in the store, though its turn fails", async () => {
    const asked = gate();
    const questions = [{ ...prompt, isSecret: true }];
    const { chat, store } = await realBridge([callTool("request_user_input", { questions }), httpError(400)], {
      host: { ask: asked.open },
    });
    void chat.send("Go");
    await asked.promise;
    expect((await chat.send("hunter2", { id: "answer" })).status).toBe("failed");
    expect(JSON.stringify(await store.find("room", "answer"))).not.toContain("hunter2");
  });

  test("is cancelled by an interrupt", async () => {
    const { question, chat } = await asking([prompt]);
    await chat.stop();
    expect({ isOver: question.signal.aborted, late: question.answer("Late") }).toEqual({ isOver: true, late: false });
  });

  test("is cancelled when it resolves automatically", async () => {
    const turn = async (one) => {
      one.begin();
      const params = { threadId: one.threadId, questions: [prompt], autoResolutionMs: 10 };
      one.finish(JSON.stringify((await one.peer.request("item/tool/requestUserInput", params)).result));
    };
    const shown = [];
    const { chat } = await fakeBridge({ turn }, { host: { ask: (question) => shown.push(question) } });
    expect((await chat.send("Go")).text).toBe('{"answers":{}}');
    // On a slow store it resolves before it is shown.
    expect(shown.filter(({ signal }) => !signal.aborted)).toEqual([]);
  });
});
