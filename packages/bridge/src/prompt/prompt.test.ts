import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { loadWorkspace } from "@codex-harness/bridge";
import { callTool, say, shell, stall, usage } from "@codex-harness/testing";
import { describe, expect, test } from "vitest";
import { folder, gate, writeFiles } from "../../../../test/support.js";
import { allText, caughtUp, echo, realBridge, weather } from "../bridge.fixture.js";

const textsOf = (request, role) => request.messages.flatMap((message) => (message.role === role ? message.text : []));
const count = (request, text) => allText(request).split(text).length - 1;
const FILES = {
  "SOUL.md": "Be dry.",
  "MEMORY.md": "Likes tea.",
  "BOOTSTRAP.md": "Introduce yourself.",
  "HEARTBEAT.md": "Check the oven.",
};

describe("turn instructions", () => {
  test("reach the model whole when they change, once, also across a restart, and leave the model alone", async () => {
    const now = {};
    const made = await realBridge(echo, { instructions: () => now, model: "gpt-5.4", effort: "high" });
    const after = async (changes) => {
      Object.assign(now, changes);
      await made.chat.send("Hi");
      return made.model.requests.at(-1);
    };
    const long = `Start ${"word ".repeat(6000)}end.`;
    await after({});
    expect(count(await after({ turn: "Rule one." }), "Rule one.")).toBe(1);
    expect(count(await after({}), "Rule one.")).toBe(1);
    expect(textsOf(await after({ turn: long }), "developer").at(-1)).toContain(long);
    await made.restart();
    expect(textsOf(await after({ turn: "Rule one." }), "developer").at(-1)).toContain("Rule one.");
    expect(textsOf(await after({ turn: undefined }), "developer").at(-1)).toContain("no further instructions");
    expect(new Set(made.model.requests.map(({ body }) => `${body.model} ${body.reasoning.effort}`))).toEqual(
      new Set(["gpt-5.4 high"]),
    );
    await made.chat.configure({ model: "gpt-5.5" });
    expect((await after({})).body.model).toBe("gpt-5.5");
  });

  test("and changed standing ones outlast every kind of compaction", async () => {
    const now = { thread: "Old standing.", turn: "Old rule." };
    const config = { model_auto_compact_token_limit: 50_000 };
    const { chat, model } = await realBridge(() => "OK", { instructions: () => now, home: { config } });
    const long = `New rule ${"word ".repeat(6000)}end.`;
    const has = (text) => allText(model.requests.at(-1)).includes(text);
    const heard = () => ({ standing: has("New standing."), turn: has(long), old: has("Old ") });
    const onlyNew = { standing: true, turn: true, old: false };
    await chat.send("Hi");
    expect(count(model.requests[0], "Old rule.")).toBe(1);
    Object.assign(now, { thread: "New standing.", turn: long });
    await chat.send("Hi");
    expect(heard()).toEqual({ ...onlyNew, old: true });

    await chat.compact();
    model.enqueue([say("Big"), usage(90_000, 10)]);
    await chat.send("After a manual one");
    expect(heard()).toEqual(onlyNew);
    await chat.send("After one at the start of the turn");
    expect(heard()).toEqual(onlyNew);
    model.enqueue([shell("true"), usage(90_000, 10)]);
    const { items } = await chat.send("With one in the middle");
    expect(items.map(({ type }) => type)).toContain("contextCompaction");
    expect(heard()).toEqual(onlyNew);
  });

  test("reach a thread that was seeded on request", async () => {
    const { chat, model } = await realBridge(echo, { instructions: () => ({ turn: "The rule." }) });
    const { threadId } = await chat.send("Earlier");
    await chat.reseed();
    expect((await chat.send("Later")).threadId).not.toBe(threadId);
    expect({
      seed: count(model.requests[1], '{"user":"Earlier"}'),
      rule: count(model.requests[1], "The rule."),
    }).toEqual({ seed: 1, rule: 1 });
  });
});

