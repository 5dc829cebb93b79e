// What bots need besides an answer: later messages, files, notes, a say after each turn, and erasure.
import { cpSync, existsSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createBridge, fileStore, tool } from "@codex-harness/bridge";
import { callTool, patch, shell, stall } from "@codex-harness/testing";
import { expect, test } from "vitest";
import { closing, collect, folder, gate, home, PIXEL, rolloutsOf } from "../../../../test/support.js";
import { allText, echo, linesOf, newStore, realBridge, withCommits } from "../bridge.fixture.js";

const filesWith = (word, root) =>
  readdirSync(root, { recursive: true }).filter((name) => {
    const path = join(root, name);
    return statSync(path, { throwIfNoEntry: false })?.isFile() && readFileSync(path).includes(word);
  });

test("a message that is due later holds nobody up, outlives a stop and a restart, and can be cancelled", async () => {
  const made = await realBridge(echo);
  await made.chat.enqueue("Next year", { id: "far", at: Date.now() + 365 * 86_400_000 });
  await made.chat.send("Now");
  await made.chat.stop();
  const at = new Date(Date.now() + 500);
  await made.chat.enqueue("Soon", { id: "soon", at });
  const chat = await made.restart();
  expect((await chat.outcome("soon")).text).toBe("Re: Soon");
  expect((await chat.transcript({ search: "Soon" })).entries[0].at).toBeGreaterThanOrEqual(at.getTime());
  expect(await collect(made.bridge.list({ state: "waiting" }))).toMatchObject([{ id: "room", waiting: 1 }]);
  expect(await made.bridge.health()).toEqual({ ready: true, running: 0, waiting: 0, oldestWaitingMs: 0 });
  expect({
    first: await chat.cancel("far"),
    second: await chat.cancel("far"),
    done: await chat.cancel("soon"),
  }).toEqual({ first: true, second: false, done: false });
  expect(await chat.outcome("far")).toMatchObject({ status: "interrupted", undelivered: true });
});

test("files and images are stored with their message, and only their conversation reads them", async () => {
  const read = (paths) => shell(`cat ${paths.map((path) => `'${path}'`).join(" ")}`);
  let paths;
  const script = ({ prompt, toolOutput }) => {
    paths ??= [...prompt.matchAll(/"path":"([^"]+)"/g)].map(([, path]) => path);
    return toolOutput ?? read(paths);
  };
  const made = await realBridge(script, { maxConcurrentTurns: 0 });
  const image = join(folder(), "photo.png");
  writeFileSync(image, Buffer.from(PIXEL, "base64"));
  const files = ["../../escape.txt", "report.csv", "REPORT.csv", "..", "é".repeat(300)].map((name, n) => ({
    name,
    data: `content-${n};`,
  }));
  await made.chat.enqueue(["Read these", { type: "localImage", path: image }], { id: "m", files });
  rmSync(image);
  await expect(
    made.chat.enqueue("Big", { files: [{ name: "a", data: new Uint8Array(26 * 2 ** 20) }] }),
  ).rejects.toMatchObject({ code: "input_too_large" });

  const chat = await made.restart({ maxConcurrentTurns: 1 });
  expect((await chat.outcome("m")).text).toContain("content-0;content-1;content-2;content-3;content-4;");
  expect(JSON.stringify(made.model.requests[0].body.input)).toContain("input_image");
  expect(new Set(paths.map((path) => join(path, ".."))).size).toBe(1);
  expect((await made.bridge.conversation("stranger").send("Read them")).text).not.toContain("content-");
  await chat.forget();
  expect(paths.filter(existsSync)).toEqual([]);
});

test("a note starts no turn, and the model has it once, in its place", async () => {
  const made = await realBridge(echo);
  await made.chat.send("One");
  await made.chat.note("We meet in Oslo", { id: "n", sender: { id: "U2", name: "Bo" } });
  expect(await made.chat.note("We meet in Oslo", { id: "n" })).toEqual({ id: "n", duplicate: true });
  await (await made.restart()).send("Two");
  await made.chat.send("Three");
  expect(made.model.requests).toHaveLength(3);
  expect(
    allText(made.model.requests[2])
      .match(/One\b|Bo|Oslo|Two|Three/g)
      .slice(-7),
  ).toEqual(["One", "One", "Bo", "Oslo", "Two", "Two", "Three"]);
  expect((await linesOf(made.chat))[2]).toBe("note: We meet in Oslo");
});

