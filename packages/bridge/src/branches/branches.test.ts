import { fileStore } from "@codex-harness/bridge";
import { connect } from "@codex-harness/runtime";
import { callTool, shell, stall, think } from "@codex-harness/testing";
import { expect, test } from "vitest";
import { listening } from "../../../../test/listening.js";
import {
  closing,
  collect,
  configOf,
  folder,
  gate,
  home,
  isAlive,
  MODEL,
  node,
  rolloutsOf,
} from "../../../../test/support.js";
import { allText, caughtUp, echo, linesOf, realBridge, weather } from "../bridge.fixture.js";

const confirmed = { confirmNoOtherRunner: true };

/** The user's own home with one thread in it, and a bridge with another home that supervises it. */
async function supervised({ shared, ...options } = {}) {
  const user = await home(echo);
  user.model.enqueue([think("Private thought"), shell("echo tool output")], "Source answer");
  const supervision = shared ? { url: (await listening(user)).url } : { codexHome: user.codexHome };
  const native = closing(await connect(supervision));
  const source = await native.startThread({ cwd: user.cwd, model: "gpt-5.4" });
  await source.send("Source question").outcome;
  if (!shared) await native.close();
  const sent = [];
  const onTraffic = ({ direction, message }) => direction === "sent" && sent.push(message);
  const made = await realBridge([], {
    supervision: { ...supervision, onTraffic },
    model: "the-bridges-model",
    effort: "high",
    tools: [weather()],
    ...options,
  });
  return Object.assign(made, { user, native, source, sent });
}

test("a branch is pending at first, then gets one thread with the history, and its source is untouched", async () => {
  const { bridge, user, source, sent, notices, model, cwd } = await supervised({ sandbox: "workspace-write" });
  const [before, config] = [rolloutsOf(user.codexHome), configOf(user)];
  const [chat, again] = await Promise.all([
    bridge.continueAsBranch(source.id, "b"),
    bridge.continueAsBranch(source.id, "other"),
  ]);
  expect(again.id).toBe("b");
  expect(await linesOf(chat)).toEqual(["user: Source question", "assistant: Source answer"]);
  expect(await chat.status()).toMatchObject({ threadId: undefined, branchOf: source.id });
  expect(rolloutsOf(user.codexHome)).toEqual(before);

  user.model.enqueue(callTool("host.weather", { city: "Oslo" }));
  const { text, threadId } = await chat.send("Go on");
  const first = user.model.requests[2];
  expect({ text, model: first.body.model, inOwnHome: model.requests }).toEqual({
    text: "Sunny in Oslo",
    model: MODEL,
    inOwnHome: [],
  });
  expect(allText(first)).toMatch(new RegExp(`${cwd}.*Source question\nSource answer\n.*Go on$`, "s"));
  expect(JSON.stringify(first.body)).not.toMatch(/Private thought|tool output/);
  expect(notices).toMatchObject([{ type: "modelChanged", from: "gpt-5.4", to: MODEL }]);
  expect({ rollouts: rolloutsOf(user.codexHome), config: configOf(user) }).toMatchObject({ rollouts: before, config });
  expect((await collect(bridge.supervisor.sessions())).map(({ id }) => id).sort()).toEqual(
    [source.id, threadId].sort(),
  );
  expect(sent.map(({ method }) => method)).not.toContain("thread/resume");
  await expect(bridge.continueAsBranch(threadId, "b")).rejects.toThrow("is in use");
});

test.each([false, true])(
  "later turns follow the model that a native client set (shared server: %s)",
  async (shared) => {
    const made = await supervised({ shared, instructions: () => ({ turn: "A rule." }) });
    const { user, source, sent } = made;
    const { threadId } = await (await made.bridge.continueAsBranch(source.id, "room")).send("One");
    if (!shared) await made.restart();
    const native = shared ? made.native : closing(await connect({ codexHome: user.codexHome }));
    // One of our threads would put the model back after its turn, so these are Codex's own requests.
    const ended = gate();
    await native.request("thread/resume", { threadId, ...(!shared && { sandbox: "read-only" }) });
    native.onNotification("turn/completed", ended.open);
    await native.request("turn/start", { threadId, model: "gpt-5.2", input: [{ type: "text", text: "Native" }] });
    await ended.promise;
    await native.close();
    await made.bridge.supervisor.session(threadId);

    sent.length = 0;
    await made.chat.send("Two");
    await made.chat.heartbeat();
    expect(user.model.requests.slice(-2).map(({ body }) => body.model)).toEqual(["gpt-5.2", "gpt-5.2"]);
    expect(sent.filter(({ params }) => params?.model || params?.modelProvider || params?.effort)).toEqual([]);
  },
);

