// Nothing that was said is lost, and no secret is kept.
import { readdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { callTool, code, httpError, say, shell } from "@codex-harness/testing";
import { describe, expect, test } from "vitest";
import { codexVersion, folder, isAlive, logger, writeFiles } from "../../../../test/support.js";
import { allText, echo, linesOf, MODELS, pidsIn, realBridge, weather } from "../bridge.fixture.js";

const final = (text) => say(text, { phase: "final_answer" });

describe.each(MODELS)("delivery, on %s", (_, home) => {
  test("takes every answer, and neither a blank one nor the words before a call", async () => {
    const { chat, model, delivered } = await realBridge([], { home });
    const cases = [
      [[[say("It is 42."), say("")]], ["It is 42."]],
      [[[say("It is 42."), shell("true")], " "], ["It is 42."]],
      [[[say("One"), say("Two")]], ["One", "Two"]],
      [
        [[final("One"), shell("true")], final("Two")],
        ["One", "Two"],
      ],
      [[[say("Let me look"), shell("true")], "Found"], ["Found"]],
    ];
    for (const [replies, texts] of cases) {
      model.enqueue(...replies);
      expect((await chat.send("Go")).text).toBe(texts.at(-1));
      expect(delivered.splice(0).map(({ text }) => text)).toEqual(texts);
    }
    expect((await linesOf(chat)).filter((line) => line.startsWith("assistant"))).toHaveLength(7);
  });

  test("takes an answer once, though a cut stream has Codex ask for it again", async () => {
    const script = [[final("It is 41."), httpError(500)], final("It is 42.")];
    const { chat, delivered } = await realBridge(script, { home: { ...home, provider: { stream_max_retries: 1 } } });
    await chat.send("Go");
    expect(delivered.map(({ text }) => text)).toEqual(["It is 42."]);
  });

  test("takes a heartbeat's image", async () => {
    const provider = { http_headers: { "x-openai-actor-authorization": "test" } };
    const notify = callTool("host.heartbeat_respond", { notify: true, text: "Look" });
    const script = [callTool("image_gen.imagegen", { prompt: "A dot" }), notify, "Done"];
    const { chat, delivered } = await realBridge(script, { home: { ...home, provider } });
    await chat.heartbeat();
    expect(delivered).toMatchObject([{ text: "Look", media: [expect.stringMatching(/\.png$/)] }]);
  });

  test("takes the message tool's files from the conversation's folder only", async () => {
    const outside = join(folder({ secret: "text" }), "secret");
    const send = (file) => callTool("host_direct.message", { action: "send", text: "Here", files: [file] });
    const script = [...[outside, "link", "../home/config.toml", ".", "missing", "report.csv"].map(send), "Done"];
    const { chat, cwd, delivered } = await realBridge(script, { home, visibleReplies: "message_tool" });
    symlinkSync(outside, join(writeFiles(cwd, { "report.csv": "a,b" }), "link"));
    await chat.send("Go");
    expect(delivered).toMatchObject([{ text: "Here", media: [join(cwd, "report.csv")] }]);
  });
});

test("what the default model sends during a turn is checked, delivered and stored, where Codex lets it", async () => {
  const script = [
    callTool("send_message_to_user_async", { message: "Working" }),
    callTool("send_message_to_user_async", { message: "Leak" }),
    callTool("request_user_input_async", { questions: [{ title: "Which?", options: ["a", "b"] }] }),
    "Done",
  ];
  const hooks = { beforeFinalize: ({ text }) => (text === "Leak" ? { revise: "No" } : undefined) };
  const { chat, delivered } = await realBridge(script, { home: { codeMode: true }, hooks });
  await chat.send("Go");
  const texts = (await codexVersion()).startsWith("0.146.") ? ["Done"] : ["Working", "Which?\n- a\n- b", "Done"];
  expect(delivered.map(({ text }) => text)).toEqual(texts);
  const { entries } = await chat.transcript();
  expect(entries.filter((entry) => entry.type === "assistant" && !entry.private).map(({ text }) => text)).toEqual(
    texts,
  );
});

test("a seed hides a call's values in one pass", async () => {
  const rows = [
    ...Array(20).fill({ team: "red", owner: "ted" }),
    ...Array.from({ length: 5000 }, (_, at) => `act${at}`),
  ];
  const tools = [weather({ run: () => "Saved for team red." })];
  const { chat, model } = await realBridge([callTool("host.weather", { city: "act", rows }), "Saved", "Hi"], { tools });
  await chat.send("Go");
  await chat.reseed();
  await chat.send("Hi");
  expect(allText(model.requests[2])).toContain('"result":"Saved for team [redacted]."');
});

describe("the answer to a secret question", () => {
  const options = [{ label: "A", description: "a" }];
  const ask = callTool("request_user_input", {
    questions: [{ id: "q", header: "Key", question: "Key?", isSecret: true, options }],
  });

  test("stays hidden after the server has idled out, in the transcript, the trajectory and the log", async () => {
    const log = logger();
    const tools = [weather({ run: ({ city }) => Promise.reject(new Error(`No ${city}`)) })];
    const script = [ask, "Got it", callTool("host.weather", { city: "hunter2!" }), "It is hunter2!"];
    const host = { ask: (question) => question.answer("hunter2!") };
    const { chat, bridge } = await realBridge(script, {
      host,
      tools,
      logger: log,
      trajectory: true,
      pool: { idleMs: 1 },
    });
    await chat.send("Go");
    await expect.poll(() => pidsIn(log).filter(isAlive)).toEqual([]);
    await chat.send("Repeat it");
    expect((await linesOf(chat)).at(-1)).toBe("assistant: It is [redacted]");
    expect([JSON.stringify(await chat.transcript()), bridge.trajectory(), ...log.lines].join()).not.toContain(
      "hunter2",
    );
  });

  test("is hidden as a number and as a key", async () => {
    const host = { ask: (question) => question.answer("48291376") };
    const script = [ask, callTool("host.weather", { city: "Oslo", pin: 48291376, 48291376: true }), "Done"];
    const { chat, bridge } = await realBridge(script, { host, tools: [weather()], trajectory: true });
    await chat.send("Go");
    expect(JSON.stringify(await chat.transcript()) + bridge.trajectory()).not.toContain("48291376");
  });

  test("touches no other word, and no other conversation", async () => {
    const host = { ask: (question) => question.answer("no") };
    const { chat, bridge, delivered } = await realBridge([ask, "I know: no.", "Other says no"], {
      host,
      trajectory: true,
    });
    await chat.send("Go");
    await bridge.conversation("other").send("Hi");
    expect((await linesOf(chat)).at(-1)).toBe("assistant: I know: [redacted].");
    expect(delivered[0].text).toBe("I know: no.");
    expect(bridge.trajectory()).toMatch(/I know: \[redacted].*Other says no/s);
  });
});

describe("tools in code mode", () => {
  test("say that they failed, and the prompt names the way that the model has", async () => {
    const tools = [weather({ name: "get-weather", run: () => Promise.reject(new Error("No forecast")) })];
    const script = [code('text(await tools.host__get_weather({ city: "Oslo" }))'), echo, "Quiet"];
    const { chat, model } = await realBridge(script, { home: { codeMode: true }, tools });
    expect((await chat.send("Go")).text).toBe("The tool call failed: No forecast");
    await chat.heartbeat();
    expect(allText(model.requests[2])).toMatch(/tools\.host__get_weather.*tools\.host__heartbeat_respond/s);
    expect(allText(model.requests[2])).not.toContain("tool search can load");
  });
});

describe("options", () => {
  test("of one message hold for it alone", async () => {
    const { chat, cwd } = await realBridge([shell("touch a"), "Done", shell("touch b"), "Done"]);
    await Promise.all([chat.send("One", { sandbox: "workspace-write" }), chat.send("Two")]);
    expect(readdirSync(cwd)).toEqual(["a"]);
    expect((await chat.send("Three", { sandbox: "open" })).error.code).toBe("invalid_option");
  });

  test("onTraffic and trajectory both get the traffic", async () => {
    const methods = [];
    const { chat, bridge } = await realBridge(echo, {
      trajectory: true,
      codex: { onTraffic: ({ message }) => methods.push(message.method) },
    });
    await chat.send("Hi");
    expect({ tapped: methods.includes("turn/start"), kept: bridge.trajectory().includes("turn/start") }).toEqual({
      tapped: true,
      kept: true,
    });
  });

  test("of the wrong kind are refused, and nothing runs", async () => {
    const { chat, model } = await realBridge(echo);
    await expect(chat.configure({ lightweight: "false" })).rejects.toMatchObject({ code: "invalid_option" });
    const signal = new AbortController();
    for (const outcome of [chat.send("Hi", { signal }), chat.heartbeat({ signal }), chat.compact({ signal })]) {
      expect((await outcome).error).toMatchObject({
        code: "invalid_option",
        message: expect.stringContaining("AbortSignal"),
      });
    }
    await chat.send("Real");
    expect(model.requests.map(({ prompt }) => prompt)).toEqual(["Real"]);
  });
});

test.each(["instructions", "skills", "workspace"])(
  "a failure of the host's %s has its own code and the cause",
  async (name) => {
    const cause = new Error("The database is down");
    const { chat } = await realBridge(echo, { [name]: () => Promise.reject(cause) });
    expect((await chat.send("Hi")).error).toMatchObject({ code: "host_failed", cause });
  },
);

test("a question for which the default model does not wait is asked once, and the turn's answer is not held back", async () => {
  const questions = [];
  const ask = callTool("request_user_input_async", { questions: [{ title: "Which?", options: ["a", "b"] }] });
  const { chat, delivered } = await realBridge([ask, "Tell me", ({ prompt }) => `Got ${prompt.at(-1)}`], {
    home: { codeMode: true },
    host: { ask: (question) => void questions.push(question) },
  });
  const canAsk = !(await codexVersion()).startsWith("0.146.");
  const sent = chat.send("Go");
  await expect.poll(() => delivered.map(({ text }) => text)).toEqual(["Tell me"]);
  await expect.poll(() => questions.map(({ prompts }) => prompts[0].text)).toEqual(canAsk ? ["Which?"] : []);
  if (canAsk) await chat.send("b");
  expect((await sent).status).toBe("completed");
  expect(delivered.map(({ text }) => text)).toEqual(canAsk ? ["Tell me", "Got b"] : ["Tell me"]);
});
