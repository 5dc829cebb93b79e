// No conversation dies for good.
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { httpError, stall, streamError } from "@codex-harness/testing";
import { expect, test } from "vitest";
import { configOf, folder, gate, PIXEL, rolloutsOf } from "../../../../test/support.js";
import { allText, echo, realBridge } from "../bridge.fixture.js";

test("of messages that share a turn, only the bad ones fail", async () => {
  const held = gate();
  const { chat, model } = await realBridge([[stall(held.promise), "First"], echo], { queueMode: "collect" });
  const path = join(folder({ "a.png": Buffer.from(PIXEL, "base64") }), "a.png");
  void chat.send("One");
  await model.request(0);
  const later = [{ type: "image", url: PIXEL }, { type: "localImage", path }, "Text"].map((input) => chat.send(input));
  await chat.configure({});
  rmSync(path);
  held.open();
  expect((await Promise.all(later)).map(({ text, error }) => error?.code ?? text)).toEqual([
    "invalid_option",
    "invalid_option",
    "Re: Text",
  ]);
});

test.each([
  ["empty", (path) => writeFileSync(path, "")],
  ["cut after its first line", (path) => writeFileSync(path, `${readFileSync(path, "utf8").split("\n")[0]}\n`)],
  ["overwritten", (path) => writeFileSync(path, Buffer.from([255, 254, 10]))],
])("after a rollout that is %s, it goes on from the transcript", async (_, damage) => {
  const made = await realBridge(echo);
  const { threadId } = await made.chat.send("Remember 42");
  await made.bridge.close();
  damage(join(made.codexHome, "sessions", Object.keys(rolloutsOf(made.codexHome))[0]));
  expect((await (await made.restart()).send("Next")).text).toBe("Re: Next");
  expect(allText(made.model.requests[1])).toContain("Remember 42");
  expect(made.notices).toMatchObject([{ type: "threadGone", threadId, replaced: true }]);
});

test.each([
  ["encrypted content", httpError(400, { error: { code: "invalid_encrypted_content", message: "Not verified" } })],
  [
    "an image",
    httpError(400, { error: { code: "invalid_value", param: "input[3].content[1].image_url", message: "Bad" } }),
  ],
  ["its length", streamError("context_length_exceeded")],
])("after the API has refused a history for %s, it goes on from the transcript", async (_, refusal) => {
  const { chat, model, notices } = await realBridge(["Noted", refusal, echo]);
  const { threadId } = await chat.send("Remember 42");
  expect((await chat.send("paste ".repeat(100_000))).status).toBe("failed");
  expect(await chat.send("Next")).toMatchObject({ text: "Re: Next", threadId: expect.not.stringContaining(threadId) });
  expect(allText(model.requests[2])).toContain("Remember 42");
  expect(allText(model.requests[2]).length).toBeLessThan(100_000);
  expect(notices).toMatchObject([{ type: "historyRefused", threadId, replaced: true }]);
});

test("a refusal of anything but the history keeps the thread", async () => {
  const { chat } = await realBridge([httpError(400, { error: { param: "reasoning.effort", message: "Bad" } }), echo]);
  const { threadId } = await chat.send("One");
  expect(await chat.send("Two")).toMatchObject({ status: "completed", threadId });
});

test("after its provider was renamed, it goes on with the home's", async () => {
  const made = await realBridge(echo);
  const { threadId } = await made.chat.send("One");
  await made.bridge.close();
  writeFileSync(join(made.codexHome, "config.toml"), configOf(made).replaceAll("scripted", "renamed"));
  expect(await (await made.restart()).send("Two")).toMatchObject({ text: "Re: Two", threadId });
});

test("a thread that was never saved is replaced, even where threads are not", async () => {
  const abort = new AbortController();
  const hooks = { llmInput: () => abort.abort() };
  const made = await realBridge(echo, { replaceThreads: false, hooks });
  expect((await made.chat.send("Never", { signal: abort.signal })).undelivered).toBe(true);
  expect((await (await made.restart()).send("Hi")).text).toBe("Re: Hi");

  await made.bridge.close();
  rmSync(join(made.codexHome, "sessions"), { recursive: true });
  expect((await (await made.restart()).send("Again")).error.code).toBe("thread_not_found");
});
