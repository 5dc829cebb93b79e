import { headers, shell, stall, usage } from "@codex-harness/testing";
import { describe, expect, test } from "vitest";
import { collect, gate, MODELS, realThread, spawnAgent } from "../../../../test/support.js";

// A real model takes longer to answer than an interrupt takes to arrive.
const loop = () => shell("sleep 0.2");

describe.each(MODELS)("on %s", (_, kind) => {
  test.each([
    [{ maxSteps: 2 }, "maxSteps"],
    [{ maxTokens: 200 }, "maxTokens"],
  ])("a looping model is stopped by %j, at most one call late", async (budget, limit) => {
    const { thread, model } = await realThread(loop, kind);
    expect(await thread.send("Go", budget).outcome).toMatchObject({
      status: "interrupted",
      error: { code: "budget_exceeded", details: { limit } },
    });
    expect([2, 3]).toContain(model.requests.length);
  });

  test("a turn that answers with its last call completes, and each turn has the whole budget", async () => {
    const { thread } = await realThread(({ toolOutput }) => (toolOutput ? "Done" : shell("true")), {
      ...kind,
      thread: { maxSteps: 2, maxTokens: 220 },
    });
    expect([(await thread.send("One").outcome).status, (await thread.send("Two").outcome).status]).toEqual([
      "completed",
      "completed",
    ]);
  });

  test("what sub-agents spend is told apart, and counts against the budget", async () => {
    const script = ({ prompt, toolOutput }) =>
      prompt === "Child" ? [loop(), usage(1000, 0)] : toolOutput ? stall() : spawnAgent("Child", kind.codeMode);
    const { thread } = await realThread(script, kind);
    const { error, usage: own, subAgentUsage } = await thread.send("Go", { maxTokens: 1500 }).outcome;
    expect({ code: error.code, own: own.totalTokens <= 110 }).toEqual({ code: "budget_exceeded", own: true });
    expect([2000, 3000]).toContain(subAgentUsage.totalTokens);
  });

  test("a sub-agent that outlives its turn does not outlive the budget", async () => {
    const [parentDone, childEnded] = [gate(), gate()];
    const script = ({ prompt, toolOutput }) =>
      prompt === "Child"
        ? [stall(parentDone.promise), loop()]
        : toolOutput
          ? "Done"
          : spawnAgent("Child", kind.codeMode);
    const { codex, thread } = await realThread(script, kind);
    expect((await thread.send("Go", { maxSteps: 3 }).outcome).status).toBe("completed");
    codex.onNotification("turn/completed", ({ turn }) => childEnded.open(turn.status));
    parentDone.open();
    expect(await childEnded.promise).toBe("interrupted");
  });
});

describe("with a provider that reports no usage", () => {
  const silent = (step) => [step, usage(0, 0)];

  test.each([
    ["maxSteps", { maxSteps: 2 }],
    ["maxTokens", { maxTokens: 100 }],
    ["maxSteps", { maxSteps: 2, params: { ephemeral: true } }],
  ])("%s stops a looping model under %j", async (limit, options) => {
    const { thread } = await realThread(() => silent(loop()), { thread: options });
    expect((await thread.send("Go").outcome).error).toMatchObject({ code: "budget_exceeded", details: { limit } });
  });

  test("a neighbour's calls do not count, nor an earlier turn's, and a sub-agent's do", async () => {
    const neighbourDone = gate();
    const script = ({ prompt, toolOutput, toolOutputs }) => {
      if (prompt === "Neighbour") return silent(toolOutputs.length < 4 ? shell("true") : "Done");
      if (prompt === "Child") return silent(loop());
      if (prompt === "Spawn") return toolOutput ? stall() : silent(spawnAgent("Child"));
      return toolOutput ? [stall(neighbourDone.promise), ...silent("Done")] : silent(shell("true"));
    };
    const { codex, thread, cwd } = await realThread(script, { thread: { maxSteps: 2 } });
    const turn = thread.send("One");
    await (await codex.startThread({ cwd })).send("Neighbour").outcome;
    neighbourDone.open();
    expect((await turn.outcome).status).toBe("completed");
    expect((await thread.send("Two").outcome).status).toBe("completed");
    expect((await thread.send("Spawn", { maxSteps: 3 }).outcome).error.code).toBe("budget_exceeded");
  });
});

test("rate limits come as an event", async () => {
  const limits = headers({ "x-codex-primary-used-percent": "42", "x-codex-primary-window-minutes": "300" });
  const { thread } = await realThread([[limits, "Hi"]]);
  const events = (await collect(thread.send("Go"))).filter(({ type }) => type === "rateLimits");
  expect(events).toMatchObject([{ rateLimits: { primary: { usedPercent: 42, windowDurationMins: 300 } } }]);
});
