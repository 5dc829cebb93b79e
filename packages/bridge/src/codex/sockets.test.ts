import { createBridge } from "@codex-harness/bridge";
import { callTool, shell, stall } from "@codex-harness/testing";
import { expect, test } from "vitest";
import { gate } from "../../../../test/support.js";
import { echo, socketBridge, weather } from "../bridge.fixture.js";

test("a dropped socket loses the turn, and its host tool does not run again", async () => {
  const [runs, running] = [[], gate()];
  const run = (input) => new Promise(() => running.open(runs.push(input)));
  const { chat, drop, model } = await socketBridge([callTool("host.weather", { city: "Oslo" }), echo], {
    tools: [weather({ run })],
  });
  const lost = chat.send("Go");
  await running.promise.then(drop);
  expect(await lost).toMatchObject({ status: "lost", error: { retryable: true } });
  expect(await chat.send("Next")).toMatchObject({ text: "Re: Next", threadId: (await lost).threadId });
  expect([runs.length, model.requests.length]).toEqual([1, 2]);
});

test("a turn whose stop is never confirmed costs the binding", async () => {
  const passes = ({ method }) => method !== "turn/interrupt";
  const { chat, model, notices } = await socketBridge([stall(), echo], { passes, codex: { interruptGraceMs: 100 } });
  const lost = chat.send("Go");
  await model.request(0).then(chat.stop);
  const { status, threadId } = await lost;
  expect([status, notices]).toMatchObject(["lost", [{ type: "threadDetached", threadId }]]);
  expect(await chat.send("Next")).toMatchObject({ text: "Re: Next", threadId: expect.not.stringContaining(threadId) });
});

test("hooks are relayed from a server on this machine that runs them, and from no other", async () => {
  const hooks = { beforeToolCall: () => ({ block: "Blocked here" }) };
  expect((await (await socketBridge([shell("true"), echo], { hooks })).chat.send("Go")).text).toContain("Blocked here");
  const off = await socketBridge([], { hooks, home: { config: { features: { hooks: false } } } });
  expect((await off.chat.send("Go")).error.code).toBe("hooks_untrusted");
  await expect(createBridge({ codex: { url: "wss://host.invalid" }, hooks })).rejects.toThrow("another machine");
});
