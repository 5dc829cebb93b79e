import { httpError, say, stall, usage } from "@codex-harness/testing";
import { describe, expect, test } from "vitest";
import { gate, isAlive } from "../../../../test/support.js";
import { allText, echo, fakeBridge, linesOf, realBridge } from "../bridge.fixture.js";

describe("compaction", () => {
  test("holds the conversation until it is done, and is recorded", async () => {
    const held = gate();
    const { chat, model, delivered } = await realBridge(["One", [stall(held.promise), "The summary"], echo]);
    await chat.send("Hi");
    const [compacted, next] = [chat.compact(), chat.send("Next")];
    await model.request(1).then(held.open);
    expect({ compacted: (await compacted).status, next: (await next).text }).toEqual({
      compacted: "completed",
      next: "Re: Next",
    });
    expect(allText(model.requests[2])).toContain("The summary");
    expect((await linesOf(chat)).slice(2, 5)).toEqual(["compaction: started", "compaction: completed", "user: Next"]);
    expect(delivered).toHaveLength(2);
  });

  test("that fails is recorded, and the conversation goes on", async () => {
    const { chat } = await realBridge(["One", httpError(400), echo]);
    await chat.send("Hi");
    expect((await chat.compact()).error.code).toBe("turn_failed");
    expect((await linesOf(chat)).at(-1)).toBe("compaction: failed");
    expect((await chat.send("Next")).text).toBe("Re: Next");
  });

  test("that outlasts its time is stopped, and the conversation goes on", async () => {
    // On a busy machine the time may be up before the model is asked.
    const { chat } = await realBridge((request) => (["Hi", "Next"].includes(request.prompt) ? echo(request) : stall()));
    await chat.send("Hi");
    expect((await chat.compact({ timeoutMs: 500 })).error.code).toBe("turn_timeout");
    expect((await chat.send("Next")).text).toBe("Re: Next");
  });

  test("that Codex does by itself is recorded", async () => {
    const config = { model_auto_compact_token_limit: 50_000 };
    const { chat } = await realBridge([[say("One"), usage(90_000, 10)], "The summary", "Two"], { home: { config } });
    await chat.send("Hi");
    expect((await chat.send("More")).text).toBe("Two");
    expect(await linesOf(chat)).toEqual(expect.arrayContaining(["compaction: started", "compaction: completed"]));
  });

  test("that is never confirmed retires the connection, and other turns are lost", async () => {
    const turn = (one) => one.begin() ?? (one.call.params.input[0].text === "Hi" && one.finish("OK"));
    const { bridge, server } = await fakeBridge(
      { turn, handlers: { "thread/compact/start": ({ reply }) => reply({}) } },
      { codex: { interruptGraceMs: 50 }, retry: false },
    );
    await bridge.conversation("a").send("Hi");
    const other = bridge.conversation("b").send("Hang");
    await server.frame(({ params }) => params?.input?.[0].text === "Hang");
    const stop = new AbortController();
    const compacting = bridge.conversation("a").compact({ signal: stop.signal });
    await server.frame("thread/compact/start").then(() => stop.abort());
    expect((await compacting).status).toBe("lost");
    expect(isAlive(server.peers[0].pid)).toBe(false);
    expect(await other).toMatchObject({ status: "lost", error: { retryable: true } });
  });
});
