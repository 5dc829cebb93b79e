// Every accepted message is answered: through outages, refused histories, dead servers and deploys.
import { createBridge, tool } from "@codex-harness/bridge";
import { callTool, code, httpError, stall, streamError } from "@codex-harness/testing";
import { describe, expect, onTestFinished, test } from "vitest";
import { closing, gate, logger } from "../../../../test/support.js";
import { allText, echo, linesOf, MODELS, pidsIn, realBridge, timesSaid } from "../bridge.fixture.js";

const typesOf = (notices) => notices.map(({ type }) => type);
const pay = (run) => tool({ name: "pay", description: "Pays", input: { type: "object" }, run });

function warnings() {
  const heard = [];
  const listener = ({ name, message }) => name === "CodexHarnessWarning" && heard.push(message);
  process.on("warning", listener);
  onTestFinished(() => void process.off("warning", listener));
  return heard;
}

describe("a provider's outage", () => {
  test("is waited out: one outcome, one reply, the message once, and the usage of all attempts", async () => {
    const ends = [];
    const advice = streamError("rate_limit_exceeded", "Please try again in 1.6s.");
    const { chat, model, delivered, notices } = await realBridge([callTool("host.pay"), advice, "Paid"], {
      tools: [pay(() => "receipt")],
      host: { onOutcome: (_, end) => ends.push(end) },
    });
    const sentAt = Date.now();
    expect(await chat.send("Pay", { id: "m" })).toMatchObject({
      status: "completed",
      text: "Paid",
      usage: { totalTokens: 220 },
    });
    expect({ said: timesSaid(model.requests[2], "Pay"), result: model.requests[2].toolOutput }).toEqual({
      said: 1,
      result: "receipt",
    });
    expect(notices).toMatchObject([{ type: "retrying", attempt: 1, messageIds: ["m"] }]);
    expect(notices[0].at).toBeGreaterThanOrEqual(sentAt + 1600);
    expect({ delivered, ends }).toMatchObject({
      delivered: [{ text: "Paid", inReplyTo: ["m"] }],
      ends: [{ status: "completed" }],
    });
    expect(await chat.status()).toMatchObject({ state: "idle", waiting: 0, usage: { totalTokens: 220 } });
  });

  test("is tried by one turn at a time, and a stop ends the waiting", async () => {
    let isDown = true;
    const { bridge, chat, model, notices } = await realBridge((request) => (isDown ? httpError(429) : echo(request)));
    const stopped = chat.send("First");
    await expect.poll(() => notices.length).toBeGreaterThan(0);
    const others = Array.from({ length: 6 }, (_, n) => bridge.conversation(`c${n}`).send(`Hello ${n}`));
    await chat.stop();
    expect(await stopped).toMatchObject({ status: "interrupted", error: { code: "turn_interrupted" } });
    await model.request(2);
    isDown = false;
    expect((await Promise.all(others)).map(({ text }) => text)).toEqual(others.map((_, n) => `Re: Hello ${n}`));
    // Without the pause each of the six would have failed at least once.
    expect(model.requests.length - others.length).toBeLessThan(others.length);
  });

  test("whose advice outlasts the time for retries fails its message, and holds up no other", async () => {
    const { chat } = await realBridge([streamError("rate_limit_exceeded", "Please try again in 7200s."), echo]);
    expect((await chat.send("One")).status).toBe("failed");
    expect((await chat.send("Two")).text).toBe("Re: Two");
  });

  test("is final with retry: false, and chat.retry goes on without sending the message again", async () => {
    const { chat, model } = await realBridge([httpError(429), "Now"], { retry: false });
    expect(await chat.send("Go", { id: "m" })).toMatchObject({ status: "failed", error: { retryable: true } });
    expect(await chat.enqueue("Go", { id: "m" })).toEqual({ id: "m", duplicate: true });
    await chat.retry("m");
    expect(await chat.outcome("m")).toMatchObject({ status: "completed", text: "Now" });
    expect(timesSaid(model.requests[1], "Go")).toBe(1);
    expect(await linesOf(chat)).toEqual(["user: Go", "assistant: Now"]);
    await expect(chat.retry("m")).rejects.toMatchObject({ code: "action_refused" });
  });

  test("ends a turn whose attempts have used up its budget, or its time", async () => {
    const script = [callTool("host.pay"), httpError(500), callTool("host.pay"), httpError(429)];
    const { chat } = await realBridge(
      (request) => (request.prompt === "Late" ? httpError(429) : (script.shift() ?? stall())),
      {
        tools: [pay(() => "ok")],
        retry: { forMs: 1400 },
      },
    );
    expect(await chat.send("Pay", { maxSteps: 2 })).toMatchObject({
      error: { code: "budget_exceeded" },
      usage: { totalTokens: 220 },
    });
    expect(await chat.send("Late")).toMatchObject({ status: "failed", error: { details: { httpStatus: 429 } } });
  });
});

