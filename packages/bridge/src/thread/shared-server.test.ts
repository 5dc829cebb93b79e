import { createBridge } from "@codex-harness/bridge";
import { callTool, shell, stall } from "@codex-harness/testing";
import { describe, expect, test } from "vitest";
import { gate, runningWith, uniqueSleep } from "../../../../test/support.js";
import { caughtUp, echo, socketBridge, weather } from "../bridge.fixture.js";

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
  expect({ runs: runs.length, replies: delivered.length }).toEqual({ runs: 1, replies: 2 });
});

test("an approval outlasts a dropped socket under its id", async () => {
  const [asked, notices] = [[], []];
  const host = { approve: ({ id }) => asked.push(id) && "pending", onNotice: (notice) => notices.push(notice) };
  const { chat, bridge, drop } = await socketBridge([shell("echo ran", { escalate: true }), echo], {
    host,
    isolate: false,
  });
  const outcome = chat.send("Go");
  await expect.poll(() => asked).toHaveLength(1);
  drop();
  await expect.poll(() => asked).toEqual([asked[0], asked[0]]);
  expect(await bridge.decide(asked[0], "allow-once")).toBe(true);
  expect({ text: (await outcome).text, notices }).toEqual({ text: expect.stringContaining("ran"), notices: [] });
});

test("a turn whose stop is never confirmed costs the binding", async () => {
  const passes = ({ method }) => method !== "turn/interrupt";
  const { chat, model, notices } = await socketBridge([stall(), echo], { passes, codex: { interruptGraceMs: 100 } });
  const lost = chat.send("Go");
  await model.request(0).then(chat.stop);
  const { status, threadId } = await lost;
  expect({ status, notices }).toMatchObject({ status: "lost", notices: [{ type: "threadDetached", threadId }] });
  expect(await chat.send("Next")).toMatchObject({ text: "Re: Next", threadId: expect.not.stringContaining(threadId) });
});

test("hooks are relayed from a server on this machine that runs them, and from no other", async () => {
  const hooks = { beforeToolCall: () => ({ block: "Blocked here" }) };
  expect((await (await socketBridge([shell("true"), echo], { hooks })).chat.send("Go")).text).toContain("Blocked here");
  const off = await socketBridge([], { hooks, home: { config: { features: { hooks: false } } } });
  expect((await off.chat.send("Go")).error.code).toBe("hooks_untrusted");
  await expect(createBridge({ codex: { url: "wss://host.invalid" }, hooks })).rejects.toThrow("another machine");
});

describe("between two owners", () => {
  test("a text that comes while nobody follows the turn answers its question", async () => {
    const asked = [];
    const questions = [{ id: "q", header: "Side", question: "Which?", options: [{ label: "North", description: "" }] }];
    const made = await socketBridge([callTool("request_user_input", { questions }), echo], {
      host: { ask: (question) => asked.push(question) },
    });
    await made.chat.enqueue("Go", { id: "m" });
    await expect.poll(() => asked).toHaveLength(1);
    await made.bridge.drain({ timeoutMs: 0 });
    await (await made.restart({ maxConcurrentTurns: 0 })).enqueue("South", { id: "answer" });
    await caughtUp(made.chat);
    const chat = await made.restart();
    const outcome = await chat.outcome("m");
    expect(JSON.parse(outcome.text).answers).toEqual({ q: { answers: ["South"] } });
    expect(await chat.outcome("answer")).toEqual({ ...outcome, items: [] });
    expect(asked).toHaveLength(1);
  });

  test("the new one's stop ends a command that the old one's turn left", async () => {
    const [command, attached] = [uniqueSleep(), gate()];
    const made = await socketBridge([shell(command, { waitMs: 250 }), stall()]);
    await made.chat.enqueue("Go", { id: "m" });
    await made.model.request(1);
    const chat = await made.restart({ host: { onEvent: (_, { type }) => type === "started" && attached.open() } });
    await attached.promise;
    await expect.poll(() => runningWith(command)).toContain(command);
    await chat.stop();
    expect((await chat.outcome("m")).status).toBe("interrupted");
    await expect.poll(() => runningWith(command)).toEqual([]);
  });
});
