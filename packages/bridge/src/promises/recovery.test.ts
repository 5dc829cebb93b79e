// No conversation dies for good.
import { randomUUID } from "node:crypto";
import { appendFileSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { httpError, stall, streamError } from "@codex-harness/testing";
import { expect, test } from "vitest";
import { configOf, folder, gate, PIXEL, rolloutsOf } from "../../../../test/support.js";
import { allText, caughtUp, echo, newStore, realBridge, socketBridge, withCommits } from "../bridge.fixture.js";
import { NEW_STATE } from "../state/state.js";
import { Toolbox } from "../tools/toolbox.js";

const rolloutIn = ({ codexHome }) => join(codexHome, "sessions", Object.keys(rolloutsOf(codexHome))[0]);

test("of messages that share a turn, only the bad ones fail", async () => {
  const held = gate();
  const { chat, model } = await realBridge([[stall(held.promise), "First"], echo], { queueMode: "collect" });
  void chat.send("One");
  await model.request(0);
  const missing = { type: "localImage", path: join(folder(), "a.png") };
  const later = [{ type: "image", url: PIXEL }, missing, "Text"].map((input) => chat.send(input));
  await caughtUp(chat).then(held.open);
  expect((await Promise.all(later)).map(({ text, error }) => error?.code ?? text)).toEqual([
    "invalid_option",
    "invalid_option",
    "Re: Text",
  ]);
});

test("a rollout that is damaged or gone comes back from the store", async () => {
  const made = await realBridge(echo);
  const { threadId } = await made.chat.send("Remember 42");
  const damages = [
    (path) => writeFileSync(path, `${readFileSync(path, "utf8").split("\n")[0]}\n`),
    (path) => writeFileSync(path, Buffer.from([255, 254, 10])),
    rmSync,
  ];
  for (const damage of damages) {
    await made.bridge.close();
    damage(rolloutIn(made));
    expect(await (await made.restart()).send("Next")).toMatchObject({ text: "Re: Next", threadId });
    expect(allText(made.model.requests.at(-1))).toContain("Re: Remember 42");
  }
  expect(made.notices).toEqual([]);
});

test("a huge thread goes to the store and back in pieces, and a stop ends a slow restore", async () => {
  const [MIB, moved, reading, link] = [2 ** 20, [], gate(), gate()];
  const note = (records) => moved.push(records.reduce((sum, { bytes }) => sum + (bytes?.length ?? 0), 0));
  const store = withCommits(newStore(), ({ records }, commit) => note(records) && commit());
  const records = async (id, query) => {
    if (query.kind === "rollout") await (reading.open() ?? link.promise);
    const found = await store.records(id, query);
    return note(found) && found;
  };
  const made = await realBridge(echo, { store: { ...store, records } });
  const { threadId } = await made.chat.send("Remember 42");
  // Codex skips a blank line, however long.
  appendFileSync(rolloutIn(made), `${" ".repeat(2.5 * MIB)}\n`.repeat(8));
  await made.chat.send("Remember 43");
  await made.bridge.close();
  rmSync(rolloutIn(made));

  const chat = await made.restart();
  const stopped = chat.send("Never");
  await reading.promise.then(chat.stop);
  expect(await stopped).toMatchObject({ undelivered: true });
  link.open();
  expect(await chat.send("Next")).toMatchObject({ text: "Re: Next", threadId });
  expect(allText(made.model.requests.at(-1))).toMatch(/Re: Remember 42.*Re: Remember 43/s);
  expect(statSync(rolloutIn(made)).size).toBeGreaterThan(20 * MIB);
  expect(Math.max(...moved)).toBeLessThan(13 * MIB);
});

test("after a history has overflowed the window, it goes on from the transcript", async () => {
  const { chat, model, notices } = await realBridge(["Noted", streamError("context_length_exceeded"), echo]);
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

test("where threads are not replaced, one that was never saved still is, and one that is gone is an error", async () => {
  const made = await socketBridge(echo, { replaceThreads: false });
  const state = {
    ...NEW_STATE,
    thread: { id: randomUUID(), tools: new Toolbox([], "host", "automatic").fingerprint, hadTurn: false },
  };
  await made.store.adopt("room", {
    state,
    summary: { activity: "idle", held: [] },
    activeAt: 0,
    commands: [],
    records: [],
  });
  const { text, threadId } = await made.chat.send("Hi");
  expect({ text, notices: made.notices }).toEqual({ text: "Re: Hi", notices: [] });

  const chat = await made.restart();
  await made.bridge.request("thread/delete", { threadId });
  expect((await chat.send("Again")).error.code).toBe("thread_not_found");
});