test("with no cwd each conversation has a folder of its own, and afterTurn is awaited before the next turn", async () => {
  const seen = [];
  const afterTurn = async ({ conversationId, cwd, text }) => {
    await new Promise(setImmediate);
    seen.push({ conversationId, cwd, requests: made.model.requests.length });
    if (text === "Re: One") writeFileSync(join(cwd, "uploaded"), "private words");
  };
  const script = (request) =>
    request.prompt === "Look" && !request.toolOutput ? shell(`cat ${seen[0].cwd}/uploaded`) : echo(request);
  const made = await realBridge(script, { cwd: undefined, queueMode: "followup", hooks: { afterTurn } });
  const [, own] = await Promise.all([made.chat.send("One"), made.chat.send("Look")]);
  const other = await made.bridge.conversation("other").send("Look");
  expect({ own: own.text.includes("private words"), other: other.text.includes("private words") }).toEqual({
    own: true,
    other: false,
  });
  expect(seen).toMatchObject([{ requests: 1 }, { cwd: seen[0].cwd }, { conversationId: "other" }]);
  expect(seen[2].cwd).not.toBe(seen[0].cwd);
});

test("an afterTurn that a close cuts runs again before the next turn", async () => {
  const [begun, saved] = [gate(), []];
  const made = await realBridge(echo, { hooks: { afterTurn: () => begun.open() ?? gate().promise } });
  await made.chat.enqueue("One", { id: "1" });
  await begun.promise;
  const chat = await made.restart({ hooks: { afterTurn: ({ text }) => void saved.push(text) } });
  await chat.send("Two");
  expect({ saved, delivered: made.delivered.map(({ text }) => text) }).toEqual({
    saved: ["Re: One", "Re: Two"],
    delivered: ["Re: One", "Re: Two"],
  });
});

test("a turn that waits for a person holds no place, and only its sender decides", async () => {
  const asked = gate();
  const script = (request) =>
    request.prompt.endsWith("Patch") && request.toolOutput === undefined ? patch({ "a.txt": "a" }) : "Done";
  const { bridge, chat, cwd } = await realBridge(script, {
    maxConcurrentTurns: 1,
    host: { approve: (request) => asked.open(request) ?? "pending" },
  });
  const waiting = chat.send("Patch", { sender: { id: "U1" } });
  const { id } = await asked.promise;
  expect((await bridge.conversation("other").send("Hello")).status).toBe("completed");
  expect(await collect(bridge.list({ state: "busy" }))).toMatchObject([{ id: "room", state: "asking", waiting: 0 }]);
  await expect(bridge.decide(id, "allow-once")).rejects.toMatchObject({
    code: "invalid_option",
    message: expect.stringContaining("anyone"),
  });
  expect(await bridge.decide(id, "allow-once", { sender: { id: "U2" } })).toBe(false);
  expect(await bridge.decide(id, "allow-once", { sender: { id: "U1" } })).toBe(true);
  await waiting;
  expect(existsSync(join(cwd, "a.txt"))).toBe(true);
});

test("awaiting a conversation from its own deliver or tool ends at once with the reason, and the message runs", async () => {
  const inner = [];
  const again = tool({
    name: "again",
    description: "Asks",
    input: { type: "object" },
    run: async () => inner.push(await chat.send("From the tool", { id: "tool" })) && "ok",
  });
  const deliver = async (_, { text }) =>
    text === "ok" && inner.push(await chat.send("From deliver", { id: "deliver" }));
  const { chat } = await realBridge([callTool("host.again"), echo, echo, echo], {
    tools: [again],
    queueMode: "followup",
    host: { deliver },
  });
  await chat.send("Go");
  expect(inner).toMatchObject(
    [/the tool again/, /host.deliver/].map((why) => ({ queued: true, error: { message: expect.stringMatching(why) } })),
  );
  expect((await chat.outcome("deliver")).text).toBe("Re: From deliver");
  expect((await chat.outcome("tool")).text).toBe("Re: From the tool");
});

test("a host tool runs only once its call is committed", async () => {
  const stored = [];
  const pay = tool({
    name: "pay",
    description: "Pays",
    input: { type: "object" },
    run: () => void stored.push([...committed]),
  });
  const committed = [];
  const store = withCommits(newStore(), async ({ records }, commit) => {
    // Each commit lands a moment late, as over a network.
    await new Promise((resolve) => setTimeout(resolve, 20));
    await commit();
    committed.push(...records.filter(({ kind }) => kind === "call").map(({ value }) => value.name));
  });
  const { chat } = await realBridge([callTool("host.pay"), "Paid"], { tools: [pay], store });
  await chat.send("Pay");
  expect(stored).toEqual([["pay"]]);
});

