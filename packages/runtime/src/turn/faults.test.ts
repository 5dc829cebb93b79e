// On the fake server.
import { methodNames, refusalFor } from "@codex-harness/protocol";
import { threadReply } from "@codex-harness/testing";
import { describe, expect, test } from "vitest";
import { collect, fake, fakeThread, gate, isAlive, logger, node, until } from "../../../../test/support.js";

const textOf = (events) => events.flatMap((event) => (event.type === "text" ? event.delta : [])).join("");

async function play(behaviour, options) {
  const made = await fakeThread(behaviour, options);
  const turn = made.thread.send("Go");
  return { ...made, events: await collect(turn), outcome: await turn.outcome };
}

describe("named faults", () => {
  test("line-splitting", async () => {
    expect(textOf((await play({ fault: "line-splitting" })).events)).toBe("a\u2028b\u2029c 😀");
  });

  test("noise", async () => {
    const log = logger();
    expect((await play({ fault: "noise" }, { logger: log })).outcome).toMatchObject({
      status: "completed",
      text: "OK",
    });
    expect(log.lines.filter((line) => line.startsWith("warn: Skipped"))).toHaveLength(6);
  });

  test("long-history", async () => {
    const { codex, server } = await fakeThread({ fault: "long-history" });
    expect((await codex.request("thread/read", { threadId: "a" })).thread.preview.length).toBe(24 * 2 ** 20);
    await codex.resumeThread("a");
    expect((await server.frame("thread/resume")).params.excludeTurns).toBe(true);
  });

  test("oversized-frame", async () => {
    const streaming = gate();
    const { codex, thread } = await fakeThread({ fault: "oversized-frame", turn: streaming.open });
    const turn = thread.send("Go");
    const other = await streaming.promise;
    other.begin();
    other.delta("Before ");
    const expected = { code: "frame_too_large", message: expect.stringContaining("268435456 bytes") };
    await expect(codex.request("thread/read", { threadId: "a" })).rejects.toMatchObject(expected);
    other.delta("after");
    other.complete();
    expect(await turn.outcome).toMatchObject({ status: "completed", text: "Before after" });
  });

  test("early-exit", async () => {
    const { codex } = await fakeThread({ fault: "early-exit", handlers: { big: () => {} } });
    await expect(codex.requestUnchecked("big", "x".repeat(8 * 2 ** 20))).rejects.toMatchObject({
      code: "process_exited",
      details: { exitCode: 7, stderr: "fatal: out of luck" },
    });
  });

  test("death-mid-turn", async () => {
    const { thread } = await fakeThread({ fault: "death-mid-turn" });
    const [turn, queued] = [thread.send("Go"), thread.send("Next")];
    expect(textOf(await collect(turn))).toBe("Half");
    expect(await turn.outcome).toMatchObject({ status: "lost", text: "Half", error: { code: "process_exited" } });
    expect([(await queued.outcome).status, (await thread.send("Late").outcome).status]).toEqual(["lost", "lost"]);
  });

  test("fast-turn", async () => {
    const { events, outcome } = await play({ fault: "fast-turn" });
    expect(events.map(({ type }) => type)).toEqual(["started", "text", "itemCompleted"]);
    expect(outcome).toMatchObject({ status: "completed", text: "OK" });
  });

  test("completion-never-comes", async () => {
    const { outcome, server } = await play({ fault: "completion-never-comes" });
    expect(outcome).toMatchObject({ status: "completed", text: "OK", items: [{ text: "OK" }] });
    expect(server.frames.filter(({ method }) => method === "turn/start")).toHaveLength(1);
  });

  test("deaf-server", async () => {
    const { codex, thread } = await fakeThread({ fault: "deaf-server" }, { interruptGraceMs: 100, closeGraceMs: 100 });
    const turn = thread.send("Go");
    await until(turn, "started");
    expect(await turn.interrupt()).toMatchObject({ status: "lost", error: { code: "turn_unconfirmed" } });
    expect(isAlive(codex.pid)).toBe(false);
  });

  test("retry-notice", async () => {
    const { events, outcome } = await play({ fault: "retry-notice" });
    expect(events).toContainEqual({ type: "retry", error: { message: "Reconnecting... 1/5" } });
    expect(outcome.status).toBe("completed");
  });

  test("wrong-refusal", async () => {
    const { server } = await play({ fault: "wrong-refusal" });
    const replies = server.frames.filter(({ method }) => !method).sort((a, b) => a.id - b.id);
    const expected = methodNames("serverRequest").map((method) =>
      method === "currentTime/read" ? { result: { currentTimeAt: expect.any(Number) } } : refusalFor(method),
    );
    expect(replies).toMatchObject([...expected, { error: { code: -32601 } }, { error: { code: -32600 } }]);
  });

  test("withdrawn-prompt", async () => {
    const withdrawn = gate();
    const approve = (_, { signal }) => {
      signal.addEventListener("abort", () => withdrawn.open(true));
      return withdrawn.promise;
    };
    const { codex, server } = await play({ fault: "withdrawn-prompt" }, { thread: { approve } });
    await withdrawn.promise;
    await codex.request("account/read", {});
    expect(server.frames.filter(({ id }) => id === 0)).toEqual([]);
  });

  test("newer-codex", async () => {
    const drift = [];
    const { codex } = await fakeThread({ fault: "newer-codex" }, { onDrift: (one) => drift.push(one) });
    const turn = (await codex.resumeThread("a")).send("Go");
    expect(await collect(turn)).toContainEqual(
      expect.objectContaining({ type: "other", method: "turn/weather/changed" }),
    );
    expect(await turn.outcome).toMatchObject({ status: "completed", items: [{ type: "hologram" }, { text: "OK" }] });
    expect(drift.map(({ kind, method, path }) => `${kind} ${method} ${path}`).sort()).toEqual([
      "unknown-field thread/resume /mood",
      "unknown-method turn/weather/changed ",
      "unknown-value thread/resume /approvalsReviewer",
      "unknown-variant item/completed /item/type",
    ]);
  });

  test("usage", async () => {
    const { codex } = await fakeThread({ fault: "usage" });
    expect((await (await codex.resumeThread("a")).send("Go").outcome).usage.totalTokens).toBe(300);
  });
});

