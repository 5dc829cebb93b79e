import { existsSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { callTool, shell, threadReply } from "@codex-harness/testing";
import { expect, test } from "vitest";
import { folder } from "../../../../test/support.js";
import { echo, fakeBridge, realBridge } from "../bridge.fixture.js";

async function onFake(approve) {
  const handlers = {
    "feedback/upload": ({ reply, params }) => reply({ threadId: params.threadId }),
    "thread/list": ({ reply, params: { ancestorThreadId: id } }) => reply({ data: [{ id: `child-of-${id}` }] }),
    "thread/read": ({ reply, params: { threadId } }) =>
      reply({ thread: { ...threadReply(threadId).thread, parentThreadId: /^child-of-(.*)/.exec(threadId)?.[1] } }),
  };
  const { chat, server } = await fakeBridge({ handlers }, { host: { approve }, answerTimeoutMs: 50 });
  const uploads = () => server.frames.filter(({ method }) => method === "feedback/upload").map(({ params }) => params);
  return { chat, uploads };
}

test("an approved upload covers the conversation's threads and their sub-threads, and is asked each time", async () => {
  const asked = [];
  const { chat, uploads } = await onFake((request) => asked.push(request) && "allow-always");
  const old = (await chat.send("Hi")).threadId;
  await chat.reset();
  const { threadId } = await chat.send("Hi");
  const { status, text } = await chat.diagnostics("It broke", { channel: "irc" });
  const ids = [threadId, `child-of-${threadId}`, old, `child-of-${old}`];
  expect(uploads()).toEqual(
    ids.map((id) => ({ classification: "bug", reason: "It broke", threadId: id, includeLogs: true })),
  );
  expect({ status, text }).toEqual({
    status: "uploaded",
    text: expect.stringMatching(/Channel: irc\nConversation: room/),
  });
  for (const id of ids) expect(text).toContain(`codex resume ${id}`);
  await chat.diagnostics("Again");
  expect(asked).toHaveLength(2);
});

test.each([undefined, () => "deny", () => new Promise(() => {})])(
  "declined or ignored, nothing is sent and no id shown: %#",
  async (approve) => {
    const { chat, uploads } = await onFake(approve);
    const { threadId } = await chat.send("Hi");
    const exportTo = join(folder(), "bundle");
    const result = await chat.diagnostics("It broke", { exportTo });
    expect({ status: result.status, uploads: uploads(), exported: existsSync(exportTo) }).toEqual({
      status: "declined",
      uploads: [],
      exported: false,
    });
    expect(JSON.stringify(result)).not.toContain(threadId);
  },
);

test("with feedback disabled Codex's error comes back, and a bundle is still written", async () => {
  const options = {
    trajectory: true,
    host: { approve: () => "allow-once" },
    home: { config: { feedback: { enabled: false } } },
  };
  const { chat, bridge } = await realBridge(echo, options);
  await bridge.conversation("other").send("Not ours");
  await chat.send("Hi");
  const exportTo = join(folder(), "bundle.jsonl");
  expect(await chat.diagnostics("Note", { exportTo })).toMatchObject({
    status: "failed",
    text: expect.stringContaining("feedback is disabled"),
  });
  expect((await chat.diagnostics("Note", { exportTo, upload: false })).status).toBe("exported");
  const [header, ...events] = readFileSync(exportTo, "utf8").trim().split("\n").map(JSON.parse);
  expect({ entries: header.transcript.length, mode: statSync(exportTo).mode & 0o777 }).toEqual({
    entries: 2,
    mode: 0o600,
  });
  expect(events.filter(({ method, kind }) => method === "turn/start" && kind === "request")).toHaveLength(1);
});

test("the trajectory holds requests, notifications and hook runs, and no secret", async () => {
  const [streamed, hooked] = [[], []];
  const options = [{ label: "A", description: "A" }];
  const questions = [{ id: "q", header: "Pin", question: "Your pin?", options, isSecret: true }];
  const { chat, bridge } = await realBridge(
    [shell("echo $SOME_TOKEN"), callTool("request_user_input", { questions }), echo],
    {
      codex: { apiKey: "an-unusual-key", env: { SOME_TOKEN: "from-the-environment" } },
      passEnv: ["SOME_TOKEN"],
      hooks: { beforeToolCall: ({ name }) => void hooked.push(name) },
      host: { ask: (question) => question.answer("hunter2"), onTrajectory: (event) => streamed.push(event) },
    },
  );
  await chat.send("Go");
  const text = bridge.trajectory();
  expect(text.trim().split("\n").map(JSON.parse)).toEqual(streamed);
  const kinds = streamed.map(({ direction, kind, method }) => `${direction} ${kind} ${method}`);
  expect(kinds).toEqual(
    expect.arrayContaining([
      "sent request turn/start",
      "received reply turn/start",
      "received notification hook/completed",
      "sent reply item/tool/requestUserInput",
    ]),
  );
  expect(text).not.toMatch(/unusual|from-the-environment|hunter2|token=[0-9a-f]/);
  expect(hooked.filter((name) => name === "Bash")).toHaveLength(1);
});
