import { PassThrough, Writable } from "node:stream";
import { Connection, streamChannel } from "@codex-harness/transport";
import fc from "fast-check";
import { expect, test } from "vitest";
import { collect } from "../../../../test/support.js";
import { Confinement } from "../confinement/confinement.js";
import { Guards } from "../guards/guards.js";
import { Link } from "../link/link.js";
import { Router } from "../thread/router.js";
import { Thread } from "../thread/thread.js";

const STEPS = ["reply", "refuse", "started", "delta", "stray", "completed", "abort", "death", "pause"];
const pause = () => new Promise(setImmediate);

test("under any order of replies, events, aborts and deaths, a turn settles with what is true", async () => {
  const property = fc.asyncProperty(fc.array(fc.constantFrom(...STEPS), { maxLength: 12 }), async (steps) => {
    const input = new PassThrough();
    const send = (frame) => input.writable && input.write(`${JSON.stringify(frame)}\n`);
    const starts = [];
    const output = new Writable({
      write(chunk, _, done) {
        const { id, method } = JSON.parse(chunk);
        if (method === "turn/start") starts.push(id);
        else send({ id, result: {} });
        done();
      },
    });
    const connection = new Connection(streamChannel({ input, output }));
    const link = new Link({ connection, configWarnings: [] }, { interruptGraceMs: 60_000 });
    const confinement = new Confinement(link, { isolate: false });
    const origin = { opened: { thread: { id: "t" } }, opening: {}, confinement, guards: new Guards(link, {}, "never") };
    const stop = new AbortController();
    const turn = new Thread(new Router(link), origin, {}).send("Go", { signal: stop.signal });
    while (starts.length === 0) await pause();

    const notify = (method, params) => send({ method, params: { threadId: "t", ...params } });
    const actions = {
      reply: () => send({ id: starts[0], result: { turn: { id: "u" } } }),
      refuse: () => send({ id: starts[0], error: { code: -32600, message: "No" } }),
      started: () => notify("turn/started", { turn: { id: "u" } }),
      delta: () => notify("item/agentMessage/delta", { turnId: "u", itemId: "m", delta: "x" }),
      stray: () => notify("turn/completed", { turn: { id: "other", status: "failed" } }),
      completed: () => notify("turn/completed", { turn: { id: "u", status: "completed" } }),
      abort: () => stop.abort(),
      death: () => input.end(),
      pause,
    };
    for (const step of [...steps, "death"]) await actions[step]();

    const before = (list, step) => (list.includes(step) ? list.slice(0, list.indexOf(step)) : list);
    const lived = before(steps, "death");
    const answer = lived.find((step) => step === "reply" || step === "refuse");
    const status = answer === "refuse" ? "failed" : answer && lived.includes("completed") ? "completed" : "lost";
    const text = "x".repeat(
      answer === "reply" ? before(lived, "completed").filter((step) => step === "delta").length : 0,
    );
    expect(await turn.outcome).toMatchObject({ status, text });
    expect((await collect(turn)).map((event) => event.delta ?? "").join("")).toBe(text);
    expect(starts).toHaveLength(1);
  });
  await fc.assert(property, { seed: 1, numRuns: 1000 });
});
