// What a conversation promises, whichever ledger stands under it.
import { createBridge, fileStore } from "@codex-harness/bridge";
import { postgresStore } from "@codex-harness/postgres";
import { callTool, stall } from "@codex-harness/testing";
import { describe, expect, test } from "vitest";
import { closing, folder, home } from "../../../test/support.js";
import { database, echo } from "./fleet.fixture.js";

const db = database();
const STORES = {
  "one process": () => fileStore(folder()),
  PostgreSQL: () => postgresStore({ connectionString: db.url, schema: db.schema() }),
};

describe.each(Object.entries(STORES))("the ledger of %s", (_, makeStore) => {
  async function setUp(script, options) {
    const { codexHome, cwd, model } = await home(script);
    const [store, delivered] = [makeStore(), []];
    const made = { model, delivered };
    made.start = async (changes) => {
      await made.bridge?.close();
      const host = { deliver: (__, reply) => delivered.push(reply), ...changes?.host };
      made.bridge = closing(
        await createBridge({ store, cwd, codex: { codexHome }, queueMode: "followup", ...changes, host }),
      );
      made.chat = made.bridge.conversation("\0 room \ud800");
      return made.chat;
    };
    await made.start(options);
    return made;
  }

  test("runs what waited in order after a restart, and an id only once", async () => {
    const made = await setUp(echo, { maxConcurrentTurns: 0 });
    const waiting = ["1", "2", "3"].map((id) => made.chat.send(`\0${id}`, { id }));
    await made.chat.enqueue("Again", { id: "1" });
    const chat = await made.start();
    expect((await Promise.all(waiting)).map(({ queued }) => queued)).toEqual([true, true, true]);
    expect((await chat.outcome("3")).text).toBe("Re: \u00003");
    expect((await (await made.start()).send("Again", { id: "2" })).text).toBe("Re: \u00002");
    expect(made.delivered.flatMap(({ inReplyTo }) => inReplyTo)).toEqual(["1", "2", "3"]);
    expect(await made.bridge.conversations()).toEqual([chat.id]);
  });

  test("delivers a reply that one bridge could not, under the same id", async () => {
    const tried = [];
    const made = await setUp(echo, { host: { deliver: (__, { id }) => Promise.reject(new Error(tried.push(id))) } });
    expect((await made.chat.send("Hi", { id: "1" })).deliveryError.code).toBe("delivery_failed");
    await made.start();
    await expect.poll(() => made.delivered).toMatchObject([{ id: tried[0], text: "Re: Hi" }]);
  });

  test("stops a turn and what waits, and takes back one message", async () => {
    const { chat, model } = await setUp([stall(), echo]);
    const [first, taken] = [chat.send("One"), new AbortController()];
    await model.request(0);
    const [second, third] = [chat.send("Two", { signal: taken.signal }), chat.send("Three")];
    await chat.status().then(() => taken.abort());
    expect((await second).undelivered).toBe(true);
    await chat.stop();
    expect([(await first).status, (await third).undelivered]).toEqual(["interrupted", true]);
    expect((await chat.send("Four")).text).toBe("Re: Four");
  });

  test("settles a question once", async () => {
    const options = [
      { label: "Red", description: "Warm" },
      { label: "Blue", description: "Cold" },
    ];
    const ask = callTool("request_user_input", {
      questions: [{ id: "colour", header: "Colour", question: "Which?", options }],
    });
    const asked = [];
    const { chat, bridge } = await setUp([ask, echo], { host: { ask: ({ id }) => asked.push(id) } });
    const outcome = chat.send("Ask");
    await expect.poll(() => asked).toHaveLength(1);
    expect([await bridge.answer(asked[0], "2"), await bridge.answer(asked[0], "1")]).toEqual([true, false]);
    expect((await outcome).text).toContain("Blue");
  });

  test("keeps settings and runs tasks in line, and a forget leaves nothing", async () => {
    const { chat, bridge } = await setUp(echo);
    await chat.configure({ effort: "low", maxSteps: 5 });
    await chat.configure({ effort: undefined });
    expect(await chat.status()).toMatchObject({ effort: undefined, maxSteps: 5 });
    const outcomes = await Promise.all([chat.send("One", { id: "1" }), chat.compact(), chat.heartbeat()]);
    expect(outcomes.map(({ status }) => status)).toEqual(["completed", "completed", "completed"]);
    await chat.forget();
    expect(await bridge.conversations()).toEqual([]);
    expect((await chat.send("New", { id: "1" })).text).toBe("Re: New");
  });
});
