// A real host is killed at each phase of a message's way.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { fileStore } from "@codex-harness/bridge";
import { callTool, patch } from "@codex-harness/testing";
import { expect, test } from "vitest";
import { folder, gate, isAlive, node, rolloutsOf } from "../../../../test/support.js";
import { echo, linesOf, realBridge, timesSaid, weather } from "../bridge.fixture.js";

const CITY = { type: "object", properties: { city: { type: "string" } }, required: ["city"] };
const steps = [callTool("host.weather", { city: "Oslo" }), patch({ a: "text" })];
const script = ({ prompt, toolOutputs }) => (prompt === "One" && steps[toolOutputs.length]) || `Re: ${prompt}`;

const hostSource = (phase, { codexHome, cwd }, directory) => `
  import { writeSync } from "node:fs";
  import { createBridge, fileStore, tool } from "@codex-harness/bridge";
  const at = (phase, note = "") => {
    writeSync(1, phase + " " + note + "\\n");
    if (phase === ${JSON.stringify(phase)}) process.kill(process.pid, "SIGKILL");
  };
  const onTraffic = ({ direction, message }) => direction === "sent" && message.method === "turn/start" && at(message.method);
  const input = ${JSON.stringify(CITY)};
  const bridge = await createBridge({
    ...${JSON.stringify({ cwd, queueMode: "followup" })},
    codex: { codexHome: ${JSON.stringify(codexHome)}, onTraffic },
    logger: { debug: (line) => at("log", line) },
    store: fileStore(${JSON.stringify(directory)}),
    tools: [tool({ name: "weather", description: "Weather", input, run: () => at("tool") ?? "Sunny" })],
    hooks: { llmOutput: () => at("answered") },
    host: {
      approve: ({ id }) => at("approval", id) ?? "allow-once",
      deliver: (_, { id }) => at("delivery", id),
      onOutcome: () => at("outcome"),
    },
  });
  const chat = bridge.conversation("room");
  await Promise.all(["One", "Two", "Three"].map((text) => chat.enqueue(text, { id: text })));
  at("stored");`;

test.each(["stored", "turn/start", "tool", "approval", "answered", "delivery", "outcome"])(
  "killed at %s, the message is answered once, and the rest follow in order",
  async (phase) => {
    const [directory, ends, toolRuns] = [folder(), [], []];
    const made = await realBridge(script, { queueMode: "followup" });
    const { stdout } = await node(hostSource(phase, made, directory)).done;
    const noted = (name) => [...stdout.matchAll(new RegExp(`^${name} (.*)`, "gm"))].map(([, note]) => note);
    expect(noted(phase)).toHaveLength(1);
    await expect.poll(() => isAlive(Number(/as process (\d+)/.exec(stdout)?.[1]))).toBe(false);

    const host = { approve: () => "allow-once", onOutcome: (_, end) => ends.push(`${end.messageIds} ${end.status}`) };
    const chat = await made.restart({
      store: fileStore(directory),
      host,
      tools: [weather({ run: () => toolRuns.push(1) && "Sunny" })],
    });
    await expect.poll(() => ends).toEqual(["One completed", "Two completed", "Three completed"]);

    const last = made.model.requests.at(-1);
    expect({
      toolRuns: noted("tool").length + toolRuns.length,
      said: timesSaid(last, "One"),
      result: last.toolOutputs[0],
      replies: new Set([...noted("delivery"), ...made.delivered.map(({ id }) => id)]).size,
    }).toEqual({
      toolRuns: 1,
      said: 1,
      result: expect.stringContaining(phase === "tool" ? "result is unknown" : "Sunny"),
      replies: 3,
    });
    expect((await linesOf(chat)).filter((line) => /^(user|assistant)/.test(line))).toEqual(
      ["One", "Two", "Three"].flatMap((text) => [`user: ${text}`, `assistant: Re: ${text}`]),
    );
    if (phase === "delivery") expect(made.delivered[0].id).toBe(noted("delivery")[0]);
    const expired = made.notices.filter(({ type }) => type === "decisionExpired").map(({ id }) => id);
    expect(expired).toEqual(phase === "approval" ? noted("approval") : []);
  },
);

