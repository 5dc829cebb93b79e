// A real host is killed at each phase of a message's way.
import { fileStore } from "@codex-harness/bridge";
import { callTool, shell } from "@codex-harness/testing";
import { expect, test } from "vitest";
import { folder, isAlive, node } from "../../../../test/support.js";
import { linesOf, realBridge, weather } from "../bridge.fixture.js";

const script = ({ prompt, toolOutput, body }) => {
  if (prompt !== "One") return `Re: ${prompt}`;
  if (toolOutput === undefined) return callTool("host.weather", { city: "Oslo" });
  return JSON.stringify(body.input.at(-2)).includes("weather") ? shell("true", { escalate: true }) : "Re: One";
};

const hostSource = (phase, { codexHome, cwd }, directory) => `
  import { writeSync } from "node:fs";
  import { createBridge, fileStore, tool } from "@codex-harness/bridge";
  const at = (phase, note = "") => {
    writeSync(1, phase + " " + note + "\\n");
    if (phase === ${JSON.stringify(phase)}) process.kill(process.pid, "SIGKILL");
  };
  const onTraffic = ({ direction, message }) => direction === "sent" && /^(thread|turn).start$/.test(message.method) && at(message.method);
  const input = { type: "object", properties: { city: { type: "string" } }, required: ["city"] };
  const bridge = await createBridge({
    ...${JSON.stringify({ cwd, queueMode: "followup" })},
    codex: { codexHome: ${JSON.stringify(codexHome)}, onTraffic },
    logger: { debug: (line) => at("log", line) },
    store: fileStore(${JSON.stringify(directory)}),
    tools: [tool({ name: "weather", description: "Weather", input, run: () => at("tool") })],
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

test.each([
  ["stored", "completed", 1],
  ["thread/start", "completed", 1],
  ["turn/start", "lost", 0],
  ["tool", "lost", 1],
  ["approval", "lost", 1],
  ["answered", "lost", 1],
  ["delivery", "completed", 1],
  ["outcome", "completed", 1],
])("killed at %s, the message ends %s, and the rest follow in order", async (phase, status, runs) => {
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
    tools: [weather({ run: () => toolRuns.push(1) })],
  });
  await expect.poll(() => ends).toEqual([`One ${status}`, "Two completed", "Three completed"]);
  expect((await chat.outcome("One")).status).toBe(status);

  const starts = made.model.requests.filter(({ toolOutput }) => toolOutput === undefined).map(({ prompt }) => prompt);
  expect(starts).toEqual([...Array(runs).fill("One"), "Two", "Three"]);
  expect(noted("tool").length + toolRuns.length).toBe(runs);
  expect((await linesOf(chat)).filter((line) => /^(user|assistant)/.test(line))).toEqual([
    "user: One",
    ...(status === "completed" ? ["assistant: Re: One"] : []),
    ...["Two", "Three"].flatMap((text) => [`user: ${text}`, `assistant: Re: ${text}`]),
  ]);
  const replyIds = new Set([...noted("delivery"), ...made.delivered.map(({ id }) => id)]);
  expect(replyIds.size).toBe(status === "completed" ? 3 : 2);
  if (phase === "delivery") expect(made.delivered[0].id).toBe(noted("delivery")[0]);
  const expired = made.notices.filter(({ type }) => type === "decisionExpired").map(({ id }) => id);
  expect(expired).toEqual(phase === "approval" ? noted("approval") : []);
});
