import { createBridge } from "@codex-harness/bridge";
import { outputItem } from "@codex-harness/testing";
import { describe, expect, test } from "vitest";
import { echo, realBridge, weather } from "../bridge.fixture.js";
import { toolsFingerprint } from "./identity.js";
import { Toolbox } from "./toolbox.js";

describe("the tools of a thread", () => {
  const text = { type: "string" };
  const object = (properties, more) => ({ type: "object", properties, ...more });
  const fingerprintOf = (input) => new Toolbox([weather({ input })], "host", "automatic").fingerprint;

  test("can be reworded and reordered without losing the thread", async () => {
    const made = await realBridge(echo, { tools: [weather(), weather({ name: "more" })] });
    const { threadId } = await made.chat.send("Hi");
    const input = object({ city: { ...text, description: "Where" } }, { title: "Place", required: ["city"] });
    const chat = await made.restart({ tools: [weather({ name: "more" }), weather({ description: "Other.", input })] });
    expect(await chat.send("Again")).toMatchObject({ status: "completed", threadId });
    expect(made.notices).toEqual([]);
  });

  test.each([
    ["a property", (note) => object({ description: { ...text, ...note } })],
    ["a property named like a keyword", (note) => object({ default: note, properties: note })],
    ["items and branches", (note) => object({ list: { items: { anyOf: [note, text] } } })],
    ["a definition", (note) => object({}, { $defs: { title: note } })],
  ])("are the same whatever is said of %s", (_, make) => {
    expect(fingerprintOf(make({ description: "A", title: "B", examples: ["C"] }))).toBe(fingerprintOf(make({})));
  });

  test("are the same in any order of properties", () => {
    const [one, other] = [object({ a: text, b: text }), object({ b: text, a: text })];
    expect(fingerprintOf({ ...one, required: ["a", "b"] })).toBe(fingerprintOf({ ...other, required: ["b", "a"] }));
  });

  test.each([
    ["a property named description", object({ description: text }), object({})],
    ["the type of a property named title", object({ title: text }), object({ title: { type: "number" } })],
    ["a constant", object({ a: { const: { title: "A" } } }), object({ a: { const: { title: "B" } } })],
    ["a choice", object({ a: { enum: [{ description: "A" }] } }), object({ a: { enum: [{ description: "B" }] } })],
  ])("differ by %s", (_, one, other) => {
    expect(fingerprintOf(one)).not.toBe(fingerprintOf(other));
  });

  test("count the bridge's own by name, but a host's tool named message in full", () => {
    const messages = [{ text }, { text, files: text }].map((properties) =>
      weather({ name: "message", direct: true, input: object(properties) }),
    );
    const toolboxes = messages.map((one) => new Toolbox([one], "host", "automatic"));
    const distinct = (builtIn) => new Set(toolboxes.map(({ specs }) => toolsFingerprint(specs, builtIn))).size;
    expect({ own: distinct(["message"]), host: distinct([]) }).toEqual({ own: 1, host: 2 });
    expect(toolboxes[0].fingerprint).not.toBe(toolboxes[1].fingerprint);
  });
});

describe("in code mode", () => {
  const named = (...names) => names.map((name) => weather({ name, run: () => name }));

  test.each([
    ["host", ["get-user", "get_user"], "host__get_user"],
    ["host", ["a", "__a"], "host__a"],
    ["host", ["__heartbeat_respond"], "host__heartbeat_respond"],
    ["bot_", ["-a", "_a"], "bot__a"],
    ["my-bot", ["a", "_-a"], "my_bot__a"],
  ])("the tools %s %j would collide, and are refused", async (toolNamespace, names, shared) => {
    await expect(createBridge({ toolNamespace, tools: named(...names) })).rejects.toMatchObject({
      code: "invalid_option",
      message: expect.stringContaining(shared),
    });
  });

  test("similar names that are accepted each reach their own tool", async () => {
    const direct = ["get-user", "get_user"].map((name) => weather({ name, direct: true }));
    const input = `const calls = [tools.host__a, tools.host_a, tools.host___a, tools.host__A];
      for (const call of calls) text(await call({ city: "Oslo" }));`;
    const { chat } = await realBridge([outputItem({ type: "custom_tool_call", name: "exec", input }), echo], {
      model: "gpt-5.6-sol",
      tools: [...named("a", "_a", "-a", "A"), ...direct],
    });
    expect((await chat.send("Go")).text.split("\n").slice(-4)).toEqual(["a", "_a", "-a", "A"]);
  });
});
