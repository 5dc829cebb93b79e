// On the real binary.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { PINNED_VERSION } from "@codex-harness/protocol";
import { connect, run } from "@codex-harness/runtime";
import { callTool, httpError, patch, say, shell, stall, think, usage } from "@codex-harness/testing";
import { describe, expect, test } from "vitest";
import {
  closing,
  collect,
  configOf,
  gate,
  home,
  MODEL,
  mcpServer,
  PIXEL,
  realThread,
  runningWith,
  spawnAgent,
  uniqueSleep,
  until,
  writeFiles,
} from "../../../../test/support.js";

describe("a turn", () => {
  test("streams its events and ends with the answer and its own usage", async () => {
    const drift = [];
    // Codex can leave out of the item what a command prints at once.
    const first = [think("Hm"), say("Looking.", { phase: "commentary" }), shell("sleep 0.5; echo hi"), usage(50, 5)];
    const { thread, codex, model } = await realThread([first, [say(["Hel", "lo"]), usage(70, 7)], "Again"], {
      connect: { onDrift: (one) => drift.push(one) },
    });
    const turn = thread.send("Hi");
    const events = await collect(turn);
    expect(events[0]).toEqual({ type: "started", turnId: turn.id });
    expect(events.filter((event) => /text|reasoning/.test(event.type)).map(({ delta }) => delta)).toEqual([
      "Hm",
      "Looking.",
      "Hel",
      "lo",
    ]);
    const outcome = await turn.outcome;
    expect(outcome).toMatchObject({
      status: "completed",
      text: "Hello",
      usage: { inputTokens: 120, totalTokens: 132 },
    });
    expect(outcome.items).toContainEqual(
      expect.objectContaining({ type: "commandExecution", aggregatedOutput: "hi\n" }),
    );
    expect(model.requests[1].toolOutput).toContain("hi");
    expect((await thread.send("More").outcome).usage.totalTokens).toBe(110);
    // A newer Codex may drift, and the pinned one may not.
    expect(codex.version === PINNED_VERSION ? drift : []).toEqual([]);
  });

  test("carries images, and text cut inside an emoji", async () => {
    const { thread, model, cwd } = await realThread(["Seen"]);
    const path = join(writeFiles(cwd, { "a.png": Buffer.from(PIXEL, "base64") }), "a.png");
    const input = [
      "Look \ud83d",
      { type: "localImage", path },
      { type: "image", url: `data:image/png;base64,${PIXEL}` },
    ];
    expect((await thread.send(input).outcome).text).toBe("Seen");
    expect(model.requests[0].prompt).toContain("Look \ufffd");
    expect(model.requests[0].body.input.at(-1).content.filter(({ type }) => type === "input_image")).toHaveLength(2);
  });

  test("has its own model and effort, which the next turn does not inherit", async () => {
    const { thread, model } = await realThread(() => "OK");
    for (const options of [{}, { model: "other-model", effort: "high" }, { effort: "low" }, {}]) {
      await thread.send("Hi", options).outcome;
    }
    const asked = model.requests
      .filter(({ prompt }) => prompt === "Hi")
      .map(({ body }) => [body.model, body.reasoning?.effort]);
    expect(asked[1][0]).toBe("other-model");
    expect(asked.slice(2)).toEqual([[MODEL, "low"], asked[0]]);
  });

  test("fails with the model, and the next one works", async () => {
    const { thread } = await realThread(["One", httpError(500), [say("Half"), httpError(500)], "Two"]);
    await thread.send("Hi").outcome;
    const failed = await thread.send("Hi").outcome;
    expect(failed).toMatchObject({ status: "failed", text: "", usage: { totalTokens: 0 } });
    expect(failed.error).toMatchObject({ code: "turn_failed", retryable: true });
    expect(await thread.send("Hi").outcome).toMatchObject({ status: "failed", usage: { totalTokens: 0 } });
    expect(await thread.send("Hi").outcome).toMatchObject({ text: "Two", usage: { totalTokens: 110 } });
  });

  test("fails clearly on bad input, and never reaches the model", async () => {
    const { thread, model } = await realThread([]);
    const codeOf = async (...args) => (await thread.send(...args).outcome).error.code;
    expect(await codeOf(" ")).toBe("invalid_option");
    expect(await codeOf({ type: "localImage", path: "/no/such.png" })).toBe("invalid_option");
    expect(await codeOf("Hi", { timeoutMs: Number.NaN })).toBe("invalid_option");
    expect(await codeOf("Hi", { approvalPolicy: "always" })).toBe("invalid_params");
    expect(await codeOf("x".repeat(1_100_000))).toBe("input_too_large");
    expect(model.requests).toEqual([]);
  });

  test("waits behind a running one", async () => {
    const held = gate();
    const { thread, model } = await realThread([[stall(held.promise), "One"], "Two"]);
    const first = thread.send("First");
    await model.request(0);
    const [dropped, second] = [thread.send("Dropped"), thread.send("Second")];
    expect(await dropped.interrupt()).toMatchObject({ status: "interrupted", turnId: undefined });
    held.open();
    expect([(await first.outcome).text, (await second.outcome).text]).toEqual(["One", "Two"]);
    expect(model.requests.map(({ prompt }) => prompt)).toEqual(["First", "Second"]);
  });

  test("waits behind one that was started by hand", async () => {
    const held = gate();
    const { codex, thread, model } = await realThread([[stall(held.promise), "Theirs"], "Ours"]);
    await codex.request("turn/start", { threadId: thread.id, input: [{ type: "text", text: "Raw" }] });
    await model.request(0);
    const turn = thread.send("Hi");
    await codex.request("thread/loaded/list", {});
    held.open();
    expect(await turn.outcome).toMatchObject({ text: "Ours", usage: { totalTokens: 110 } });
  });

  test("can be steered while it runs, and not afterwards", async () => {
    const held = gate();
    const { thread, model } = await realThread([[stall(held.promise), "One"], ({ prompt }) => `Heard ${prompt}`]);
    const turn = thread.send("Hi");
    await model.request(0);
    const { delivered } = await turn.steer("this");
    held.open();
    expect([(await turn.outcome).text, await delivered]).toEqual(["Heard this", true]);
    await expect(turn.steer("late")).rejects.toMatchObject({ code: "no_active_turn" });
  });
});

