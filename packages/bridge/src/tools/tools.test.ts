import { createBridge, tool } from "@codex-harness/bridge";
import { callTool, outputItem } from "@codex-harness/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { gate, PIXEL } from "../../../../test/support.js";
import { echo, fakeBridge, realBridge, weather } from "../bridge.fixture.js";

test("a tool is found by search and then runs, and a direct one is always in view", async () => {
  const search = outputItem({ type: "tool_search_call", execution: "client", arguments: { query: "weather" } });
  const clock = tool({
    name: "clock",
    description: "Tells the time",
    direct: true,
    input: z.object({}),
    run: () => "Noon",
  });
  const { chat, model } = await realBridge([search, callTool("host.weather", { city: "Oslo" }), echo], {
    home: { codeMode: false },
    tools: [weather(), clock],
  });
  expect((await chat.send("Go")).text).toBe("Sunny in Oslo");
  const offered = JSON.stringify(model.requests[0].body.tools);
  expect({ direct: offered.includes("Tells the time"), searchable: offered.includes("Tells the weather") }).toEqual({
    direct: true,
    searchable: false,
  });
  expect(JSON.stringify(model.requests[1].body.input.at(-1))).toContain("Tells the weather");
  expect((await chat.transcript()).entries[1]).toMatchObject({
    type: "tool",
    tool: "weather",
    input: { city: "Oslo" },
    success: true,
  });
});

test("a direct tool stays outside code mode", async () => {
  const options = { model: "gpt-5.6-sol", toolNamespace: "bot", tools: [weather({ direct: true })] };
  const { chat, model } = await realBridge([callTool("bot_direct.weather", { city: "Oslo" }), echo], options);
  expect((await chat.send("Go")).text).toBe("Sunny in Oslo");
  expect(JSON.stringify(model.requests[0].body)).toMatch(/"type":"namespace","name":"bot_direct"/);
});

test("an image reaches the model", async () => {
  const run = () => ["Look", { type: "image", mimeType: "image/png", data: Buffer.from(PIXEL, "base64") }];
  const { chat, model } = await realBridge([callTool("host.weather", { city: "Oslo" }), "Seen"], {
    tools: [weather({ run })],
  });
  await chat.send("Go");
  expect(model.requests[1].body.input.at(-1).output.slice(-2)).toMatchObject([
    { text: "Look" },
    { type: "input_image" },
  ]);
});

test("a result reaches the model as text, and a call that goes wrong is a failed result that it reads", async () => {
  const cases = [
    { input: { city: 7 }, told: "not valid at #/city" },
    { input: { city: 7 }, tool: { input: z.object({ city: z.string() }) }, told: "not valid at #/city" },
    { tool: { run: () => Promise.reject(new Error("No forecast")) }, told: "No forecast" },
    { tool: { run: () => new Promise(() => {}), timeoutMs: 20 }, told: "took over 20 ms" },
    { tool: { run: () => ({ degrees: 7 }) }, told: '{"degrees":7}', status: "completed" },
    { tool: { run: () => [1, 2] }, told: "[1,2]", status: "completed" },
    { tool: { run() {} }, told: "Done.", status: "completed" },
  ];
  const calls = cases.map(({ input = { city: "Oslo" } }, at) => callTool(`host.case${at}`, input));
  const tools = cases.map((one, at) => weather({ name: `case${at}`, ...one.tool }));
  const { chat, model } = await realBridge([...calls, "Done"], { tools });
  const { items } = await chat.send("Go");
  expect(model.requests.at(-1).toolOutputs).toEqual(cases.map(({ told }) => expect.stringContaining(told)));
  expect(items.filter(({ type }) => type === "dynamicToolCall")).toMatchObject(
    cases.map(({ status = "failed" }) => ({ status })),
  );
});

test("an interrupt aborts the tool's signal", async () => {
  const running = gate();
  const run = (_, { signal }) => new Promise(() => running.open(signal));
  const { chat } = await realBridge([callTool("host.weather", { city: "Oslo" })], { tools: [weather({ run })] });
  const outcome = chat.send("Go");
  const signal = await running.promise;
  await chat.stop();
  expect({ status: (await outcome).status, aborted: signal.aborted }).toEqual({ status: "interrupted", aborted: true });
});

test("names are checked at registration", async () => {
  for (const name of ["", "a b", "a.b", "mcp__x", "x".repeat(129)]) expect(() => weather({ name })).toThrow(/name/);
  await expect(createBridge({ tools: [weather(), weather({ direct: true })] })).rejects.toThrow(
    "Two tools are named weather",
  );
  await expect(createBridge({ toolNamespace: "web" })).rejects.toThrow("reserved");
  await expect(createBridge({ tools: [weather({ input: { type: "string" } })] })).rejects.toThrow('type "object"');
});

test("a tool call that Codex repeats gets the first result, and does not run again", async () => {
  const runs = [];
  const turn = async (one) => {
    one.begin();
    const call = {
      threadId: one.threadId,
      turnId: one.id,
      callId: "same",
      namespace: "host",
      tool: "weather",
      arguments: { city: "Oslo" },
    };
    await one.peer.request("item/tool/call", call);
    one.finish((await one.peer.request("item/tool/call", call)).result.contentItems[0].text);
  };
  const tools = [weather({ run: (_, { callId }) => `Run ${runs.push(callId)}` })];
  const { chat } = await fakeBridge({ turn }, { tools });
  expect({ text: (await chat.send("Go")).text, runs }).toEqual({ text: "Run 1", runs: [expect.any(String)] });
});
