import { createBridge } from "@codex-harness/bridge";
import { callTool, shell, stall } from "@codex-harness/testing";
import { expect, test } from "vitest";
import { gate } from "../../../../test/support.js";
import { echo, socketBridge, weather } from "../bridge.fixture.js";

test("after a dropped socket the host attaches again, and its tool does not run again", async () => {
  const [runs, running] = [[], gate()];
  const run = (input) => new Promise(() => running.open(runs.push(input)));
  const { chat, drop, delivered } = await socketBridge([callTool("host.weather", { city: "Oslo" }), echo, echo], {
    tools: [weather({ run })],
  });
  const first = chat.send("Go");
  await running.promise.then(drop);
  expect(await first).toMatchObject({ status: "completed", text: expect.stringContaining("result is unknown") });
  expect(await chat.send("Next")).toMatchObject({ text: "Re: Next", threadId: (await first).threadId });
  expect([runs.length, delivered.length]).toEqual([1, 2]);
});

test("an approval outlasts a dropped socket under its id", async () => {
  const [asked, notices] = [[], []];
  const host = { approve: ({ id }) => asked.push(id) && "pending", onNotice: (notice) => notices.push(notice) };
  const { chat, bridge, drop } = await socketBridge([shell("echo ran", { escalate: true }), echo], { host });
  const outcome = chat.send("Go");
  await expect.poll(() => asked).toHaveLength(1);
  drop();
  await expect.poll(() => asked).toEqual([asked[0], asked[0]]);
  expect(await bridge.decide(asked[0], "allow-once")).toBe(true);
  expect([(await outcome).text, notices]).toEqual([expect.stringContaining("ran"), []]);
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
