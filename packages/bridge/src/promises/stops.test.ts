// No work outlives a stop, and no wait ignores one.
import { readdirSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { callTool, code, httpError, shell, stall } from "@codex-harness/testing";
import { expect, test } from "vitest";
import { gate, isAlive, logger, mcpServer, runningWith, uniqueSleep } from "../../../../test/support.js";
import {
  allText,
  caughtUp,
  echo,
  newStore,
  pidsIn,
  realBridge,
  socketBridge,
  weather,
  withCommits,
} from "../bridge.fixture.js";

test.each([
  ["its own server", realBridge],
  ["a shared server", socketBridge],
])("a stopped script does not wake in the next turn, on %s", async (_, bridgeOn) => {
  const [looked, paid] = [gate(), []];
  const tools = [weather({ name: "look", run: () => "Seen" }), weather({ name: "pay", run: () => paid.push("paid") })];
  const pause = (ms) => `await new Promise((resolve) => setTimeout(resolve, ${ms}));`;
  const script = `await tools.host__look({ city: "" }); ${pause(1000)}
    await Promise.all([tools.host__pay({ city: "" }), tools.exec_command({ cmd: "touch paid" })]);`;
  const { chat, cwd } = await bridgeOn([code(script), code(pause(1500)), "Hello"], {
    home: { codeMode: true },
    sandbox: "workspace-write",
    tools,
    host: { onEvent: (_, { type, item }) => type === "itemCompleted" && item.tool === "look" && looked.open() },
  });
  const stopped = chat.send("Go");
  await looked.promise.then(chat.stop);
  const next = await chat.send("Hello");
  expect({ stopped: (await stopped).status, next: next.text, paid, files: readdirSync(cwd) }).toEqual({
    stopped: "interrupted",
    next: "Hello",
    paid: [],
    files: [],
  });
});

test.each(["forget", "close"])("a tool's call that is recorded late is not written after %s", async (call) => {
  const [persisting, release] = [gate(), gate()];
  const made = await realBridge([callTool("host.weather", { city: "Oslo" }), "Done"], {
    retry: false,
    tools: [weather()],
    hooks: { toolResultPersist: () => persisting.open() ?? release.promise },
  });
  void made.chat.send("Go");
  await persisting.promise;
  await (call === "close" ? made.bridge.close() : made.chat.forget());
  release.open();
  await new Promise(setImmediate);
  const { entries } = await (await made.restart()).transcript();
  expect(entries.map(({ type }) => type)).toEqual(call === "close" ? ["user"] : []);
});

test.each([
  ["its own server", realBridge],
  ["a shared server", socketBridge],
])("a dropped thread's MCP servers are ended, on %s", async (_, bridgeOn) => {
  const mark = `--mark-${Math.random()}`;
  const { chat, codexHome } = await bridgeOn(echo, {
    home: { config: { mcp_servers: { t: { ...mcpServer(mark), required: true } } } },
  });
  for (const drop of ["reset", "reseed", "forget"]) {
    await chat.send("Hi");
    expect(runningWith(mark)).not.toEqual([]);
    await chat[drop]();
    await expect.poll(() => runningWith(mark)).toEqual([]);
  }
  expect(readdirSync(`${codexHome}/archived_sessions`)).toEqual([]);
});

test("a message that a stop races is either in the model's history or undelivered", async () => {
  let onStarted;
  const { bridge, model } = await realBridge(({ prompt }) => (prompt === "Check" ? "Checked" : stall()), {
    host: { onEvent: (_, { type }) => type === "started" && onStarted?.() },
  });
  const wrong = [];
  for (let delayMs = 0; delayMs <= 60; delayMs += 10) {
    const chat = bridge.conversation(String(delayMs));
    onStarted = () => sleep(delayMs).then(chat.stop);
    const { undelivered = false } = await chat.send("Racing");
    onStarted = undefined;
    await chat.send("Check");
    const seen = allText(model.requests.findLast(({ prompt }) => prompt === "Check")).includes("Racing");
    if (seen === undelivered) wrong.push({ delayMs, seen, undelivered });
  }
  expect(wrong).toEqual([]);
});

test.each(["heartbeat", "compact"])("a %s that is aborted while it waits in line ends at once", async (task) => {
  const { chat, model } = await realBridge([stall()]);
  void chat.send("Go");
  await model.request(0);
  const withdrawn = new AbortController();
  const waiting = chat[task]({ signal: withdrawn.signal });
  await caughtUp(chat).then(() => withdrawn.abort());
  expect((await waiting).status).toBe("interrupted");
});

test("a frozen server holds up no stop, and is replaced before it is given a message", async () => {
  const log = logger();
  const { chat } = await realBridge(echo, { logger: log, codex: { closeGraceMs: 50 } });
  const { threadId } = await chat.send("One");
  const [frozen] = pidsIn(log);
  process.kill(frozen, "SIGSTOP");
  const stopped = chat.send("Two");
  await chat.stop();
  expect({ undelivered: (await stopped).undelivered, stillThere: isAlive(frozen) }).toEqual({
    undelivered: true,
    stillThere: true,
  });
  expect(await chat.send("Three")).toMatchObject({ text: "Re: Three", threadId });
  expect(isAlive(frozen)).toBe(false);
});

test("close ends the servers though the store hangs", async () => {
  const [log, hung, release] = [logger(), gate(), gate()];
  const store = withCommits(newStore(), async ({ records }, commit) => {
    if (records.some(({ kind }) => kind === "entry")) await (hung.open() ?? release.promise);
    return commit();
  });
  const { chat, bridge } = await realBridge(echo, { logger: log, store });
  void chat.send("Hi");
  await hung.promise;
  const closed = bridge.close();
  await expect.poll(() => pidsIn(log).filter(isAlive)).toEqual([]);
  release.open();
  await closed;
});

test("a stop between turns ends a command that a finished turn left running", async () => {
  const command = uniqueSleep();
  const { chat } = await realBridge([shell(command, { waitMs: 250 }), "Started"]);
  await chat.send("Go");
  expect(runningWith(command)).not.toEqual([]);
  await chat.stop();
  await expect.poll(() => runningWith(command)).toEqual([]);
});

test.each(["stop", "forget"])("%s ends a turn that runs on after its socket dropped", async (call) => {
  const command = uniqueSleep();
  // With a hook, the host does not attach again.
  const options = { home: { codeMode: true }, hooks: { beforeToolCall() {} }, retry: false };
  const { chat, drop } = await socketBridge([shell(command)], options);
  const lost = chat.send("Go");
  await expect.poll(() => runningWith(command)).toContain(command);
  drop();
  await lost.then(() => chat[call]());
  await expect.poll(() => runningWith(command)).toEqual([]);
});

test("a stop as a retry begins does not say that the model never saw the message", async () => {
  const again = gate();
  let attempts = 0;
  const profile = () => {
    if (++attempts === 1) return undefined;
    again.open();
    return gate().promise;
  };
  const { chat } = await realBridge(() => httpError(503), { profile });
  const outcome = chat.send("Go");
  await again.promise.then(chat.stop);
  const { status, undelivered } = await outcome;
  expect({ status, undelivered }).toEqual({ status: "interrupted", undelivered: undefined });
});
