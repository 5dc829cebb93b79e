// A turn that goes on keeps its steered messages, its guards and its stop.
import { readdirSync } from "node:fs";
import { httpError, say, shell, stall } from "@codex-harness/testing";
import { expect, test } from "vitest";
import { logger } from "../../../../test/support.js";
import {
  caughtUp,
  echo,
  linesOf,
  pidsIn,
  realBridge,
  socketBridge,
  steerWatch,
  textsOf,
  timesSaid,
  weather,
} from "../bridge.fixture.js";

/** A turn whose second request has the steered message "Two", and meets `then`. */
async function steeredInto(then, bridge = realBridge, options = {}) {
  const { steered, codex } = steerWatch();
  const made = await bridge([[stall(steered), "First"], then, "Last"], { codex, ...options });
  await made.chat.enqueue("One", { id: "1" });
  await made.model.request(0);
  await made.chat.enqueue("Two", { id: "2" });
  await made.model.request(1);
  return made;
}

async function expectBothAnsweredOnce({ chat, model, delivered }) {
  for (const id of ["1", "2"]) expect(await chat.outcome(id)).toMatchObject({ status: "completed", text: "Last" });
  const last = model.requests[2];
  expect({ one: timesSaid(last, "One"), two: timesSaid(last, "Two") }).toEqual({ one: 1, two: 1 });
  expect(delivered.at(-1)).toMatchObject({ text: "Last", inReplyTo: expect.arrayContaining(["2"]) });
  expect((await linesOf(chat)).filter((line) => line.startsWith("user"))).toEqual(["user: One", "user: Two"]);
}

test("a steered message outlasts an outage", async () => {
  await expectBothAnsweredOnce(await steeredInto(httpError(429)));
});

test("a reply names a steered message that is in the history, though the host never heard of that", async () => {
  const passes = ({ method, params }) => !(method?.startsWith("item/") && params.item?.content?.at(-1)?.text === "Two");
  await expectBothAnsweredOnce(await steeredInto(httpError(429), socketBridge, { passes }));
});

test("a steered message outlasts a deploy that brings new tools, and so a new thread", async () => {
  const made = await steeredInto(stall());
  await expect.poll(() => linesOf(made.chat)).toContain("user: Two");
  await made.restart({ tools: [weather()] });
  await expectBothAnsweredOnce(made);
});

test("the guards hold after a dead server, and the host is told to drop its draft", async () => {
  const [log, events] = [logger(), []];
  const hooks = {
    beforeToolCall: ({ input }) => (input.command === "touch allowed" ? undefined : { block: "No" }),
    beforeFinalize: ({ text }) => (text === "Draft" ? { revise: "Again" } : undefined),
  };
  const script = [[say("Draft"), stall()], shell("touch forbidden"), shell("touch allowed"), "Draft", "Final"];
  const host = { onEvent: (_, { type, delta }) => ["retry", "text"].includes(type) && events.push(delta ?? type) };
  const { chat, model, cwd, delivered } = await realBridge(script, {
    sandbox: "workspace-write",
    logger: log,
    hooks,
    host,
  });
  const sent = chat.send("Go");
  await model.request(0);
  process.kill(pidsIn(log)[0], "SIGKILL");
  expect(await sent).toMatchObject({ status: "completed", text: "Final" });
  expect({
    files: readdirSync(cwd).filter((name) => !name.startsWith(".")),
    delivered: textsOf(delivered),
    events,
  }).toEqual({
    files: ["allowed"],
    delivered: ["Final"],
    events: ["retry", "Final"],
  });
});

test("a stop ends a later attempt for good, and gives back what waits behind it", async () => {
  const made = await realBridge([httpError(429), stall(), echo], { queueMode: "followup" });
  const [first, second] = [made.chat.send("One"), made.chat.send("Two")];
  await Promise.all([made.model.request(1), caughtUp(made.chat)]);
  await made.chat.stop();
  const { status, undelivered } = await first;
  expect({ status, undelivered }).toEqual({ status: "interrupted", undelivered: undefined });
  expect(await second).toMatchObject({ undelivered: true });
  expect((await (await made.restart()).send("Three")).text).toBe("Re: Three");
  expect(timesSaid(made.model.requests[2], "One")).toBe(1);
});
