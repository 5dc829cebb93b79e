import { connect, tool } from "@codex-harness/runtime";
import { callTool, httpError, say, stall, streamError, usage } from "@codex-harness/testing";
import { expect, test } from "vitest";
import { closing, collect, gate, realThread, rolloutsOf, until } from "../../../../test/support.js";

const timesSaid = ({ messages }, text) => messages.filter((one) => one.role === "user" && one.text === text).length;

test("a failed turn goes on under its own schema, with its message in the history once", async () => {
  const outputSchema = { type: "object", properties: { n: { type: "number" } }, required: ["n"] };
  const { thread, model } = await realThread([
    streamError("rate_limit_exceeded", "Please try again in 1.5s."),
    '{"n":1}',
  ]);
  expect(await thread.continue().outcome).toMatchObject({ status: "failed", error: { code: "invalid_option" } });
  expect(await thread.send("Count", { outputSchema }).outcome).toMatchObject({
    status: "failed",
    error: { retryable: true, details: { retryAfterMs: 1500 } },
  });
  expect(await thread.continue().outcome).toMatchObject({ status: "completed", output: { n: 1 } });
  expect(timesSaid(model.requests[1], "Count")).toBe(1);
  expect(model.requests[1].body.text.format.schema).toMatchObject({ required: ["n"] });
});

test("after a kill, a call that was cut is not called aborted, and an answer that was said is not asked for again", async () => {
  const called = gate();
  const pay = tool({
    name: "pay",
    description: "Pays",
    input: { type: "object" },
    run: () => new Promise(called.open),
  });
  const script = [callTool("host.pay"), [say("Paid", { phase: "final_answer" }), stall()], httpError(400)];
  const { thread, codex, codexHome, model } = await realThread(script, { thread: { tools: [pay] } });
  const killOnceSaved = async (server, text) => {
    await expect.poll(() => Object.values(rolloutsOf(codexHome)).join()).toContain(text);
    process.kill(server.pid, "SIGKILL");
    await server.closed;
    const next = closing(await connect({ codexHome }));
    return { next, resumed: await next.resumeThread(thread.id, { tools: [pay] }) };
  };
  thread.send("Pay");
  await called.promise;
  const { next, resumed } = await killOnceSaved(codex, '"call_id"');
  await until(resumed.continue(), ({ type, item }) => type === "itemCompleted" && item.type === "agentMessage");
  expect(model.requests[1].toolOutputs).toEqual([expect.stringContaining("may have taken effect")]);

  const last = await killOnceSaved(next, '"output_text","text":"Paid"');
  expect(await last.resumed.continue().outcome).toMatchObject({ status: "completed", text: "Paid" });
  expect(model.requests).toHaveLength(2);
});

test("an earlier turn's answer is never given for a message that Codex did not store, or for a review", async () => {
  // The window is full, so the next turn begins with a compaction.
  const script = [["One", usage(900_000, 10)], httpError(400), "Summary", "Two", httpError(400)];
  const { thread, model } = await realThread(script);
  await thread.send("First").outcome;
  expect((await thread.send("Second").outcome).status).toBe("failed");
  expect(await thread.continue().outcome).toMatchObject({ status: "completed", text: "Two" });
  expect(timesSaid(model.requests[3], "Second")).toBe(1);

  expect((await thread.review({ instructions: "Look" }).outcome).status).toBe("failed");
  expect(await thread.continue().outcome).toMatchObject({ status: "failed", error: { code: "invalid_option" } });
});

test("a turn whose one message is commentary has that as its text, and in a history that is checked", async () => {
  const { thread, codex } = await realThread([say("Hello", { phase: "commentary" })]);
  expect(await thread.send("Hi").outcome).toMatchObject({ status: "completed", text: "Hello" });
  const [{ items }] = await collect(codex.turns(thread.id, { beforeFinalize() {} }));
  expect(items.at(-1)).toMatchObject({ type: "agentMessage", text: "Hello" });
});
