// Read by the engine of `useChat`, which refuses a stream that breaks its rules.
import { Readable } from "node:stream";
import { tool } from "@codex-harness/runtime";
import { toUIMessageStreamResponse } from "@codex-harness/runtime/ai-sdk";
import { callTool, httpError, outputItem, patch, say, shell, stall, think } from "@codex-harness/testing";
import * as ai7 from "ai";
import * as ai6 from "ai-6";
import { describe, expect, test } from "vitest";
import { chatOf } from "../../../../test/chat.js";
import { MODELS, realThread, runningWith, uniqueSleep } from "../../../../test/support.js";

describe.each([
  [6, ai6],
  [7, ai7],
])("ai %i", (_, ai) => {
  async function setUp(script, options, responseOptions) {
    const made = await realThread(script, options);
    const turns = [];
    const chat = chatOf(ai, async () => {
      turns.push(made.thread.send("Go"));
      return toUIMessageStreamResponse(turns.at(-1), responseOptions);
    });
    const parts = () => chat.lastMessage.parts.filter(({ type }) => type !== "step-start");
    return { ...made, chat, turns, parts };
  }

  test.each(MODELS)("shows reasoning, commands, patches, tools, text and usage, on %s", async (__, kind) => {
    const ping = tool({ name: "ping", description: "Pings", input: { type: "object" }, run: () => "pong" });
    const script = [
      [think("Hm"), shell("true")],
      shell("exit 3"),
      patch({ "a.txt": "A" }),
      callTool("host.ping", { n: 1 }),
      say(["Do", "ne"]),
    ];
    const { chat, parts, thread } = await setUp(script, {
      ...kind,
      thread: { tools: [ping], sandbox: "workspace-write" },
    });
    await chat.sendMessage({ text: "Go" });
    const ran = { type: "dynamic-tool", providerExecuted: true, state: "output-available" };
    expect([chat.error, chat.status]).toEqual([undefined, "ready"]);
    expect(parts()).toMatchObject([
      { type: "reasoning", text: "Hm", state: "done" },
      { ...ran, toolName: "shell", output: { exitCode: 0, output: "" } },
      { ...ran, toolName: "shell", state: "output-error", errorText: expect.stringContaining("Exit code 3") },
      { ...ran, toolName: "apply_patch", input: { changes: [{ path: expect.stringContaining("a.txt") }] } },
      { ...ran, toolName: "ping", input: { n: 1 }, output: "pong" },
      { type: "text", text: "Done", state: "done" },
    ]);
    expect(chat.lastMessage.metadata).toMatchObject({ threadId: thread.id, usage: { totalTokens: 550 } });
  });

  test("shows a message and reasoning that came with no deltas", async () => {
    const { chat, parts } = await setUp([
      [
        outputItem({ type: "reasoning", id: "r", summary: [{ type: "summary_text", text: "Whole thought" }] }),
        outputItem({ type: "message", role: "assistant", id: "m", content: [{ type: "output_text", text: "Whole" }] }),
      ],
    ]);
    await chat.sendMessage({ text: "Go" });
    expect(parts()).toMatchObject([{ text: "Whole thought" }, { text: "Whole", state: "done" }]);
  });

  // Codex itself now and then reports no output for a command that ends at once.
  test("shows a command's output", async () => {
    const item = { type: "commandExecution", id: "c", status: "completed", exitCode: 0, aggregatedOutput: "out\n" };
    const events = ["itemStarted", "itemCompleted"].map((type) => ({ type, item }));
    const turn = Object.assign(Readable.from(events), { outcome: Promise.resolve({ status: "completed" }) });
    const chat = chatOf(ai, () => toUIMessageStreamResponse(turn));
    await chat.sendMessage({ text: "Go" });
    expect(chat.lastMessage.parts.at(-1).output).toEqual({ exitCode: 0, output: "out\n" });
  });

  test("marks the text that a retry replaces", async () => {
    const item = { type: "agentMessage", id: "m", text: "" };
    const events = [
      { type: "itemStarted", item },
      { type: "text", itemId: "m", delta: "4" },
      { type: "retry" },
      { type: "text", itemId: "m", delta: "42" },
    ];
    const turn = Object.assign(Readable.from(events), { outcome: Promise.resolve({ status: "completed" }) });
    const chat = chatOf(ai, () => toUIMessageStreamResponse(turn));
    await chat.sendMessage({ text: "Go" });
    const kept = chat.lastMessage.parts.filter(
      ({ type, providerMetadata }) => type === "text" && !providerMetadata?.codex.discarded,
    );
    expect(kept).toMatchObject([{ text: "42" }]);
  });

  test("gives a failure as the chat's error, in the host's words if it has any", async () => {
    const { chat } = await setUp([httpError(400)], {}, { onError: ({ code }) => `Sorry: ${code}` });
    await chat.sendMessage({ text: "Go" });
    expect([chat.status, chat.error.message]).toEqual(["error", expect.stringMatching(/^Sorry: \w+$/)]);
  });

  test("a reader that goes away stops the turn", async () => {
    const { chat, turns, model } = await setUp([[say("Wait", { phase: "commentary" }), stall()]]);
    const sent = chat.sendMessage({ text: "Go" });
    await model.request(0);
    await chat.stop();
    await sent;
    expect((await turns[0].outcome).status).toBe("interrupted");
  });

  test("a turn that the host stops leaves no part running", async () => {
    const sleep = uniqueSleep();
    const { chat, turns, parts } = await setUp([shell(sleep)]);
    const sent = chat.sendMessage({ text: "Go" });
    await expect.poll(() => runningWith(sleep).includes(sleep) && parts()[0]?.toolName).toBe("shell");
    await turns[0].interrupt();
    await sent;
    expect([chat.error, parts()[0].state, chat.lastMessage.metadata.status]).toEqual([
      undefined,
      "output-error",
      "interrupted",
    ]);
  });
});