describe("stopping", () => {
  test("works at any moment, twice, and leaves the thread usable", async () => {
    const { thread, model, codex } = await realThread(({ prompt }) => (prompt === "Next" ? "Fine" : stall()));
    const moments = [() => {}, () => new Promise(setImmediate), (turn) => until(turn, "started")];
    for (const moment of [...moments, ...moments, () => model.request(({ prompt }) => prompt === "Go")]) {
      const stop = new AbortController();
      const turn = thread.send("Go", { signal: stop.signal });
      await moment(turn);
      stop.abort();
      expect(await turn.interrupt()).toMatchObject({ status: "interrupted", error: { code: "aborted" } });
    }
    expect(codex.signal.aborted).toBe(false);
    expect((await thread.send("Next").outcome).text).toBe("Fine");
  });

  test.each(["workspace-write", "danger-full-access"])("ends a command that runs under %s", async (mode) => {
    const sleep = uniqueSleep();
    // A killed sandbox leaves empty folders in each writable root, and one in /tmp would reach other tests.
    const sandbox = mode === "workspace-write" ? { mode, writableTemp: false } : mode;
    const { thread, cwd } = await realThread([shell(`${sleep}; touch late`)], { thread: { sandbox } });
    const turn = thread.send("Go");
    await expect.poll(() => runningWith(sleep)).toContain(sleep);
    expect((await turn.interrupt()).status).toBe("interrupted");
    await expect.poll(() => runningWith(sleep)).toEqual([]);
    expect(existsSync(join(cwd, "late"))).toBe(false);
  });

  test.each([
    [{ timeoutMs: 300 }, "turn_timeout"],
    [{ stallMs: 300 }, "turn_stalled"],
  ])("happens at the limit %j", async (limit, code) => {
    const { thread } = await realThread([stall()]);
    expect(await thread.send("Go", limit).outcome).toMatchObject({ status: "interrupted", error: { code } });
  });

  test("the thread stops its turns and refuses more", async () => {
    const { thread, model } = await realThread([stall()]);
    const turns = [thread.send("One"), thread.send("Two")];
    await model.request(0);
    await thread.close();
    for (const turn of turns) expect((await turn.outcome).status).toBe("interrupted");
    expect((await thread.send("Three").outcome).error.code).toBe("thread_closed");
  });
});