test("forget erases every thread and record, also in the home of a host that was away", async () => {
  const [directory, secret] = [folder(), "the person's own words"];
  const [first, second] = [await home(echo), await home(echo)];
  const hostOn = async ({ codexHome }) =>
    closing(await createBridge({ store: fileStore(directory), codex: { codexHome } }));
  const away = await hostOn(first);
  await away.conversation("room").send(secret);
  await away.conversation("room").reset();
  await away.conversation("room").send(secret);
  await away.conversation("kept").send("Stays");
  await away.close();

  const here = await hostOn(second);
  await here.conversation("room").send(secret, { id: "m" });
  await here.conversation("room").forget();
  expect({
    ids: await here.conversations(),
    inStore: filesWith(secret, directory),
    rollouts: rolloutsOf(second.codexHome),
  }).toEqual({ ids: ["kept"], inStore: [], rollouts: {} });
  await expect(here.conversation("room").outcome("m")).rejects.toMatchObject({ code: "message_not_found" });
  await here.close();

  await hostOn(first);
  const folders = () =>
    readdirSync(join(first.codexHome, "conversations")).filter((name) => !name.startsWith("erased-"));
  await expect.poll(() => folders().length).toBe(1);
  expect(Object.values(rolloutsOf(first.codexHome))).toEqual([expect.stringContaining("Stays")]);
});

test("retainMs forgets a conversation that is idle, and keeps one that is at work", async () => {
  const { bridge, chat, model } = await realBridge((request) => (request.prompt === "Work" ? stall() : echo(request)), {
    retainMs: 300,
  });
  await chat.enqueue("Work");
  await model.request(0);
  await bridge.conversation("idle").send("Hello");
  await expect.poll(() => bridge.conversations()).toEqual(["room"]);
});

test("after a restore of the store, the model knows what the transcript does, and a restart sends it nothing twice", async () => {
  const [directory, backup] = [folder(), folder()];
  const made = await realBridge(echo, { store: fileStore(directory), instructions: "Be brief." });
  await made.chat.send("Monday");
  await made.bridge.close();
  cpSync(directory, backup, { recursive: true });
  await (await made.restart()).send("Tuesday");
  const added = made.model.requests[1].messages.slice(made.model.requests[0].messages.length);
  expect(added.map(({ text }) => text)).toEqual(["Re: Monday", "Tuesday"]);

  const chat = await made.restart({ store: fileStore(backup) });
  await chat.send("Wednesday");
  expect(allText(made.model.requests[2]).match(/Re: \w+day|Tuesday|Wednesday/g)).toEqual(["Re: Monday", "Wednesday"]);
  expect(await linesOf(chat)).toEqual([
    "user: Monday",
    "assistant: Re: Monday",
    "user: Wednesday",
    "assistant: Re: Wednesday",
  ]);
});

test("a meter hears of turns, retries, tokens and what waits", async () => {
  const [values, observers] = [{}, []];
  const instrument = (name) => {
    const add = (value, attributes = {}) => {
      const key = [name, attributes["codex_harness.turn.status"]].join(" ").trim();
      values[key] = (values[key] ?? 0) + value;
    };
    return { name, add, record: add };
  };
  const meter = {
    ...Object.fromEntries(["Counter", "Histogram", "ObservableGauge"].map((kind) => [`create${kind}`, instrument])),
    addBatchObservableCallback: (observe) => observers.push(observe),
    removeBatchObservableCallback: () => observers.pop(),
  };
  const made = await realBridge([{ type: "httpError", status: 429, body: {} }, "Hello"], { meter });
  await made.chat.send("Hi");
  await (await made.restart({ maxConcurrentTurns: 0 })).enqueue("Waits");
  for (const observe of observers) await observe({ observe: (gauge, value) => gauge.add(value) });
  expect(values).toMatchObject({
    "codex_harness.turns completed": 1,
    "codex_harness.retries": 1,
    "gen_ai.client.inference.usage.input_tokens": 100,
    "codex_harness.messages.waiting": 1,
    "codex_harness.messages.oldest_age": expect.any(Number),
  });
});