test("a branch is locked until its thread is archived, which its own turn prevents", async () => {
  const held = gate();
  const { bridge, user, source } = await supervised();
  const chat = await bridge.continueAsBranch(source.id);
  await expect(bridge.supervisor.archive(source.id, confirmed)).rejects.toThrow("has yet to branch");
  const { threadId } = await chat.send("One");
  user.model.enqueue([stall(held.promise), "Two"]);
  const running = chat.send("Busy");
  await caughtUp(chat);
  for (const change of [() => chat.configure({ model: "x" }), chat.reset, chat.forget]) {
    await expect(change()).rejects.toMatchObject({ code: "branch_locked" });
  }
  await expect(bridge.supervisor.archive(threadId, confirmed)).rejects.toMatchObject({ code: "action_refused" });
  held.open();
  expect((await running).text).toBe("Two");
  await expect(chat.reseed()).rejects.toMatchObject({ code: "branch_locked" });

  await bridge.supervisor.archive(threadId, confirmed);
  expect((await chat.send("Gone")).error.code).toBe("thread_archived");
  await chat.forget();
  expect(await bridge.conversations()).toEqual([]);
});

test("an ordinary conversation at work keeps its thread from being archived", async () => {
  const made = await realBridge([stall()]);
  const chat = await made.restart({ supervision: { codexHome: made.codexHome } });
  void chat.send("Go");
  await made.model.request(0);
  await expect(made.bridge.supervisor.archive((await chat.status()).threadId, confirmed)).rejects.toThrow("is at work");
});

test("a branch fails closed when supervision is off or elsewhere, and keeps its thread when tools change", async () => {
  const made = await supervised();
  const { threadId } = await (await made.bridge.continueAsBranch(made.source.id, "room")).send("One");
  for (const supervision of [undefined, { codexHome: made.codexHome }]) {
    expect((await (await made.restart({ supervision })).send("Two")).error.code).toBe("branch_unavailable");
  }
  expect(await (await made.restart({ tools: [] })).send("Three")).toMatchObject({ status: "completed", threadId });
  expect(made.notices.at(-1)).toMatchObject({ type: "toolsChanged", replaced: false });
  expect(made.model.requests).toEqual([]);
});

test("an active source is refused, though its branch still opens", async () => {
  const { bridge, user, source, native } = await supervised({ shared: true });
  await bridge.continueAsBranch(source.id, "room");
  const other = await native.startThread({ cwd: user.cwd });
  user.model.enqueue(stall(), stall());
  for (const thread of [source, other]) thread.send("Busy");
  await user.model.request(3);
  expect((await bridge.continueAsBranch(source.id)).id).toBe("room");
  await expect(bridge.continueAsBranch(other.id)).rejects.toThrow("A turn is running");
});

test("a host killed after each step in turn leaves one thread, the history once and no fork", async () => {
  const directory = folder();
  const made = await supervised({ store: fileStore(directory), tools: [] });
  const { user, source, codexHome, cwd } = made;
  await made.bridge.continueAsBranch(source.id, "room");
  await made.bridge.close();

  for (const step of ["thread/fork", "thread/start", "thread/inject_items", "thread/archive"]) {
    const host = `
      import { createBridge, fileStore } from "@codex-harness/bridge";
      let forked, last;
      const onTraffic = ({ direction, message: { id, method } }) => {
        forked ||= method === "thread/fork";
        if (direction === "sent" && forked && method === "${step}") last = id;
        else if (!method && id === last) process.kill(process.pid, "SIGKILL");
      };
      const bridge = await createBridge({
        ...${JSON.stringify({ cwd, codex: { codexHome } })},
        store: fileStore(${JSON.stringify(directory)}),
        supervision: { codexHome: ${JSON.stringify(user.codexHome)}, onTraffic, logger: { debug: console.log } },
      });
      await bridge.conversation("room").send("Go on", { id: "m" });`;
    const { code, stdout } = await node(host).done;
    expect(code).toBe(null);
    await expect.poll(() => isAlive(Number(/as process (\d+)/.exec(stdout)[1]))).toBe(false);
  }

  const { threadId } = await (await made.restart()).outcome("m");
  expect(allText(user.model.requests.at(-1)).match(/Source question/g)).toHaveLength(1);
  expect((await collect(made.bridge.supervisor.sessions())).map(({ id }) => id).sort()).toEqual(
    [source.id, threadId].sort(),
  );
  expect(await linesOf(made.chat)).toHaveLength(4);
}, 120_000);