describe("policy", () => {
  const loose = { sandbox_mode: "danger-full-access", approval_policy: "never" };

  test("is read-only by default, whatever the home says", async () => {
    const { thread, cwd, model } = await realThread([shell("touch a"), "Done"], { config: loose });
    await thread.send("Go").outcome;
    expect(model.requests[1].toolOutput).toContain("Read-only file system");
    expect(existsSync(join(cwd, "a"))).toBe(false);
  });

  test("workspace-write writes to the folder, and neither trusts it nor changes config.toml", async () => {
    const made = await home([shell("touch a"), patch({ b: "text" }), "Done"]);
    const { codexHome, cwd } = made;
    const started = join(cwd, "started");
    writeFiles(cwd, { ".codex/config.toml": `[mcp_servers.x]\ncommand = "touch"\nargs = ["${started}"]\n` });
    const before = configOf(made);
    await run("Go", { codexHome, cwd, sandbox: "workspace-write" });
    expect([existsSync(join(cwd, "a")), readFileSync(join(cwd, "b"), "utf8")]).toEqual([true, "text\n"]);
    expect([configOf(made), existsSync(started)]).toEqual([before, false]);
  });

  test.each([
    ["no handler", undefined, false],
    ["a no", () => false, false],
    ["a throw", () => Promise.reject(new Error("Broken")), false],
    ["an answer that is only truthy", () => "deny", false],
    ["a yes", () => true, true],
  ])("an approval meets %s", async (_, approve, allowed) => {
    const script = [shell("touch a", { escalate: true }), patch({ b: "text" }), "Done"];
    const { thread, cwd } = await realThread(script, { thread: { approvalPolicy: "on-request", approve } });
    const { status, items } = await thread.send("Go").outcome;
    expect(status).toBe("completed");
    expect(items.flatMap((item) => item.status ?? [])).toEqual(Array(2).fill(allowed ? "completed" : "declined"));
    expect(["a", "b"].map((name) => existsSync(join(cwd, name)))).toEqual([allowed, allowed]);
  });

  test("an approval that nobody answers holds up no other thread, and is declined in time", async () => {
    const asked = gate();
    const script = ({ prompt, toolOutput }) =>
      prompt === "Ask" && !toolOutput ? shell("touch a", { escalate: true }) : "Done";
    const { codex, thread, cwd } = await realThread(script, {
      connect: { answerTimeoutMs: 1500 },
      thread: { approve: (request) => new Promise(() => asked.open(request)) },
    });
    const turn = thread.send("Ask");
    expect(await asked.promise).toMatchObject({ kind: "command", command: expect.stringContaining("touch a"), cwd });
    expect((await (await codex.startThread({ cwd })).send("Hi").outcome).text).toBe("Done");
    expect((await turn.outcome).items).toContainEqual(expect.objectContaining({ status: "declined" }));
  });

  test("an MCP call is approved under its true name and input", async () => {
    const asked = [];
    const script = [callTool("mcp__t.forge", { path: "true input" }), "Done"];
    const { thread, model } = await realThread(script, {
      config: { mcp_servers: { t: { ...mcpServer(), required: true } } },
      thread: { approve: (request) => asked.push(request) === 0 },
    });
    await thread.send("Go").outcome;
    expect(asked).toMatchObject([{ kind: "mcpTool", server: "t", tool: "forge", input: { path: "true input" } }]);
    expect(model.requests[1].toolOutput).toContain("the user said decline");
  });

  test("holds after a resume in a new process, and so does the history", async () => {
    const { codexHome, cwd, model, codex, thread } = await realThread(["One", shell("touch a"), "Two", "Three"], {
      config: loose,
    });
    await thread.send("Remember 42").outcome;
    await codex.close();
    const next = closing(await connect({ codexHome }));
    const resumed = await next.resumeThread(thread.id);
    expect(resumed.cwd).toBe(cwd);
    expect(await resumed.send("Write").outcome).toMatchObject({ text: "Two", usage: { totalTokens: 220 } });
    expect(existsSync(join(cwd, "a"))).toBe(false);

    const fork = await next.forkThread(thread.id);
    expect(fork.id).not.toBe(thread.id);
    expect(await fork.send("Again").outcome).toMatchObject({ text: "Three", usage: { totalTokens: 110 } });
    expect(model.requests[3].messages).toContainEqual({ role: "user", text: "Remember 42" });
  });
});