test("what belongs to another turn or thread settles nothing", async () => {
  const { events, outcome } = await play({
    turn(turn) {
      const strays = () => {
        for (const [threadId, id] of [
          [turn.threadId, "earlier"],
          ["other", turn.id],
        ]) {
          turn.notify("item/agentMessage/delta", { threadId, turnId: id, itemId: "x", delta: "Stray" });
          turn.peer.notify("turn/completed", { threadId, turn: { id, status: "failed", items: [] } });
        }
      };
      strays();
      turn.begin();
      strays();
      turn.finish("Mine");
    },
  });
  expect([textOf(events), outcome.status]).toEqual(["Mine", "completed"]);
});

test("malformed notifications are skipped, and a status that is new is no success", async () => {
  const { outcome } = await play({
    turn(turn) {
      turn.begin();
      for (const method of methodNames("notification")) {
        turn.peer.notify(method, null);
        turn.notify(method, {});
      }
      turn.complete("postponed");
    },
  });
  expect(outcome).toMatchObject({ status: "failed", error: { message: expect.stringContaining('"postponed"') } });
});

test("a start reply without a turn id fails that turn only", async () => {
  const { outcome, codex } = await play({ turn: (turn) => turn.call.reply({ turn: {} }) });
  expect([outcome.error.code, codex.signal.aborted]).toEqual(["invalid_reply", false]);
});

