import { stall } from "@codex-harness/testing";
import { describe, expect, test } from "vitest";
import { gate } from "../../../../test/support.js";
import { allText, caughtUp, echo, linesOf, realBridge, steerWatch } from "../bridge.fixture.js";

describe("messages during a turn", () => {
  async function during(options) {
    const held = gate();
    const made = await realBridge(echo, options);
    made.model.enqueue([stall(held.promise), "First"]);
    const first = made.chat.send("One");
    await made.model.request(0);
    return { ...made, first, held };
  }

  test.each([
    ["followup", ["Re: Two", "Re: Three"]],
    ["collect", ["Re: Two\nThree", "Re: Two\nThree"]],
  ])("wait under %s", async (queueMode, texts) => {
    const { chat, held } = await during({ queueMode });
    const later = Promise.all([chat.send("Two"), chat.send("Three")]);
    await caughtUp(chat).then(held.open);
    expect((await later).map(({ text }) => text)).toEqual(texts);
  });

  test("are steered in as one", async () => {
    const { steered, codex } = steerWatch();
    const profiled = gate();
    const profile = () => profiled.promise;
    const { chat, delivered } = await realBridge((request) => [stall(steered), echo(request)], { codex, profile });
    const first = chat.send("One", { queueMode: "followup" });
    await caughtUp(chat);
    // Both wait when the turn starts, however slow the store is.
    const later = [chat.send("Two"), chat.send("Three")];
    await caughtUp(chat).then(profiled.open);
    const outcomes = await Promise.all([first, ...later]);
    expect(new Set(outcomes.map(({ turnId }) => turnId)).size).toBe(1);
    expect(delivered.at(-1).text).toMatch(/Two\nThree$/);
    expect((await linesOf(chat)).filter((line) => line.startsWith("user"))).toEqual([
      "user: One",
      "user: Two",
      "user: Three",
    ]);
  });

  test("that are bad fail alone, and those too long to share a turn get one each", async () => {
    const { chat, held, model } = await during({ queueMode: "collect" });
    model.enqueue("Two", "Three");
    const inputs = ["a".repeat(600_000), "x".repeat(1_100_000), { text: "No type" }, "b".repeat(600_000)];
    const later = Promise.all(inputs.map((input) => chat.send(input)));
    await caughtUp(chat).then(held.open);
    expect((await later).map(({ status, error }) => error?.code ?? status)).toEqual([
      "completed",
      "input_too_large",
      "invalid_option",
      "completed",
    ]);
  });

  test("come back undelivered after a stop", async () => {
    const { chat, first, model } = await during({ steerQuietMs: 60_000 });
    const later = [chat.send("Steered"), chat.send("Queued", { queueMode: "followup" })];
    await chat.stop();
    const { status, undelivered } = await first;
    expect({ status, undelivered }).toEqual({ status: "interrupted", undelivered: undefined });
    expect(await Promise.all(later)).toMatchObject(Array(2).fill({ status: "interrupted", undelivered: true }));
    await chat.send("After");
    expect(allText(model.requests.at(-1))).not.toContain("Queued");
  });
});
