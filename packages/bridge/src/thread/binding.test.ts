import { readdirSync } from "node:fs";
import { callTool, shell } from "@codex-harness/testing";
import { describe, expect, test } from "vitest";
import { allText, echo, linesOf, realBridge, socketBridge, weather } from "../bridge.fixture.js";
import { NEW_STATE } from "../state/state.js";

describe("a binding", () => {
  test("outlives the host, and so do its settings and its policy", async () => {
    const config = { sandbox_mode: "danger-full-access", model: "gpt-5.4" };
    const made = await realBridge(["One", shell("touch a"), "Two", "Three"], {
      home: { config },
    });
    const { model, cwd, delivered } = made;
    const { threadId } = await made.chat.send("Remember 42");
    await made.chat.configure({ model: "gpt-5.5", serviceTier: "priority" });
    const chat = await made.restart();
    expect(await chat.send("Write")).toMatchObject({ threadId, text: "Two" });
    expect(model.requests[1].body).toMatchObject({ model: "gpt-5.5", service_tier: "priority" });
    expect(allText(model.requests[1])).toContain("Remember 42");
    expect(readdirSync(cwd)).toEqual([]);

    await chat.configure({ model: undefined, serviceTier: undefined });
    expect((await (await made.restart()).send("Back")).threadId).toBe(threadId);
    const { model: name, service_tier: tier } = model.requests[3].body;
    expect({ name, tier }).toEqual({ name: "gpt-5.4", tier: undefined });
    expect(delivered.map(({ text }) => text)).toEqual(["One", "Two", "Three"]);
  });

  test("is begun again by reset, and removed by forget", async () => {
    const made = await realBridge(echo);
    const { chat, bridge, model, notices } = made;
    const first = await chat.send("Old");
    const [, second] = await Promise.all([chat.reset(), chat.send("New")]);
    expect(second.threadId).not.toBe(first.threadId);
    expect(allText(model.requests[1])).not.toContain("Old");
    const kept = async () => ({
      ids: await bridge.conversations(),
      entries: (await linesOf(chat)).length,
      threadId: (await chat.status()).threadId,
    });
    expect(await kept()).toEqual({ ids: ["room"], entries: 4, threadId: second.threadId });
    await chat.forget();
    expect(await kept()).toEqual({ ids: [], entries: 0, threadId: undefined });
    expect(notices).toEqual([]);
  });

  test("that is damaged is an error, never a new thread", async () => {
    const { chat, store, model } = await realBridge(echo);
    const state = { ...NEW_STATE, damage: "Its records cannot be read." };
    await store.adopt("room", {
      state,
      summary: { activity: "idle", held: [] },
      activeAt: 0,
      commands: [],
      records: [],
    });
    expect(await chat.send("Hi")).toMatchObject({ status: "failed", error: { code: "store_damaged" } });
    expect(model.requests).toEqual([]);
    await chat.forget();
    expect((await chat.send("Hi")).status).toBe("completed");
  });

  // The store brings back a thread that a home of the bridge's own has lost, but holds none of a shared server's.
  test.each([
    ["toolsChanged", realBridge, (made) => made.restart({ tools: [weather(), weather({ name: "more" })] })],
    [
      "threadGone",
      socketBridge,
      async (made, threadId) => {
        await made.restart();
        await made.bridge.request("thread/delete", { threadId });
        return made.chat;
      },
    ],
  ])("after %s goes on in a new thread, seeded without raw arguments", async (type, bridgeOn, change) => {
    const script = [callTool("host.weather", { city: "Reykjavik", days: [7] }), "Fine", "Still here", "Again"];
    const made = await bridgeOn(script, { tools: [weather()] });
    const { threadId } = await made.chat.send("How is it? sk-abcdefghijklmnop");
    const chat = await change(made, threadId);
    expect((await chat.send("And now?")).threadId).not.toBe(threadId);
    await chat.send("More");
    expect(made.notices).toEqual([{ type, conversationId: "room", threadId, replaced: true }]);
    const seed = allText(made.model.requests[3]);
    expect(seed.match(/How is it\? \[redacted]/g)).toHaveLength(1);
    expect(seed).toMatch(/"tool":"weather","callId":".*"input":\{"city":"string","days":\["number"]}.*Sunny in.*Fine/s);
    expect(seed).not.toContain("Reykjavik");
  });

  test("keeps its thread when told not to replace it", async () => {
    const made = await realBridge(echo, { replaceThreads: false });
    const { threadId } = await made.chat.send("Hi");
    expect((await (await made.restart({ tools: [weather()] })).send("Hi")).threadId).toBe(threadId);
    expect(made.notices).toMatchObject([{ type: "toolsChanged", replaced: false }]);
  });

  test("refuses a bad setting at once", async () => {
    const { chat } = await realBridge([]);
    for (const bad of [{ queueMode: "later" }, { sandbox: "open" }, { approvalPolicy: "always" }, { modle: "x" }]) {
      await expect(chat.configure(bad)).rejects.toMatchObject({ code: "invalid_option" });
    }
  });
});
