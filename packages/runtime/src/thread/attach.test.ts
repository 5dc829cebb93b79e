import { readdirSync } from "node:fs";
import { connect, tool } from "@codex-harness/runtime";
import { callTool, httpError, patch, say, shell, stall } from "@codex-harness/testing";
import { describe, expect, test } from "vitest";
import { listening } from "../../../../test/listening.js";
import { closing, gate, home, MODELS, spawnAgent, until } from "../../../../test/support.js";

const never = (asked) => (request) => new Promise(() => asked.open(request));

async function shared(script, options) {
  const made = await home(script, options);
  const { url } = await listening(made);
  return { ...made, client: async () => closing(await connect({ url })) };
}

describe.each(MODELS)("attaching, on %s", (_, kind) => {
  test.each(["detach", "close"])("takes over a pending approval after a %s", async (how) => {
    const asked = gate();
    const { client, cwd } = await shared([[say("First", { phase: "commentary" }), patch({ a: "text" })], "Done"], kind);
    const first = await client();
    const thread = await first.startThread({ cwd, approve: never(asked) });
    const turn = thread.send("Go");
    await asked.promise;
    await (how === "detach" ? thread.detach() : first.close());
    expect((await turn.outcome).status).toBe("lost");

    const approve = ({ changes }) => changes[0].diff === "text\n";
    const { runningTurn } = await (await client()).resumeThread(thread.id, { runningTurn: "attach", approve });
    const outcome = await runningTurn.outcome;
    expect(outcome).toMatchObject({ status: "completed", text: "Done", turnId: turn.id });
    expect(outcome.items.map(({ type }) => type)).toEqual([
      "userMessage",
      "agentMessage",
      "fileChange",
      "agentMessage",
    ]);
    expect(readdirSync(cwd)).toEqual(["a"]);
  });

  test.each([undefined, true])(
    "with rerunTools %s, deals with a pending tool call, and can be stopped",
    async (rerunTools) => {
      const [asked, ids] = [gate(), []];
      const pay = (run) => [tool({ name: "pay", description: "Pays", input: { type: "object" }, run })];
      const { client, cwd, model } = await shared([callTool("host.pay"), stall(), "Next"], kind);
      const thread = await (await client()).startThread({ cwd, tools: pay((_, { callId }) => never(asked)(callId)) });
      thread.send("Go");
      ids.push(await asked.promise);
      await thread.detach();
      const again = await (await client()).resumeThread(thread.id, {
        runningTurn: "attach",
        rerunTools,
        tools: pay((_, { callId }) => ids.push(callId) && "Paid"),
      });
      expect((await model.request(1)).toolOutput).toMatch(rerunTools ? /^Paid$/ : /its result is unknown/);
      expect(ids).toEqual(rerunTools ? [ids[0], ids[0]] : [ids[0]]);
      expect((await again.runningTurn.interrupt()).status).toBe("interrupted");
      expect((await again.send("More").outcome).text).toBe("Next");
    },
  );

  test("takes over a sub-agent's approval", async () => {
    const [asked, childDone] = [gate(), gate()];
    const script = ({ prompt, toolOutput }) => {
      if (prompt === "Child") return toolOutput ? (childDone.open() ?? "Done") : shell("touch a", { escalate: true });
      return toolOutput || prompt !== "Go" ? [stall(childDone.promise), "Parent"] : spawnAgent("Child", kind.codeMode);
    };
    const { client, cwd } = await shared(script, kind);
    const thread = await (await client()).startThread({ cwd, approve: never(asked) });
    thread.send("Go");
    await asked.promise.then(() => thread.detach());
    const again = await (await client()).resumeThread(thread.id, { runningTurn: "attach", approve: () => true });
    expect({ text: (await again.runningTurn.outcome).text, files: readdirSync(cwd) }).toEqual({
      text: "Parent",
      files: ["a"],
    });
  });
});

test("a turn that ended meanwhile is read back by its id, and never an older one", async () => {
  const [held, ended] = [gate(), gate()];
  const { client, cwd } = await shared(["Older", [stall(held.promise), "Wanted"], httpError(400), "Later"]);
  const codex = await client();
  const thread = await codex.startThread({ cwd });
  await thread.send("One").outcome;
  const turn = thread.send("Two");
  await until(turn, "started").then(() => thread.detach());
  codex.onNotification("thread/status/changed", ({ status }) => status.type === "idle" && ended.open());
  held.open();
  await ended.promise;

  const attach = async (turnId) => {
    const again = await codex.resumeThread(thread.id, { runningTurn: "attach", turnId });
    const outcome = await again.runningTurn?.outcome;
    await again.close();
    return outcome;
  };
  expect(await attach(undefined)).toBeUndefined();
  const resumed = await codex.resumeThread(thread.id);
  const failed = await resumed.send("Three").outcome;
  await resumed.send("Four").outcome.then(() => resumed.close());
  expect(await attach(turn.id)).toMatchObject({ status: "completed", text: "Wanted" });
  expect(await attach(failed.turnId)).toMatchObject({ status: "failed", text: "", error: { code: "turn_failed" } });
  expect(await attach("no-such-turn")).toMatchObject({ status: "lost", text: "", error: { code: "turn_unconfirmed" } });
});

test("an attach that races the turn's end gives the true outcome", async () => {
  let held;
  const { client, cwd } = await shared(({ prompt }) => [stall(held.promise), `Re: ${prompt}`]);
  const [first, second] = [await client(), await client()];
  for (let delayMs = 0; delayMs < 24; delayMs += 3) {
    held = gate();
    const thread = await first.startThread({ cwd });
    const turn = thread.send(String(delayMs));
    await until(turn, "itemCompleted").then(() => thread.detach());
    setTimeout(held.open, delayMs);
    const { runningTurn } = await second.resumeThread(thread.id, { runningTurn: "attach", turnId: turn.id });
    expect(await runningTurn.outcome).toMatchObject({ status: "completed", text: `Re: ${delayMs}` });
  }
});

test("attaching to another client's review gives its true outcome", async () => {
  const go = gate();
  const { client, cwd, model } = await shared([[stall(go.promise), "No findings"], stall()]);
  const owner = await client();
  const { thread } = await owner.request("thread/start", { cwd });
  const attachToReview = async (request) => {
    await owner.request("review/start", { threadId: thread.id, target: { type: "custom", instructions: "Look" } });
    await model.request(request);
    return (await (await client()).resumeThread(thread.id, { runningTurn: "attach" })).runningTurn;
  };
  const first = await attachToReview(0);
  go.open();
  expect(await first.outcome).toMatchObject({ status: "completed", text: "No findings" });
  expect((await (await attachToReview(1)).interrupt()).status).toBe("interrupted");
});
