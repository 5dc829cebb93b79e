import { createBridge, tool } from "@codex-harness/bridge";
import { callTool, outputItem } from "@codex-harness/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { gate, PIXEL } from "../../../../test/support.js";
import { echo, realBridge, weather } from "../bridge.fixture.js";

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
  expect([offered.includes("Tells the time"), offered.includes("Tells the weather")]).toEqual([true, false]);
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

test.each([
  [{ city: 7 }, {}, "not valid at #/city"],
  [{ city: 7 }, { input: z.object({ city: z.string() }) }, "not valid at #/city"],
  [{ city: "Oslo" }, { run: () => Promise.reject(new Error("No forecast")) }, "No forecast"],
  [{ city: "Oslo" }, { run: () => new Promise(() => {}), timeoutMs: 20 }, "took over 20 ms"],
])("a call that goes wrong is a failed result that the model reads: %#", async (input, changes, message) => {
  const { chat } = await realBridge([callTool("host.weather", input), echo], { tools: [weather(changes)] });
  const { text, items } = await chat.send("Go");
  expect(text).toContain(message);
  expect(items).toContainEqual(expect.objectContaining({ type: "dynamicToolCall", status: "failed" }));
});

test.each([
  [{ degrees: 7 }, '{"degrees":7}'],
  [[1, 2], "[1,2]"],
  [undefined, "Done."],
])("the result %j reaches the model as text", async (result, text) => {
  const { chat } = await realBridge([callTool("host.weather", { city: "Oslo" }), echo], {
    tools: [weather({ run: () => result })],
  });
  expect((await chat.send("Go")).text).toBe(text);
});

test.each([
  [{ hooks: { beforeToolcall() {} } }, "beforeToolcall is not an option. Did you mean beforeToolCall?"],
  [{ hooks: { beforeTool() {} } }, "beforeTool is not an option"],
  [{ hooks: { toolResultMiddleware() {} } }, "Give a list"],
  [{ tool: [] }, "Did you mean tools?"],
  [{ codex: { codexHome: "/", codexpath: "x" } }, "Did you mean codexPath?"],
  [{ store: "folder" }, "store is a string. Give an object."],
  [{ turnTimeout: 5 }, "Did you mean turnTimeoutMs?"],
  [{ workspace: "/no/such" }, "not a folder"],
])("the slip %j is refused at once", async (options, message) => {
  await expect(createBridge(options)).rejects.toThrow(message);
});

test("an interrupt aborts the tool's signal", async () => {
  const running = gate();
  const run = (_, { signal }) => new Promise(() => running.open(signal));
  const { chat } = await realBridge([callTool("host.weather", { city: "Oslo" })], { tools: [weather({ run })] });
  const outcome = chat.send("Go");
  const signal = await running.promise;
  await chat.stop();
  expect([(await outcome).status, signal.aborted]).toEqual(["interrupted", true]);
});

test("names are checked at registration", async () => {
  for (const name of ["", "a b", "a.b", "mcp__x", "x".repeat(129)]) expect(() => weather({ name })).toThrow(/name/);
  await expect(createBridge({ tools: [weather(), weather({ direct: true })] })).rejects.toThrow(
    "Two tools are named weather",
  );
  await expect(createBridge({ toolNamespace: "web" })).rejects.toThrow("reserved");
  await expect(createBridge({ tools: [weather({ input: { type: "string" } })] })).rejects.toThrow('type "object"');
});
