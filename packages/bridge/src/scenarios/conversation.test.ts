import { readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { createBridge, fileStore, memoryStore } from "@codex-harness/bridge";
import { callTool, httpError, say, shell, stall, think, usage } from "@codex-harness/testing";
import { resolveCodex } from "@codex-harness/transport";
import { describe, expect, test } from "vitest";
import { closing, fake, folder, gate, home, isAlive, logger, mcpServer, node } from "../../../../test/support.js";
import { allText, echo, linesOf, pidsIn, realBridge, weather } from "../bridge.fixture.js";

describe("a binding", () => {
  test("outlives the host, and so do its settings and its policy", async () => {
    const config = { sandbox_mode: "danger-full-access", model: "gpt-5.4" };
    const made = await realBridge(["One", shell("touch a"), "Two", "Three"], {
      store: fileStore(folder()),
      home: { config },
    });
    const { model, cwd, delivered } = made;
    const { threadId } = await made.chat.send("Remember 42");
    await made.chat.configure({ model: "gpt-5.5", serviceTier: "priority" });
    const chat = await made.restart();
    expect(await chat.send("Write")).toMatchObject({ threadId, text: "Two" });
    expect(model.requests[1].body).toMatchObject({ model: "gpt-5.5", service_tier: "priority" });
    expect([allText(model.requests[1]).includes("Remember 42"), readdirSync(cwd)]).toEqual([true, []]);

    await chat.configure({ model: undefined, serviceTier: undefined });
    expect((await (await made.restart()).send("Back")).threadId).toBe(threadId);
    expect([model.requests[3].body.model, model.requests[3].body.service_tier]).toEqual(["gpt-5.4", undefined]);
    expect(delivered.map(({ text }) => text)).toEqual(["One", "Two", "Three"]);
  });

  test("is begun again by reset, and removed by forget", async () => {
    const made = await realBridge(echo);
    const { chat, bridge, model, notices } = made;
    const first = await chat.send("Old");
    const [, second] = await Promise.all([chat.reset(), chat.send("New")]);
    expect([second.threadId === first.threadId, allText(model.requests[1]).includes("Old"), notices]).toEqual([
      false,
      false,
      [],
    ]);
    expect([await bridge.conversations(), (await linesOf(chat)).length]).toEqual([["room"], 4]);
    await chat.forget();
    expect([await bridge.conversations(), await linesOf(chat), (await chat.status()).threadId]).toEqual([
      [],
      [],
      undefined,
    ]);
  });

  test("that is damaged is an error, never a new thread", async () => {
    const { chat, store, model } = await realBridge(echo);
    await store.put("room", "binding", { format: 1, thread: 7 }, 0);
    expect(await chat.send("Hi")).toMatchObject({ status: "failed", error: { code: "store_damaged" } });
    expect(model.requests).toEqual([]);
    await chat.forget();
    expect((await chat.send("Hi")).status).toBe("completed");
  });

  test.each([
    ["toolsChanged", (made) => made.restart({ tools: [weather(), weather({ name: "more" })] })],
    [
      "threadGone",
      (made) =>
        made.bridge.close().then(() => rmSync(join(made.codexHome, "sessions"), { recursive: true }) ?? made.restart()),
    ],
  ])("after %s goes on in a new thread, seeded without raw arguments", async (type, change) => {
    const script = [callTool("host.weather", { city: "Reykjavik", days: [7] }), "Fine", "Still here", "Again"];
    const made = await realBridge(script, { tools: [weather()] });
    const { threadId } = await made.chat.send("How is it? sk-abcdefghijklmnop");
    const chat = await change(made);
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

describe("the home", () => {
  test("takes an API key without storing it, and without one says how to log in", async () => {
    const log = logger();
    const made = await realBridge(echo, { home: { provider: { requires_openai_auth: true } }, logger: log });
    expect((await made.chat.send("Hi")).error).toMatchObject({
      code: "not_logged_in",
      message: expect.stringContaining("codex-harness login"),
    });
    await (await made.restart({ codex: { apiKey: "an-unusual-key" } })).send("Hi");
    expect(made.model.requests[0].headers.authorization).toBe("Bearer an-unusual-key");
    expect([readdirSync(made.codexHome).includes("auth.json"), log.lines.join().includes("unusual")]).toEqual([
      false,
      false,
    ]);
  });

  test("is the bridge's own by default", async () => {
    const [data, { codexHome }] = [folder(), await home()];
    const { codexPath } = await fake();
    const wrapper = folder({ codex: `#!/bin/sh\necho "$CODEX_HOME" > "$0.home"; exec ${codexPath}\n` });
    const source = `import { createBridge } from "@codex-harness/bridge"; await (await createBridge({ pool: { prestart: true } })).close();`;
    await node(source, {
      env: { XDG_DATA_HOME: data, HOME: data, CODEX_HOME: codexHome, CODEX_PATH: join(wrapper, "codex") },
    }).done;
    expect(readFileSync(join(wrapper, "codex.home"), "utf8")).toMatch(new RegExp(`^${data}/.*bridge-home\n`));
  });
});

describe("servers", () => {
  test("are shared by conversations that run at the same time", async () => {
    const [log, both] = [logger(), gate()];
    const { bridge, model } = await realBridge(({ prompt }) => [stall(both.promise), prompt], {
      logger: log,
      pool: { prestart: true },
    });
    expect(pidsIn(log)).toHaveLength(1);
    const outcomes = Promise.all(["a", "b"].map((id) => bridge.conversation(id).send(id)));
    await model.request(1).then(both.open);
    expect([(await outcomes).map(({ text }) => text), pidsIn(log).length]).toEqual([["a", "b"], 1]);
    await bridge.close();
    expect([pidsIn(log).filter(isAlive), (await bridge.conversation("a").send("Late")).status]).toEqual([[], "failed"]);
  });

  test("that are pre-started have saved no thread, asked no model and started no MCP server", async () => {
    const marks = folder();
    const config = { mcp_servers: { t: { ...mcpServer(`--touch=${marks}/started`), required: true } } };
    const { codexHome, model } = await realBridge([], { pool: { prestart: true }, home: { config } });
    expect([readdirSync(codexHome).includes("sessions"), model.requests, readdirSync(marks)]).toEqual([false, [], []]);
  });

  test("that die lose their turn, which is not run again", async () => {
    const log = logger();
    const { chat, model } = await realBridge([stall(), echo], { logger: log, queueMode: "followup" });
    const [lost, next] = [chat.send("One"), chat.send("Two")];
    await model.request(0);
    process.kill(pidsIn(log)[0], "SIGKILL");
    expect(await lost).toMatchObject({ status: "lost", error: { retryable: true } });
    expect(await next).toMatchObject({ text: "Re: Two", threadId: (await lost).threadId });
    expect(model.requests).toHaveLength(2);
  });

  test.each([{ idleMs: 1 }, { maxThreads: 1 }])("are retired at %j, and the thread goes on", async (pool) => {
    const log = logger();
    const { chat } = await realBridge(echo, { logger: log, pool });
    const { threadId } = await chat.send("One");
    await expect.poll(() => pidsIn(log).filter(isAlive)).toEqual([]);
    expect(await chat.send("Two")).toMatchObject({ status: "completed", threadId });
  });
});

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
    held.open();
    expect((await later).map(({ text }) => text)).toEqual(texts);
  });

  test("are steered in as one, and both answers are delivered", async () => {
    const tap = folder();
    const real = await resolveCodex();
    const codexPath = join(folder({ codex: `#!/bin/sh\ntee ${tap}/sent | '${real}' "$@"\n` }), "codex");
    const { chat, held, first, delivered } = await during({ steerQuietMs: 50, codex: { codexPath } });
    const later = [chat.send("Two"), chat.send("Three")];
    await expect.poll(() => readFileSync(join(tap, "sent"), "utf8")).toContain("turn/steer");
    held.open();
    const outcomes = await Promise.all([first, ...later]);
    expect(outcomes.slice(1).map(({ text }) => text)).toEqual(["Re: Two\nThree", "Re: Two\nThree"]);
    expect(readFileSync(join(tap, "sent"), "utf8").match(/turn\/steer/g)).toHaveLength(1);
    expect(delivered.at(-1).text).toBe("Re: Two\nThree");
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
    await chat.configure({});
    held.open();
    expect((await later).map(({ status, error }) => error?.code ?? status)).toEqual([
      "completed",
      "input_too_large",
      "invalid_option",
      "completed",
    ]);
  });

  test("come back undelivered after a stop", async () => {
    const { chat, first, model } = await during();
    const later = [chat.send("Steered"), chat.send("Queued", { queueMode: "followup" })];
    await chat.stop();
    expect([(await first).status, (await first).undelivered]).toEqual(["interrupted", undefined]);
    expect(await Promise.all(later)).toMatchObject(Array(2).fill({ status: "interrupted", undelivered: true }));
    await chat.send("After");
    expect(allText(model.requests.at(-1))).not.toContain("Queued");
  });
});

describe("compaction", () => {
  test("holds the conversation until it is done, and is recorded", async () => {
    const held = gate();
    const { chat, model, delivered } = await realBridge(["One", [stall(held.promise), "The summary"], echo]);
    await chat.send("Hi");
    const [compacted, next] = [chat.compact(), chat.send("Next")];
    await model.request(1).then(held.open);
    expect([(await compacted).status, (await next).text]).toEqual(["completed", "Re: Next"]);
    expect(allText(model.requests[2])).toContain("The summary");
    expect((await linesOf(chat)).slice(2, 5)).toEqual(["compaction: started", "compaction: completed", "user: Next"]);
    expect(delivered).toHaveLength(2);
  });

  test.each([
    [httpError(400), {}, "turn_failed"],
    [stall(), { timeoutMs: 1500 }, "turn_timeout"],
  ])("that meets %j fails, and the conversation goes on", async (reply, options, code) => {
    const { chat } = await realBridge(["One", reply, echo]);
    await chat.send("Hi");
    expect((await chat.compact(options)).error.code).toBe(code);
    expect([(await linesOf(chat)).at(-1), (await chat.send("Next")).text]).toEqual(["compaction: failed", "Re: Next"]);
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
    const server = await fake({ turn, handlers: { "thread/compact/start": ({ reply }) => reply({}) } });
    const codex = { codexPath: server.codexPath, codexHome: folder(), interruptGraceMs: 50 };
    const bridge = closing(await createBridge({ codex }));
    await bridge.conversation("a").send("Hi");
    const other = bridge.conversation("b").send("Hang");
    await server.frame(({ params }) => params?.input?.[0].text === "Hang");
    expect((await bridge.conversation("a").compact({ timeoutMs: 50 })).status).toBe("lost");
    expect(isAlive(server.peers[0].pid)).toBe(false);
    expect(await other).toMatchObject({ status: "lost", error: { retryable: true } });
  });
});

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

  test("of a generated image needs no text", async () => {
    const provider = { http_headers: { "x-openai-actor-authorization": "test" } };
    const { chat, delivered } = await realBridge([callTool("image_gen.imagegen", { prompt: "A dot" }), []], {
      home: { provider },
    });
    await chat.send("Draw");
    expect(delivered).toMatchObject([{ text: "", media: [expect.stringMatching(/\.png$/)] }]);
    expect(readFileSync(delivered[0].media[0]).subarray(1, 4).toString()).toBe("PNG");
  });

  test.each([() => Promise.reject(new Error("Offline")), () => new Promise(() => {})])(
    "that fails is reported: %#",
    async (deliver) => {
      const { chat, notices } = await realBridge(["Kept"], { host: { deliver }, deliveryTimeoutMs: 20 });
      expect(await chat.send("Go")).toMatchObject({ status: "completed", deliveryError: { code: "delivery_failed" } });
      expect([notices[0].type, (await linesOf(chat)).at(-1)]).toEqual(["deliveryFailed", "assistant: Kept"]);
    },
  );

  test("goes on when the transcript cannot be written, and says so", async () => {
    const store = memoryStore();
    const put = (id, name, ...rest) =>
      name === "binding" ? store.put(id, name, ...rest) : Promise.reject(new Error("Disk full"));
    const { chat, delivered } = await realBridge(["Said"], { store: { ...store, put } });
    expect([(await chat.send("Go")).storeError.code, delivered[0].text]).toEqual(["store_failed", "Said"]);
  });
});