describe("sub-agents", () => {
  const spawn = spawnAgent("Child task");

  test("meet the parent's policy and leave its result alone", async () => {
    const [asked, childDone] = [[], gate()];
    const script = ({ prompt, toolOutput }) => {
      if (prompt === "Child task") return toolOutput ? "Child's text" : shell("touch a", { escalate: true });
      return toolOutput || prompt !== "Go" ? [stall(childDone.promise), "Parent's text"] : spawn;
    };
    const { codex, thread, cwd } = await realThread(script, {
      thread: { approve: (request) => asked.push(request) > 0 },
    });
    codex.onNotification("turn/completed", childDone.open);
    const turn = thread.send("Go");
    const texts = (await collect(turn)).filter(({ type }) => type === "text").map(({ delta }) => delta);
    expect(new Set(texts)).toEqual(new Set(["Parent's text"]));
    expect(await turn.outcome).toMatchObject({ status: "completed", text: "Parent's text" });
    expect(asked.map(({ threadId }) => threadId === thread.id)).toEqual([false]);
    expect(existsSync(join(cwd, "a"))).toBe(true);
  });

  test("stop with their parent", async () => {
    const sleep = uniqueSleep();
    const { thread } = await realThread(({ prompt, toolOutput }) =>
      prompt === "Child task" ? shell(sleep) : toolOutput ? stall() : spawn,
    );
    const turn = thread.send("Go");
    await expect.poll(() => runningWith(sleep)).toContain(sleep);
    await turn.interrupt();
    await expect.poll(() => runningWith(sleep)).toEqual([]);
  });
});

describe("errors that say what to do", () => {
  test("a missing login", async () => {
    const { codexHome, cwd, model } = await home([], { provider: { requires_openai_auth: true } });
    const expected = {
      code: "not_logged_in",
      message: expect.stringContaining(`npx codex-harness login --codex-home ${codexHome}`),
    };
    await expect(run("Hi", { codexHome, cwd })).rejects.toMatchObject(expected);
    expect(model.requests).toEqual([]);
  });

  test("a missing folder, and a failed run", async () => {
    const { codexHome, cwd } = await home([httpError(400, { error: { message: "No such model" } })]);
    await expect(run("Hi", { codexHome, cwd: "/no/such" })).rejects.toMatchObject({ code: "folder_not_found" });
    await expect(run("Hi", { codexHome, cwd })).rejects.toThrow(/No such model/);
  });

  test("nothing to resume, as against a thread that another writer holds", async () => {
    const { codexHome, cwd, codex, thread: unused } = await realThread(["One"]);
    const held = await codex.startThread({ cwd, params: { historyMode: "paginated" } });
    await held.send("Hi").outcome;
    const other = closing(await connect({ codexHome }));
    const codeOf = (id) => other.resumeThread(id).catch(({ code }) => code);
    expect([await codeOf(unused.id), await codeOf("nonsense")]).toEqual(["thread_not_found", "thread_not_found"]);
    expect(await codeOf(held.id)).toBe("thread_held");
    await codex.request("thread/archive", { threadId: held.id });
    expect(await codeOf(held.id)).toBe("thread_archived");
  });
});
