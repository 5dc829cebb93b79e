import { existsSync, readdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { fileStore } from "@codex-harness/bridge";
import { callTool, shell, stall } from "@codex-harness/testing";
import { describe, expect, test } from "vitest";
import { folder, gate, isAlive, logger, writeFiles } from "../../../../test/support.js";
import {
  allText,
  caughtUp,
  echo,
  newStore,
  pidsIn,
  promptsOf,
  realBridge,
  weather,
  withCommits,
} from "../bridge.fixture.js";

describe("a profile", () => {
  test("gives each room its folder, tools, instructions and config, on one server", async () => {
    const [log, folders] = [logger(), { a: folder(), b: folder() }];
    const profile = (id) => ({
      cwd: folders[id],
      sandbox: { mode: "workspace-write", writableTemp: false },
      instructions: `Rule of ${id}.`,
      tools: [weather({ run: () => `Tool of ${id}` })],
      codex: { config: { shell_environment_policy: { set: { ROOM: `room-${id}` } } } },
    });
    const steps = [shell('touch "$ROOM"'), callTool("host.weather", { city: "Oslo" }), echo];
    const { bridge, model } = await realBridge([...steps, ...steps], { profile, logger: log });
    for (const id of ["a", "b"]) {
      expect((await bridge.conversation(id).send("Go")).text).toBe(`Tool of ${id}`);
      expect(readdirSync(folders[id])).toEqual([`room-${id}`]);
      expect(allText(model.requests.at(-1)).match(/Rule of ./g)).toEqual([`Rule of ${id}`]);
    }
    expect(pidsIn(log)).toHaveLength(1);
  });

  test("is asked before each turn, and its failure fails that message only", async () => {
    const [held, cause] = [gate(), new Error("The database is down")];
    const answers = [() => ({ effort: "low" }), () => Promise.reject(cause), () => ({ effort: "high" })];
    const { chat, model } = await realBridge([[stall(held.promise), "First"], echo], {
      profile: () => answers.shift()(),
      queueMode: "collect",
    });
    void chat.send("One");
    await model.request(0);
    const later = [chat.send("Two"), chat.send("Three")];
    await caughtUp(chat).then(held.open);
    expect(await Promise.all(later)).toMatchObject([{ error: { code: "host_failed", cause } }, { text: "Re: Three" }]);
    expect(model.requests.map(({ body }) => body.reasoning.effort)).toEqual(["low", "high"]);
  });

  test("gives a room its own key, which is not stored, and servers are shared under one limit", async () => {
    const [log, written] = [logger(), []];
    const keys = { a: "the-first-key", b: "the-first-key", c: "the-second-key", d: "the-third-key" };
    const { bridge, model } = await realBridge(echo, {
      home: { builtInProvider: true },
      logger: log,
      pool: { maxServers: 2 },
      profile: (id) => ({ codex: { apiKey: keys[id] } }),
      store: withCommits(newStore(), (change, commit) => {
        written.push(JSON.stringify(change), ...change.records.map(({ bytes = "" }) => Buffer.from(bytes)));
        return commit();
      }),
    });
    const { threadId } = await bridge.conversation("c").send("Hi", { id: "0" });
    for (const id of ["a", "b", "d"]) await bridge.conversation(id).send("Hi", { id: "1" });
    expect({ started: pidsIn(log).length, alive: pidsIn(log).filter(isAlive).length }).toEqual({
      started: 3,
      alive: 2,
    });
    for (const key of ["the-third-key", "the-first-key"]) {
      keys.c = key;
      expect(await bridge.conversation("c").send("Hi")).toMatchObject({ status: "completed", threadId });
    }
    expect(model.requests.map(({ headers }) => /the-(\w+)/.exec(headers.authorization)[1])).toEqual([
      "second",
      "first",
      "first",
      "third",
      "third",
      "first",
    ]);
    expect([...written, ...log.lines].join()).not.toMatch(/the-\w+-key/);
  });
});

describe("isolate", () => {
  test("leaves a room its folder, without the store, the Codex home or the host's variables", async () => {
    const other = folder({ notes: "FOUND-other\n" });
    const made = await realBridge(["Hi"]);
    // The scripted home's folders lie side by side, so the Codex home is inside this one.
    const cwd = writeFiles(join(made.cwd, ".."), { own: "FOUND-own\n" });
    const env = { HOST_TOKEN: "FOUND-token", WANTED: "FOUND-passed" };
    const options = {
      cwd,
      isolate: true,
      passEnv: ["WANTED"],
      sandbox: "workspace-write",
      store: fileStore(join(cwd, "store")),
    };
    const chat = await made.restart({ ...options, codex: { env }, host: { approve: () => "allow-once" } });
    await made.bridge.conversation("other").send("FOUND-transcript", { id: "1" });
    const look = `cat own ${other}/notes; grep -rh FOUND store home; env; touch written; sleep 0.5`;
    made.model.enqueue(shell(look), echo);
    expect((await chat.send("Look")).text.match(/FOUND-\w+/g)).toEqual(["FOUND-own", "FOUND-passed"]);
    expect(existsSync(join(cwd, "written"))).toBe(true);
    expect((await chat.send("Free", { sandbox: "danger-full-access" })).error.code).toBe("invalid_option");
  });

  test.each([{ isolate: true }, { profile: () => ({ isolate: true }) }])(
    "refuses a setting that would fail every later turn, with %o",
    async (options) => {
      const { chat } = await realBridge(echo, options);
      await expect(chat.configure({ sandbox: "danger-full-access" })).rejects.toThrow("isolate: true cannot go with");
      expect((await chat.send("Hi")).text).toBe("Re: Hi");
    },
  );

  test("lets no link and no attachment lead out", async () => {
    const cwd = folder();
    symlinkSync(join(folder({ secret: "FOUND-secret" }), "secret"), join(cwd, "AGENTS.md"));
    const attach = callTool("host_direct.message", { action: "send", text: "Here", files: ["store/notes"] });
    const options = {
      cwd,
      visibleReplies: "message_tool",
      store: fileStore(join(writeFiles(cwd, { "store/notes": "" }), "store")),
    };
    const { chat, model, delivered } = await realBridge([attach, "Done"], options);
    expect((await chat.send("Go")).status).toBe("completed");
    expect({ delivered, leaked: allText(model.requests[0]).includes("FOUND") }).toEqual({
      delivered: [],
      leaked: false,
    });
  });

  test("keeps a denied path hidden when a message or a setting changes the mode", async () => {
    const options = {
      cwd: folder({ ledger: "FOUND" }),
      sandbox: { mode: "workspace-write", denyRead: ["ledger"] },
    };
    const { chat, model } = await realBridge([], options);
    await chat.configure({ sandbox: "read-only" });
    for (const sandbox of [undefined, "workspace-write"]) {
      model.enqueue(shell("cat ledger; echo ran; sleep 0.5"), echo);
      expect((await chat.send("Look", { sandbox })).text.match(/FOUND|ran/g)).toEqual(["ran"]);
    }
  });
});

test("conversations take turns for the places that there are", async () => {
  const seen = [];
  let running = 0;
  const hooks = { llmInput: () => seen.push(++running), llmOutput: () => running-- };
  const held = gate();
  const { bridge, model } = await realBridge(echo, { maxConcurrentTurns: 1, queueMode: "followup", hooks });
  model.enqueue([stall(held.promise), "First"]);
  const sent = [];
  for (const text of ["a1", "a2", "a3", "b1", "c1", "b2"]) {
    const chat = bridge.conversation(text[0]);
    sent.push(chat.send(text));
    await caughtUp(chat);
  }
  held.open();
  await Promise.all(sent);
  expect({ most: Math.max(...seen), order: promptsOf(model) }).toEqual({
    most: 1,
    order: ["a1", "b1", "c1", "a2", "b2", "a3"],
  });
});

test("a message can ask for a plan or carry a budget, for itself alone", async () => {
  const plan = "<proposed_plan>\n1. Look\n</proposed_plan>";
  const { chat, model, delivered } = await realBridge(({ prompt }) => (prompt === "Loop" ? shell("sleep 0.2") : plan), {
    instructions: () => ({ turn: "A rule." }),
  });
  await chat.send("Plan", { mode: "plan" });
  await chat.send("Do");
  expect(delivered.map(({ text }) => text)).toEqual(["1. Look", plan]);
  expect(allText(model.requests[0])).toContain("A rule.");
  expect((await chat.send("Loop", { maxSteps: 1 })).error.code).toBe("budget_exceeded");
  await chat.configure({ maxTokens: 100 });
  expect((await chat.send("Loop")).error.details.limit).toBe("maxTokens");
});

test("undo takes a turn out of the history and of later seeds, one turn at a time", async () => {
  const made = await realBridge(
    ({ prompt, toolOutput }) => (prompt === "Second" && !toolOutput ? shell("echo kept") : `Re: ${prompt}`),
    { tools: [weather()] },
  );
  const { model } = made;
  const known = async (chat) => {
    model.enqueue(callTool("host.weather", { city: "Oslo" }), echo);
    expect((await chat.send("Check")).text).toBe("Sunny in Oslo");
    const said = [...new Set(allText(model.requests.at(-1)).match(/Re: (First|Second|Third)/g))];
    await chat.undo();
    return said;
  };
  expect((await made.chat.undo()).undone).toBe(false);
  for (const text of ["First", "Second", "Third"]) await made.chat.send(text);
  expect(await made.chat.undo()).toEqual({ undone: true, text: expect.stringContaining("Files") });
  const chat = await made.restart();
  expect(await known(chat)).toEqual(["Re: First", "Re: Second"]);
  // Only a fork has the command's output, which no seed holds.
  expect(model.requests.at(-1).toolOutputs.join()).toContain("kept");
  await chat.undo();
  await chat.reseed();
  expect(await known(chat)).toEqual(["Re: First"]);
  await chat.undo();
  expect(await known(chat)).toEqual([]);
});

test("the host can ask the bridge's own server", async () => {
  const { bridge } = await realBridge([]);
  expect((await bridge.request("model/list", {})).data).toContainEqual(expect.objectContaining({ isDefault: true }));
});
