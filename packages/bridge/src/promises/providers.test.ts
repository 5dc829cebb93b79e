// A conversation goes on with a provider that has other habits than OpenAI's.
import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { callTool, httpError, outputItem, shell, usage } from "@codex-harness/testing";
import { expect, test } from "vitest";
import { gate, logger, PIXEL, rolloutsOf } from "../../../../test/support.js";
import { allText, echo, pidsIn, realBridge, weather } from "../bridge.fixture.js";

const llama = (habits, config) => ({ codeMode: false, config: { model: "llama", ...config }, habits });
const oslo = callTool("host.weather", { city: "Oslo" });

test("repeated ids, no usage, plain functions and commentary leave nothing out", async () => {
  const ids = [];
  const heartbeat = callTool("host.heartbeat_respond", { notify: true, text: "News" });
  const { chat, model, delivered } = await realBridge([oslo, oslo, echo, oslo, echo, heartbeat, "Done"], {
    home: llama({ repeatsIds: true, noUsage: true, plainFunctionsOnly: true, commentaryOnly: true }),
    tools: [weather({ run: (_, { callId }) => `Forecast ${ids.push(callId)}` })],
  });
  await chat.send("Twice");
  expect(await chat.send("Again")).toMatchObject({ status: "completed", usage: { totalTokens: 0 } });
  await chat.heartbeat();
  const recorded = (await chat.transcript()).entries.filter(({ tool }) => tool === "weather");
  expect({ said: delivered.map(({ text }) => text), ids: new Set(ids).size }).toEqual({
    said: ["Forecast 2", "Forecast 3", "News"],
    ids: 3,
  });
  expect(recorded.map(({ callId }) => callId)).toEqual(ids);
  expect(allText(model.requests.at(-1))).not.toMatch(/ALL_TOOLS|tools\.host__/);
});

test("a cut call does not get the result of an earlier one with its id", async () => {
  const [log, asked] = [logger(), gate()];
  const { chat, model, codexHome } = await realBridge([oslo, shell("echo hi"), "Done"], {
    home: llama({ repeatsIds: true, plainFunctionsOnly: true }),
    logger: log,
    tools: [weather()],
    hooks: { beforeToolCall: ({ kind }) => (kind === "shell" ? new Promise(asked.open) : undefined) },
  });
  const sent = chat.send("Go");
  await asked.promise;
  await expect.poll(() => Object.values(rolloutsOf(codexHome)).join()).toContain("echo hi");
  process.kill(pidsIn(log)[0], "SIGKILL");
  expect((await sent).status).toBe("completed");
  expect(model.requests[2].toolOutputs).toEqual(["Sunny in Oslo", expect.stringContaining("may have taken effect")]);
});

test("a change of model keeps the tools in reach, and the thread where it can", async () => {
  const script = ({ prompt, toolOutput }) => toolOutput ?? (prompt.includes("Weather") ? oslo : "Hello");
  const home = { codeMode: false, habits: { plainFunctionsOnly: true } };
  const { chat, notices } = await realBridge(script, { home, tools: [weather()] });
  await chat.send("Hi");
  await chat.configure({ model: "llama" });
  const { text, threadId } = await chat.send("Weather");
  expect({ text, notices }).toMatchObject({ text: "Sunny in Oslo", notices: [{ type: "toolsChanged" }] });
  await chat.configure({ model: "gpt-5.5" });
  expect(await chat.send("Weather")).toMatchObject({ text, threadId });

  const toolless = (await realBridge(script, { home })).chat;
  const first = await toolless.send("Hi");
  await toolless.configure({ model: "llama" });
  expect(await toolless.send("Hi")).toMatchObject({ status: "completed", threadId: first.threadId });
});

const brokenCall = outputItem({ type: "function_call", name: "update_plan", arguments: '{"plan": [' });
const parsesCalls = (request) => {
  if (request.body.input.some((item) => item.arguments?.endsWith("["))) return httpError(400);
  return request.prompt === "Bad" ? brokenCall : echo(request);
};
const image = [
  { type: "text", text: "Look" },
  { type: "image", url: `data:image/png;base64,${PIXEL}` },
];

test.each([
  ["a full window", { home: llama({ windowTokens: 20_000 }), bad: "word ".repeat(20_000) }],
  ["a broken tool call", { home: llama({}), script: parsesCalls, bad: "Bad" }],
  ["an image for a text-only model", { home: llama({ textOnly: true }), bad: image }],
  [
    "a gateway that cannot compact",
    {
      home: llama({ noCompaction: true }, { model_auto_compact_token_limit: 50_000 }),
      script: (request) => [echo(request), usage(request.prompt === "Long" ? 60_000 : 100, 10)],
      bad: "Long",
    },
  ],
])("after %s, the conversation answers again within two messages", async (_, { home, script = echo, bad }) => {
  const { chat, model, notices } = await realBridge(script, { home, logger: logger() });
  await chat.send("Remember Oslo");
  await chat.send(bad);
  await chat.send("One");
  expect(await chat.send("Two")).toMatchObject({ status: "completed", text: "Re: Two" });
  expect(allText(model.requests.at(-1))).toContain("Remember Oslo");
  expect(notices).toContainEqual(expect.objectContaining({ type: "historyRefused", replaced: true }));
});

test("a new login takes effect with the next message, in the same thread", async () => {
  const { chat, codexHome } = await realBridge(({ headers }) => headers.authorization, {
    home: { provider: { env_key: "PROVIDER_KEY" } },
    codex: { env: { PROVIDER_KEY: "made-up-old" } },
  });
  const { text, threadId } = await chat.send("Hi");
  appendFileSync(join(codexHome, ".env"), "PROVIDER_KEY=made-up-new\n");
  expect({ text, next: await chat.send("Hi") }).toMatchObject({
    text: "Bearer made-up-old",
    next: { text: "Bearer made-up-new", threadId },
  });
});
