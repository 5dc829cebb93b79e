import { AsyncLocalStorage } from "node:async_hooks";
import { once } from "node:events";
import { readdirSync, rmSync, watch } from "node:fs";
import { connect, startReviewer } from "@codex-harness/runtime";
import { code, httpError, shell, stall } from "@codex-harness/testing";
import { expect, test } from "vitest";
import {
  closing,
  folder,
  gate,
  home,
  mcpServer,
  realThread,
  runningWith,
  uniqueSleep,
  until,
  writeFiles,
} from "../../../../test/support.js";

const sandbox = "workspace-write";

test.each([
  ["is idle", () => "Hi"],
  ["has failed a turn", () => httpError(400)],
  ["runs a turn", (held) => [stall(held.promise), "Hi"]],
])("a resume's folder takes effect on an open thread that %s", async (state, reply) => {
  const [held, other] = [gate(), folder()];
  const script = [reply(held), shell("touch new"), "Done", shell("touch old"), "Done"];
  const { codex, thread, cwd, model } = await realThread(script, { thread: { sandbox } });
  const first = thread.send("Hi").outcome;
  await (state === "runs a turn" ? model.request(0) : first);
  const again = await codex.resumeThread(thread.id, { cwd: other, sandbox });
  held.open();
  await again.send("Go").outcome;
  await thread.send("Go").outcome;
  expect({ cwd: again.cwd, other: readdirSync(other), first: readdirSync(cwd) }).toEqual({
    cwd: other,
    other: ["new"],
    first: ["old"],
  });
});

test("a turn in a folder that is gone fails", async () => {
  const { thread, cwd } = await realThread([]);
  rmSync(cwd, { recursive: true });
  expect((await thread.send("Hi").outcome).error.code).toBe("folder_not_found");
});

test("a stop ends a script that an earlier turn left running", async () => {
  const pause = (ms) => `await new Promise((resolve) => setTimeout(resolve, ${ms}));`;
  const leftRunning = `yield_control(); ${pause(2500)} await tools.exec_command({ cmd: "touch late" });`;
  const { thread, cwd, model } = await realThread([code(leftRunning), stall(), code(pause(3000)), "Done"], {
    codeMode: true,
    thread: { sandbox },
  });
  const turn = thread.send("Go");
  await model.request(1).then(() => turn.interrupt());
  expect({ text: (await thread.send("Next").outcome).text, files: readdirSync(cwd) }).toEqual({
    text: "Done",
    files: [],
  });
});

test.each([
  ["that had a turn", 1],
  ["that had none", 0],
])("closing a thread %s ends its MCP servers", async (_, turns) => {
  const mark = `--mark-${Math.random()}`;
  const { codex, thread } = await realThread(() => "Hi", {
    config: { mcp_servers: { t: { ...mcpServer(mark), required: true } } },
  });
  if (turns) await thread.send("Hi").outcome;
  await thread.close();
  await expect.poll(() => runningWith(mark)).toEqual([]);
  if (turns) expect((await (await codex.resumeThread(thread.id)).send("Back").outcome).text).toBe("Hi");
});

test("a resume waits a moment for a process that is letting go of the thread", async () => {
  const { codex, thread, codexHome } = await realThread(() => "Hi", {
    thread: { params: { historyMode: "paginated" } },
  });
  await thread.send("Hi").outcome;
  const onTraffic = ({ message }) => /active writer/.test(message.error?.message) && codex.close();
  const second = closing(await connect({ codexHome, onTraffic }));
  expect((await second.resumeThread(thread.id)).id).toBe(thread.id);
});

test("approve runs in the context of the send", async () => {
  const [user, seen] = [new AsyncLocalStorage(), []];
  const script = [shell("true", { escalate: true }), "Done"];
  const { thread } = await realThread([...script, ...script], {
    thread: { approve: () => seen.push(user.getStore()) < 0 },
  });
  await Promise.all(["ann", "bob"].map((name) => user.run(name, () => thread.send("Go").outcome)));
  expect(seen).toEqual(["ann", "bob"]);
});

test("a controller in place of its signal fails the turn before it runs", async () => {
  const { thread, model } = await realThread(["Hi"]);
  expect((await thread.send("Never", { signal: new AbortController() }).outcome).error.code).toBe("invalid_option");
  await until(thread.send("Real"), "text");
  expect(model.requests.map(({ prompt }) => prompt)).toEqual(["Real"]);
});

test("a reviewer does not start with a rules file that Codex drops", async () => {
  const { codexHome, cwd } = await home();
  writeFiles(codexHome, { "rules/team.rules": 'prefix_rule(pattern=["touch"], decision="forbidden"' });
  await expect(startReviewer({ codexHome, cwd })).rejects.toMatchObject({
    code: "containment_failed",
    message: expect.stringContaining("team.rules"),
  });
});

test("a stop ends a command that a script had only just started", async () => {
  const sleep = uniqueSleep();
  const { thread, cwd } = await realThread([shell(`touch started; ${sleep}; true`)], {
    codeMode: true,
    thread: { sandbox: "danger-full-access" },
  });
  const started = once(closing(watch(cwd)), "change");
  const turn = thread.send("Go");
  await started.then(() => turn.interrupt());
  await expect.poll(() => runningWith(sleep)).toEqual([]);
});

test.each(["interrupt", "close"])("%s ends a command that a script runs under a guard", async (how) => {
  const command = uniqueSleep();
  const { thread, codex } = await realThread([shell(command), "Next"], {
    codeMode: true,
    thread: { hooks: { beforeToolCall() {} } },
  });
  const turn = thread.send("Go");
  await expect.poll(() => runningWith(command)).toContain(command);
  await (how === "close" ? thread.close() : turn.interrupt());
  await expect.poll(() => runningWith(command)).toEqual([]);
  const again = how === "close" ? await codex.resumeThread(thread.id) : thread;
  expect(await again.send("Again").outcome).toMatchObject({ status: "completed", text: "Next" });
});

test.each(["skills/list", "thread/loaded/list"])(
  "a turn that is stopped at its %s, before it began, does not load the thread anew under the next",
  async (moment) => {
    const sent = [];
    const reached = { open() {} };
    const onTraffic = ({ message: { method } }) => sent.push(method) && method === moment && reached.open();
    const { thread } = await realThread(({ prompt }) => `Re: ${prompt}`, { connect: { onTraffic } });
    await thread.send("One").outcome;
    Object.assign(reached, gate());
    const stopped = thread.send("Two", { sandbox: { mode: "read-only", readableRoots: [folder()] } });
    await reached.promise;
    void stopped.interrupt();
    expect(await thread.send("Three").outcome).toMatchObject({ status: "completed", text: "Re: Three" });
    expect(sent.slice(sent.lastIndexOf("turn/start"))).not.toContain("thread/resume");
  },
);