describe("a thread", () => {
  test("has Codex's instructions and project docs, the host's, and no personality", async () => {
    const workspace = folder(FILES);
    const skills = [{ name: "brew", description: "Makes tea", path: "/skills/brew.md" }];
    const options = { workspace, skills, instructions: "Our rules.", tools: [weather()], memoryTool: "recall" };
    const made = await realBridge(echo, { ...options, home: { config: { personality: "friendly" } } });
    writeFiles(made.cwd, { "AGENTS.md": "Project docs." });
    await made.chat.send("Hi");
    await (await made.restart()).send("Hi");
    const [first, resumed] = made.model.requests;
    expect(textsOf(first, "developer").join()).toMatch(
      /final answer is delivered.*weather.*Our rules.*Be dry.*brew: Makes tea.*MEMORY.md.*recall/s,
    );
    expect({
      docs: count(first, "Project docs."),
      memory: count(first, "Likes tea."),
      rules: count(resumed, "Our rules."),
    }).toEqual({ docs: 1, memory: 0, rules: 1 });
    for (const { body, messages } of [first, resumed])
      expect(body.instructions ?? messages[0].text).toMatch(/^You are Codex(?!.*# Personality)/s);

    await made.bridge.conversation("job").configure({ lightweight: true });
    await made.bridge.conversation("job").send("Hi");
    expect(count(made.model.requests[2], "Project docs.")).toBe(0);
  });

  test("without a memory tool gets the files as input, and again when they change", async () => {
    const workspace = folder(FILES);
    const { chat, model } = await realBridge(() => "OK", { workspace });
    await chat.send("One");
    await chat.send("Two");
    writeFiles(workspace, { "MEMORY.md": "Likes coffee." });
    await chat.send("Three");
    expect(model.requests.map(({ prompt }) => prompt)).toEqual([
      expect.stringMatching(/Introduce.*Likes tea.*One/s),
      "Two",
      expect.stringContaining("coffee"),
    ]);
    expect((await chat.transcript()).entries[0].text).toBe("One");
  });
});

test("the workspace loader reads files as people save them, and names one that it cannot", async () => {
  const clean = await loadWorkspace(folder({ "SOUL.md": "a\nb\n" }));
  const windows = await loadWorkspace(folder({ "SOUL.md": "\ufeffa\r\nb\r\n", "HEARTBEAT.md": "\ufeff\r\n" }));
  expect(windows).toMatchObject({ profile: [{ text: clean.profile[0].text }], heartbeat: undefined });
  expect((await loadWorkspace(folder({ notes: "x" }), { memory: "notes" })).memory.text).toBe("x");
  await expect(loadWorkspace(folder({ "SOUL.md": Buffer.from("\ufeffa", "utf16le") }))).rejects.toThrow(
    /SOUL.md.*not UTF-8/,
  );
  await expect(loadWorkspace(folder({ "MEMORY.md": "x".repeat(300_000) }))).rejects.toThrow(/MEMORY.md.*larger than/);
  const linked = folder({ other: "secret" });
  symlinkSync(join(linked, "other"), join(linked, "USER.md"));
  await expect(loadWorkspace(linked)).rejects.toThrow("not a plain file");
});

describe("a heartbeat", () => {
  const respond = (args) => callTool("host.heartbeat_respond", args);

  test("delivers only a notification, and its guidance ends with it", async () => {
    const script = [
      "Hello",
      respond({ notify: false }),
      "Private",
      respond({ notify: true, text: "It burns" }),
      "Private",
      respond({ notify: true, text: "Stray" }),
      echo,
    ];
    const made = await realBridge(script, { workspace: folder(FILES) });
    const { chat, model, delivered } = made;
    await chat.send("Hi");
    expect((await chat.heartbeat()).notification).toBeUndefined();
    expect((await chat.heartbeat()).notification).toBe("It burns");
    expect(textsOf(model.requests[1], "developer").at(-1)).toMatch(/is a heartbeat.*HEARTBEAT.md/s);
    expect(count(model.requests[1], "Check the oven.")).toBe(0);

    await (await made.restart()).send("Back");
    expect(textsOf(model.requests[5], "developer").at(-1)).toContain("heartbeat guidance given earlier has ended");
    expect(delivered.map(({ text }) => text)).toEqual([
      "Hello",
      "It burns",
      expect.stringContaining("not a heartbeat"),
    ]);
  });

  test("waits for a running turn, and takes no message into its own", async () => {
    const [turn, beat] = [gate(), gate()];
    const { chat, model } = await realBridge([[stall(turn.promise), "One"], [stall(beat.promise), "Beat"], echo]);
    const outcomes = [chat.send("First"), chat.heartbeat()];
    await model.request(0).then(turn.open);
    await model.request(1);
    outcomes.push(chat.send("Second"));
    await caughtUp(chat);
    beat.open();
    expect((await Promise.all(outcomes)).map(({ text }) => text)).toEqual(["One", "Beat", "Re: Second"]);
  });
});