test("killed while a person is asked, the model hears that the step was not taken, and can ask anew", async () => {
  const directory = folder();
  const made = await realBridge(({ toolOutput }) => (toolOutput?.includes("Sunny") ? "Done" : steps[0]));
  const host = node(`
    import { writeFileSync } from "node:fs";
    import { createBridge, fileStore, tool } from "@codex-harness/bridge";
    const bridge = await createBridge({
      ...${JSON.stringify({ cwd: made.cwd, codex: { codexHome: made.codexHome } })},
      store: fileStore(${JSON.stringify(directory)}),
      logger: { debug: console.log },
      tools: [tool({ ...${JSON.stringify({ name: "weather", description: "Weather", input: CITY })}, run: () => "Sunny" })],
      hooks: { beforeToolCall: ({ kind }) => (kind === "host" ? { requireApproval: true } : undefined) },
      host: { approve: () => writeFileSync(${JSON.stringify(join(made.cwd, "asked"))}, "") ?? "pending" },
    });
    await bridge.conversation("room").enqueue("One", { id: "m" });`);
  await expect.poll(() => existsSync(join(made.cwd, "asked"))).toBe(true);
  await expect.poll(() => Object.values(rolloutsOf(made.codexHome)).join()).toContain("Oslo");
  host.child.kill("SIGKILL");
  const { stdout } = await host.done;
  await expect.poll(() => isAlive(Number(/as process (\d+)/.exec(stdout)?.[1]))).toBe(false);

  const chat = await made.restart({ store: fileStore(directory), tools: [weather()] });
  expect((await chat.outcome("m")).text).toBe("Done");
  expect(made.model.requests.at(-1).toolOutputs).toEqual([
    expect.stringContaining("the step that needed it was not taken"),
    expect.stringContaining("Sunny in Oslo"),
  ]);
});

test("closed while a person is asked, the call is not taken for one that began, and the person is asked anew", async () => {
  const [asked, runs] = [gate(), []];
  const made = await realBridge(({ toolOutputs }) => (toolOutputs.length < 2 ? steps[0] : "Done"), {
    tools: [weather({ run: () => runs.push(1) && "Sunny" })],
    hooks: { beforeToolCall: ({ kind }) => (kind === "host" ? { requireApproval: true } : undefined) },
    host: { approve: () => asked.open() ?? "pending" },
  });
  await made.chat.enqueue("One", { id: "m" });
  await asked.promise;
  await expect.poll(() => Object.values(rolloutsOf(made.codexHome)).join()).toContain("Oslo");

  const chat = await made.restart({ host: { approve: () => "allow-once" } });
  expect({ text: (await chat.outcome("m")).text, runs: runs.length }).toEqual({ text: "Done", runs: 1 });
  expect(made.model.requests.at(-1).toolOutputs).toEqual([
    expect.stringContaining("the step that needed it was not taken"),
    expect.stringContaining("Sunny"),
  ]);
});

test("a message that kills its host is given up, and its neighbour is answered", { timeout: 120_000 }, async () => {
  const directory = folder();
  const { bridge, codexHome, cwd } = await realBridge(echo, { store: fileStore(directory), maxConcurrentTurns: 0 });
  for (const id of ["neighbour", "killer"]) await bridge.conversation(id).enqueue("Hi", { id: "m" });
  await bridge.close();
  const host = `
    import { createBridge, fileStore } from "@codex-harness/bridge";
    const bridge = await createBridge({
      ...${JSON.stringify({ cwd, codex: { codexHome } })},
      store: fileStore(${JSON.stringify(directory)}),
      profile: (id) => void (id === "killer" && process.kill(process.pid, "SIGKILL")),
    });
    const outcomeIn = (id) => bridge.conversation(id).outcome("m");
    console.log(JSON.stringify({ neighbour: await outcomeIn("neighbour"), killer: await outcomeIn("killer") }));
    await bridge.close();`;
  for (let kills = 0; kills < 5; kills++) expect((await node(host).done).code).toBe(null);
  expect(JSON.parse((await node(host).done).stdout)).toMatchObject({
    neighbour: { status: "completed", text: "Re: Hi" },
    killer: { status: "failed", error: { message: expect.stringContaining("given up") } },
  });
});