test("a turn whose start is never answered is not left running", async () => {
  const { outcome, codex } = await play({ turn: () => {} }, { requestTimeoutMs: 3000 });
  expect([outcome.status, isAlive(codex.pid)]).toEqual(["lost", false]);
});

test("the time that the host takes over an approval is no stall", async () => {
  const approve = () => new Promise((resolve) => setTimeout(resolve, 2500, true));
  const turn = async (one) => {
    one.begin();
    const reply = await one.peer.request("item/commandExecution/requestApproval", { threadId: one.threadId });
    one.finish(reply.result.decision);
  };
  expect((await play({ turn }, { thread: { approve, stallMs: 1000 } })).outcome.text).toBe("accept");
});

test("nor is the time that a hook runs", async () => {
  const turn = async (one) => {
    one.begin();
    one.notify("hook/started", {});
    await new Promise((resolve) => setTimeout(resolve, 2500));
    one.notify("hook/completed", {});
    one.finish("OK");
  };
  expect((await play({ turn }, { thread: { stallMs: 1000 } })).outcome.status).toBe("completed");
});

describe("a sub-agent's hook", () => {
  function playHook(then) {
    let parentThreadId;
    const read = ({ reply }) => reply({ thread: { ...threadReply("child").thread, parentThreadId } });
    const turn = (one) => {
      parentThreadId = one.threadId;
      const child = (method, params) => one.peer.notify(method, { threadId: "child", ...params });
      one.begin();
      child("turn/started", { turn: { id: "its-turn", items: [], status: "inProgress" } });
      child("hook/started");
      then(one, child);
    };
    return play({ turn, handlers: { "thread/read": read } }, { thread: { stallMs: 1000 } });
  }

  test("is no stall of its parent", async () => {
    const { outcome } = await playHook((turn) => setTimeout(() => turn.finish("OK"), 2500));
    expect(outcome.status).toBe("completed");
  });

  test.each([
    ["hook/completed", {}],
    ["turn/completed", { turn: { id: "its-turn", items: [], status: "interrupted" } }],
  ])("hides no stall after %s", async (method, params) => {
    const { outcome } = await playHook((_turn, child) => child(method, params));
    expect(outcome.error.code).toBe("turn_stalled");
  });
});

test("unread events cost memory by their text, and none of it is lost", async () => {
  const { codexPath } = await fake({
    async turn(turn) {
      turn.begin();
      const delta = (method, itemId) =>
        `${JSON.stringify({ method, params: { threadId: turn.threadId, turnId: turn.id, itemId, delta: "ab" } })}\n`;
      const both = delta("item/agentMessage/delta", "m") + delta("item/commandExecution/outputDelta", "c");
      for (let batch = 0; batch < 200; batch++) await turn.peer.write(both.repeat(1000));
      turn.complete();
    },
  });
  const source = `
    import { connect } from "@codex-harness/runtime";
    const codex = await connect();
    const thread = await codex.startThread();
    const heap = () => (gc(), process.memoryUsage().heapUsed);
    const before = heap();
    const turn = thread.send("Go");
    await turn.outcome;
    const sizes = { grown: heap() - before, text: 0, output: 0 };
    for await (const { type, delta } of turn) if (delta) sizes[type] += delta.length;
    console.log(JSON.stringify(sizes));
    await codex.close();`;
  const { grown, ...read } = JSON.parse((await node(source, { env: { CODEX_PATH: codexPath } }).done).stdout);
  expect(read).toEqual({ text: 400_000, output: 400_000 });
  expect(grown).toBeLessThan(4_000_000);
});

test("a turn that waits in line when its server dies is lost, also if the thread is closed at once", async () => {
  const { codex, thread } = await fakeThread({ turn: (turn) => turn.begin() });
  const [, waiting] = [thread.send("One"), thread.send("Two")];
  void codex.closed.then(() => thread.close());
  process.kill(codex.pid, "SIGKILL");
  expect(await waiting.outcome).toMatchObject({ status: "lost" });
});
