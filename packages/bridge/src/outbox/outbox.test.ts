import { existsSync, readFileSync } from "node:fs";
import { callTool, say, think } from "@codex-harness/testing";
import { describe, expect, test } from "vitest";
import { gate } from "../../../../test/support.js";
import { caughtUp, fakeBridge, linesOf, newStore, realBridge, textsOf, withCommits } from "../bridge.fixture.js";

const turn = (one) => one.begin() ?? one.finish("Said");

describe("delivery", () => {
  test("streams, and mirrors the turn without its commentary", async () => {
    const plan = callTool("update_plan", { plan: [{ step: "Look", status: "in_progress" }] });
    const deltas = [];
    const script = [[think("Hm"), say("Wait", { phase: "commentary" }), plan], say(["Do", "ne"])];
    const config = { tools: { update_plan: { enabled: true } } };
    const { chat } = await realBridge(script, {
      home: { config },
      host: { onEvent: (_, event) => event.type === "text" && deltas.push(event.delta) },
    });
    await chat.send("Go");
    expect(deltas).toEqual(["Wait", "Do", "ne"]);
    expect(await linesOf(chat)).toEqual(["user: Go", "reasoning: Hm", "plan: [inProgress] Look", "assistant: Done"]);
  });

  test("under message_tool is only what the agent sends", async () => {
    const script = [callTool("host_direct.message", { action: "send", text: "Public" }), "Private"];
    const { chat, delivered } = await realBridge(script, { visibleReplies: "message_tool" });
    expect((await chat.send("Go")).text).toBe("Private");
    expect(delivered).toMatchObject([{ text: "Public", media: [] }]);
  });

  test("of a generated image needs no text, and forget erases the image", async () => {
    const provider = { http_headers: { "x-openai-actor-authorization": "test" } };
    const { chat, delivered } = await realBridge([callTool("image_gen.imagegen", { prompt: "A dot" }), []], {
      home: { provider },
    });
    await chat.send("Draw");
    expect(delivered).toMatchObject([{ text: "", media: [expect.stringMatching(/\.png$/)] }]);
    expect(readFileSync(delivered[0].media[0]).subarray(1, 4).toString()).toBe("PNG");
    await chat.forget();
    expect(existsSync(delivered[0].media[0]), delivered[0].media[0]).toBe(false);
  });

  test.each([() => Promise.reject(new Error("Offline")), () => new Promise(() => {})])(
    "that fails is in the outcome, and the reply in the transcript: %#",
    async (deliver) => {
      const { chat } = await fakeBridge({ turn }, { host: { deliver }, deliveryTimeoutMs: 20 });
      expect(await chat.send("Go")).toMatchObject({
        status: "completed",
        deliveryError: { code: "delivery_failed", retryable: true },
      });
      expect((await linesOf(chat)).at(-1)).toBe("assistant: Said");
    },
  );

  test("waits for a host that has deliver", async () => {
    const made = await fakeBridge({ turn }, { host: { deliver: () => Promise.reject(new Error("Offline")) } });
    await made.chat.send("Go", { id: "m" });
    await (await made.restart({ host: { deliver: undefined } })).send("Unheard");
    await made.restart({ host: {} });
    await expect.poll(() => made.delivered).toMatchObject([{ inReplyTo: ["m"], text: "Said" }]);
  });

  test("waits for the commit, so a store that fails costs no reply and doubles none", async () => {
    let failures = 0;
    const store = withCommits(newStore(), ({ records }, commit) =>
      records.some(({ kind }) => kind === "reply") && failures++ === 0
        ? Promise.reject(new Error("Disk full"))
        : commit(),
    );
    const { chat, delivered, notices } = await realBridge(() => "Said", { store });
    expect(await chat.send("Go")).toMatchObject({ status: "completed", text: "Said" });
    expect({ delivered: textsOf(delivered), lines: await linesOf(chat) }).toEqual({
      delivered: ["Said"],
      lines: ["user: Go", "assistant: Said"],
    });
    expect(notices).toContainEqual(expect.objectContaining({ type: "storeFailed" }));
  });
});

describe("onOutcome", () => {
  test("may wait for a later message", async () => {
    const inner = gate();
    const onOutcome = (_, { messageIds }) => messageIds[0] === "first" && chat.send("Again").then(inner.open);
    const { chat } = await fakeBridge({ turn }, { host: { onOutcome }, deliveryTimeoutMs: Infinity });
    await chat.send("Go", { id: "first" });
    expect((await inner.promise).status).toBe("completed");
  });

  test("may forget the conversation, and still hears of its next turn", async () => {
    const [forgotten, heard] = [gate(), []];
    const onOutcome = (_, { messageIds: [id] }) => heard.push(id) === 1 && chat.forget().then(forgotten.open);
    const { chat, bridge } = await fakeBridge({ turn }, { host: { onOutcome } });
    await chat.send("Go", { id: "first" });
    await forgotten.promise.then(() => caughtUp(chat));
    expect(await bridge.conversations()).toEqual([]);
    await chat.send("Go", { id: "second" });
    await expect.poll(() => heard).toEqual(["first", "second"]);
  });
});