describe.each(MODELS)("a turn that is cut, on %s", (_, kind) => {
  test("by a dead server goes on, and the model has the tool's result", async () => {
    const [log, paid] = [logger(), []];
    const { chat, model, delivered } = await realBridge([callTool("host.pay"), stall(), echo], {
      home: kind,
      logger: log,
      tools: [pay(() => paid.push(1) && "receipt 7")],
    });
    const sent = chat.send("Pay");
    await model.request(1);
    process.kill(pidsIn(log)[0], "SIGKILL");
    expect(await sent).toMatchObject({ status: "completed", text: expect.stringContaining("receipt 7") });
    expect({ paid, replies: delivered.length, said: timesSaid(model.requests[2], "Pay") }).toEqual({
      paid: [1],
      replies: 1,
      said: 1,
    });
  });

  test("by a deploy goes on, and a call that had only begun is unknown, not aborted", async () => {
    const [called, paid] = [gate(), []];
    const run = (_input, { signal }) =>
      new Promise((_resolve, reject) => {
        paid.push(1);
        called.open();
        signal.addEventListener("abort", () => reject(new Error("Cut")));
      });
    const made = await realBridge([callTool("host.pay"), echo], { home: kind, tools: [pay(run)] });
    const sent = made.chat.send("Pay", { id: "m" });
    await called.promise;
    await made.bridge.drain({ timeoutMs: 0 });
    expect(await sent).toMatchObject({ queued: true });
    expect(await (await made.restart()).outcome("m")).toMatchObject({ status: "completed" });
    const told = JSON.stringify(made.model.requests[1].body.input.slice(-3));
    expect(told).toContain("its result is unknown");
    expect(told).not.toMatch(/aborted/);
    expect(paid).toEqual([1]);
  });
});

test("a script that starts again gets the stored results of its calls", async () => {
  const [held, ran] = [gate(), []];
  const script = code(`// @exec: {"yield_time_ms": 300000}
    text(await tools.host__pay({ n: 1 })); text(await tools.host__pay({ n: 2 })); text(await tools.host__pay({ n: 3 }));`);
  const run = ({ n }, { signal }) =>
    ran.push(n) && n === 2
      ? new Promise((_, reject) => signal.addEventListener("abort", reject, held.open()))
      : `receipt ${n}`;
  const made = await realBridge([script, script, echo], { home: { codeMode: true }, tools: [pay(run)] });
  await made.chat.enqueue("Pay", { id: "m" });
  await held.promise;
  const { text } = await (await made.restart()).outcome("m");
  expect(text).toMatch(/receipt 1.*result is unknown.*receipt 3/s);
  expect(ran).toEqual([1, 2, 3]);
});

