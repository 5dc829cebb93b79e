import { readFileSync } from "node:fs";
import { join } from "node:path";
import { tool } from "@codex-harness/bridge";
import { connect } from "@codex-harness/runtime";
import { callTool, patch, shell, stall } from "@codex-harness/testing";
import { expect, test } from "vitest";
import { listening } from "../../../test/listening.js";
import { closing, gate } from "../../../test/support.js";
import { allText, database, echo, fleet } from "./fleet.fixture.js";

const db = database();

async function onOneServer(script, options) {
  const made = await fleet(db, script, options);
  const { url } = await listening(made);
  return { ...made, url, host: (changes) => made.host({ codex: { url }, ...changes }) };
}

test.each(["still runs", "has ended"])("a drain hands over a turn that %s when the next host comes", async (when) => {
  const held = gate();
  let runs = 0;
  const pay = tool({ name: "pay", description: "Pays", input: { type: "object" }, run: () => `Paid ${++runs}` });
  const made = await onOneServer([callTool("host.pay", {}), [stall(held.promise), "Done"], echo], { tools: [pay] });
  const first = await made.host();
  const waiting = first.chat.send("Pay", { id: "1" });
  await made.model.request(1);
  await first.bridge.drain({ timeoutMs: 50_000 });
  expect((await waiting).queued).toBe(true);

  if (when === "has ended") {
    held.open();
    const [codex, { threadId }] = [
      closing(await connect({ url: made.url })),
      await (await made.host({ maxConcurrentTurns: 0 })).chat.status(),
    ];
    await expect
      .poll(async () => (await codex.request("thread/turns/list", { threadId })).data[0].status)
      .toBe("completed");
  }
  const { chat } = await made.host({ host: { onEvent: held.open } });
  const { text, threadId } = await chat.outcome("1");
  expect(await chat.send("Next")).toMatchObject({ text: "Re: Next", threadId });
  expect({ text, runs, notices: made.notices }).toEqual({ text: "Done", runs: 1, notices: [] });
  expect(made.delivered.map((reply) => reply.text)).toEqual(["Done", "Re: Next"]);
  expect((await chat.transcript()).entries.map(({ type }) => type)).toEqual([
    "user",
    "tool",
    "assistant",
    "user",
    "assistant",
  ]);
});

test.each(["after the takeover", "while nobody owns it"])("a pending approval can be decided %s", async (when) => {
  const asked = [];
  const host = { approve: ({ id }) => asked.push(id) && "pending" };
  const made = await onOneServer([patch({ "made.txt": "ran" }), echo], { host });
  const [first, poster] = [await made.host(), await made.host({ maxConcurrentTurns: 0 })];
  const outcome = poster.chat.send("Go");
  await expect.poll(() => asked).toHaveLength(1);
  await first.bridge.drain();
  if (when === "after the takeover")
    await made.host().then(() => expect.poll(() => asked).toEqual([asked[0], asked[0]]));
  expect(await poster.bridge.decide(asked[0], "allow-once")).toBe(true);
  expect(await poster.bridge.decide(asked[0], "deny")).toBe(false);
  await made.host();
  expect(await outcome).toMatchObject({ status: "completed" });
  expect(readFileSync(join(made.cwd, "made.txt"), "utf8")).toBe("ran\n");
  expect(made.notices).toEqual([]);
});

test("a question is answered by a message that comes while nobody owns the turn", async () => {
  const [asked, options] = [gate(), ["Red", "Blue"].map((label) => ({ label, description: label }))];
  const questions = [{ id: "colour", header: "Colour", question: "Which?", options }];
  const made = await onOneServer([callTool("request_user_input", { questions }), echo], { host: { ask: asked.open } });
  const [first, { chat }] = [await made.host(), await made.host({ maxConcurrentTurns: 0 })];
  const outcome = chat.send("Go");
  await asked.promise;
  await first.bridge.drain();
  await chat.enqueue("Blue");
  await made.host();
  expect((await outcome).text).toContain("Blue");
  expect(made.model.requests).toHaveLength(2);
});

test.each([1, 2])("with %i hosts, a turn goes on after its owner's lease has ended", async (hosts) => {
  const [held, starts] = [gate(), []];
  const host = { onEvent: (_, { type }) => type === "started" && starts.push(type) === 2 && held.open() };
  const made = await onOneServer([[stall(held.promise), "Done"]], { host });
  const { chat } = await made.host();
  await chat.enqueue("Go", { id: "1" });
  await made.model.request(0);
  await expect.poll(made.state).toMatchObject({ job: { batches: [{ state: "taken" }] } });
  if (hosts === 2) await made.host();
  await made.rows("DELETE FROM @members WHERE id IN (SELECT owner FROM @conversations)");
  expect((await chat.outcome("1")).text).toBe("Done");
  expect({ replies: made.delivered.length, requests: made.model.requests.length }).toEqual({ replies: 1, requests: 1 });
});

test("with hooks, a thread that an old owner still has open goes on in a fork", async () => {
  const hooks = { beforeToolCall: () => ({ block: "Guarded" }) };
  const made = await onOneServer(["Remember 42", shell("true"), echo], { hooks });
  const first = await made.host();
  const { threadId } = await first.chat.send("One");
  await closing(await connect({ url: made.url })).request("thread/resume", { threadId });
  await first.bridge.drain();
  const outcome = await (await made.host()).chat.send("Two");
  expect(outcome.error).toBeUndefined();
  expect(outcome).toMatchObject({
    text: expect.stringContaining("Guarded"),
    threadId: expect.not.stringContaining(threadId),
  });
  expect(allText(made.model.requests[1])).toContain("Remember 42");
});

test("a stop of a turn that nobody owns resolves only once a host has stopped it", async () => {
  const made = await onOneServer(() => [stall(), "Never"]);
  const [first, poster] = [await made.host(), await made.host({ maxConcurrentTurns: 0 })];
  await poster.chat.enqueue("Go");
  await made.model.request(0);
  await first.bridge.drain();
  const [codex, { threadId }] = [closing(await connect({ url: made.url })), await poster.chat.status()];
  const statusAtStop = poster.chat
    .stop()
    .then(async () => (await codex.request("thread/turns/list", { threadId })).data[0].status);
  // The poster has had the conversation, and has given it back.
  await expect.poll(made.state).toMatchObject({ mayRunOn: {} });
  await expect.poll(() => made.rows("SELECT FROM @conversations WHERE owner IS NULL")).toHaveLength(1);
  await made.host();
  expect(await statusAtStop).toBe("interrupted");
});
