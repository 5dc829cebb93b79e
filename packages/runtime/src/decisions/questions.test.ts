import { callTool, stall } from "@codex-harness/testing";
import { expect, test } from "vitest";
import { codexVersion, collect, gate, realThread, until } from "../../../../test/support.js";

const question = (title) =>
  callTool("request_user_input_async", { questions: [{ title, options: ["North", "South"] }] });
const hasPaused = ({ method }) => method === "turn/completed";

test("the default model's question goes to ask, where Codex lets it ask without waiting", async () => {
  const asked = [];
  const steered = gate();
  let steerId;
  const onTraffic = ({ message }) => {
    if (message.method === "turn/steer") steerId = message.id;
    if ("result" in message && message.id === steerId) steered.open();
  };
  const ask = ({ prompts }) => {
    asked.push(prompts[0]);
    return { [prompts[0].id]: "North" };
  };
  const { thread, model } = await realThread([], { codeMode: true, connect: { onTraffic }, thread: { ask } });
  if ((await codexVersion()).startsWith("0.146.")) {
    model.enqueue("Hi");
    await thread.send("Go").outcome;
    return expect(JSON.stringify(model.requests[0].body)).not.toContain("request_user_input_async");
  }

  // An answer that comes at once may reach the model with the call's result, or a step later.
  const reply = ({ prompt }) => (prompt.includes("North") ? "Went north" : [stall(steered.promise), "Waiting"]);
  model.enqueue(question("Which way?"), reply, reply);
  const early = thread.send("Go");
  expect((await early.outcome).text).toBe("Went north");
  expect(asked[0]).toMatchObject({ text: "Which way?", options: [{ label: "North" }, { label: "South" }] });
  expect(
    (await collect(early)).filter(({ item, delta }) => (item?.questions ?? delta?.match(/Which/))?.length),
  ).toEqual([]);
});

test("a turn waits for a late answer and goes on with it, ends without one, and can be stopped meanwhile", async () => {
  const waiting = [];
  const ask = ({ prompts }, { signal }) =>
    new Promise((resolve) => waiting.push({ signal, answer: (text) => resolve({ [prompts[0].id]: text }) }));
  const beforeFinalize = ({ text }) => (text.includes("Leak") ? { revise: "No" } : undefined);
  const { thread, model } = await realThread([], { codeMode: true, thread: { ask, hooks: { beforeFinalize } } });
  if ((await codexVersion()).startsWith("0.146.")) {
    model.enqueue(question("Which way?"), "Done");
    return expect({ text: (await thread.send("Go").outcome).text, waiting }).toEqual({ text: "Done", waiting: [] });
  }
  const paused = async () => {
    model.enqueue(question("Leak?"), question("Which way?"), "Tell me");
    const turn = thread.send("Go");
    await until(turn, hasPaused);
    await expect.poll(() => waiting).toHaveLength(1);
    return { turn, firstId: turn.id, ...waiting.pop() };
  };

  const late = await paused();
  model.enqueue(({ prompt }) => prompt);
  late.answer("South");
  const text = "You asked: Which way?\nMy answer: South";
  expect(await late.turn.outcome).toMatchObject({ status: "completed", text, turnId: late.firstId });

  const skipped = await paused();
  skipped.answer(undefined);
  expect(await skipped.turn.outcome).toMatchObject({ status: "completed", text: "Tell me" });

  const stopped = await paused();
  const { status } = await stopped.turn.interrupt();
  expect({ status, withdrawn: stopped.signal.aborted }).toEqual({ status: "interrupted", withdrawn: true });
});