describe("a history that the provider refuses", () => {
  const refusing = (isRefused, failure) => (request) => (isRefused(allText(request)) ? failure : echo(request));
  const badRequest = httpError(400, { error: { message: "nope" } });

  test("costs only the message that poisons it, also in later threads", async () => {
    const { chat, model, notices } = await realBridge(refusing((text) => text.includes("poison"), badRequest));
    await chat.send("Remember Oslo");
    expect((await chat.send("poison")).status).toBe("failed");
    expect(await chat.send("Next")).toMatchObject({ status: "completed", text: "Re: Next" });
    expect({
      old: timesSaid(model.requests.at(-1), "Remember Oslo"),
      own: timesSaid(model.requests.at(-1), "Next"),
    }).toEqual({ old: 1, own: 1 });
    expect(notices).toMatchObject([{ type: "historyRefused", replaced: true }]);
    await chat.reseed();
    expect((await chat.send("Last")).status).toBe("completed");
    expect(allText(model.requests.at(-1))).toMatch(/Remember Oslo.*Next/s);
  });

  test("is cut to a seed that fits, when it has outgrown the window", async () => {
    let window = Infinity;
    const { chat, model } = await realBridge(refusing((text) => text.split("word").length > window, badRequest));
    await chat.send("word ".repeat(5000));
    await chat.send("Remember Oslo");
    window = 3000;
    await chat.send("One");
    expect(await chat.send("Two")).toMatchObject({ status: "completed" });
    expect(allText(model.requests.at(-1))).toContain("Remember Oslo");
  });

  test("is told from an outage when it draws a 5xx", async () => {
    const { chat, notices } = await realBridge(refusing((text) => text.includes("broken call"), httpError(500)));
    await chat.send("Remember Oslo");
    await chat.note("broken call");
    expect(await chat.send("Next")).toMatchObject({ status: "completed", text: "Re: Next" });
    expect(typesOf(notices)).toContain("historyRefused");
  }, 120_000);

  test("is kept whole when every request fails, as under a wrong model name", async () => {
    let isWrong = false;
    const { chat, model, notices } = await realBridge(refusing(() => isWrong, httpError(404)));
    const { threadId } = await chat.send("Remember Oslo");
    isWrong = true;
    for (const text of ["One", "Two"]) expect((await chat.send(text)).status).toBe("failed");
    isWrong = false;
    expect(await chat.send("Three")).toMatchObject({ status: "completed", threadId });
    expect({ old: timesSaid(model.requests.at(-1), "Remember Oslo"), notices }).toEqual({ old: 1, notices: [] });
  });
});

describe("a fault of the host's own", () => {
  test("alone, fails the message at once, says so, and keeps its id free", async () => {
    const heard = warnings();
    const made = await realBridge(echo, {
      home: { builtInProvider: true },
      codex: { env: { CODEX_API_KEY: undefined } },
      logger: undefined,
    });
    expect(await made.chat.send("Hello", { id: "m" })).toMatchObject({
      status: "failed",
      error: { code: "not_logged_in" },
    });
    await expect.poll(() => heard.join()).toContain("not logged in");
    expect(await made.bridge.health()).toMatchObject({
      ready: false,
      reason: expect.stringContaining("not logged in"),
    });
    const chat = await made.restart({ codex: { apiKey: "sk-made-up-key" } });
    expect(await chat.send("Hello", { id: "m" })).toMatchObject({ status: "completed" });
    expect(await linesOf(chat)).toEqual(["user: Hello", "assistant: Re: Hello"]);
  });

  test("leaves the messages to a sound host", async () => {
    const { store, cwd, codexHome } = await realBridge(echo, { maxConcurrentTurns: 1 });
    const codex = {
      codexHome: (await realBridge(echo, { maxConcurrentTurns: 0 })).codexHome,
      codexPath: `${codexHome}/missing`,
    };
    const sick = closing(await createBridge({ store, cwd, codex, host: { deliver() {} } }));
    const outcomes = await Promise.all(Array.from({ length: 5 }, (_, n) => sick.conversation(`c${n}`).send("Hello")));
    expect(outcomes.map(({ status }) => status)).toEqual(Array(5).fill("completed"));
  });
});
