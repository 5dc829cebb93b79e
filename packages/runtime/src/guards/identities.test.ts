import { connect, tool } from "@codex-harness/runtime";
import { callTool, say, shell, stall } from "@codex-harness/testing";
import { expect, test } from "vitest";
import { listening } from "../../../../test/listening.js";
import { closing, collect, gate, home, realThread } from "../../../../test/support.js";

const habits = { repeatsIds: true };
const pay = (run) => tool({ name: "pay", description: "Pays", input: { type: "object" }, run });
const distinct = (ids) => new Set(ids).size;

test("calls, items and messages that share an id are told apart", async () => {
  const [ran, before, after, asked] = [[], [], [], []];
  const script = [
    [say("Paying"), callTool("host.pay")],
    callTool("host.pay"),
    shell("echo 'one'", { escalate: true }),
    shell("echo two", { escalate: true }),
    [shell("echo three"), shell("echo four")],
    "Paid",
    callTool("host.pay"),
    "Paid again",
  ];
  const { thread } = await realThread(script, {
    habits,
    codeMode: false,
    thread: {
      tools: [pay((_, { callId }) => `Receipt ${ran.push(callId)}`)],
      hooks: { beforeToolCall: (call) => void before.push(call), afterToolCall: (call) => void after.push(call) },
      approve: (request) => asked.push(request) > 0,
    },
  });
  const turn = thread.send("Go");
  const events = await collect(turn);
  const { items, text } = await turn.outcome;
  await thread.send("Again").outcome;

  const said = items.filter(({ type }) => type === "agentMessage");
  const commands = items.filter(({ type }) => type === "commandExecution");
  const receipts = items.flatMap((item) => item.contentItems?.[0].text ?? []);
  expect({ text, receipts, commands: commands.length, ids: distinct(items.map(({ id }) => id)) }).toEqual({
    text: "Paid",
    receipts: ["Receipt 1", "Receipt 2"],
    commands: 4,
    ids: items.length,
  });
  expect(events.filter(({ type }) => type === "text")).toMatchObject(
    said.map(({ id, text }) => ({ itemId: id, delta: text })),
  );
  expect(asked).toMatchObject(commands.slice(0, 2).map(({ id, command }) => ({ itemId: id, command })));
  const inputsById = (calls) => Object.fromEntries(calls.map(({ callId, input }) => [callId, input]));
  expect({ ran: distinct(ran), judged: distinct(before.map(({ callId }) => callId)), ended: after.length }).toEqual({
    ran: 3,
    judged: 7,
    ended: 7,
  });
  expect(inputsById(after)).toEqual(inputsById(before));
});

test("a pending call keeps its callId after an attach, though the turn has made the same call before", async () => {
  const made = await home([callTool("host.pay"), callTool("host.pay"), callTool("host.pay"), stall()], {
    habits,
    codeMode: false,
  });
  const { url } = await listening(made);
  const [first, second, pending] = [[], [], gate()];
  const hold = (_, { callId }) => (first.push(callId) === 1 ? "Paid" : new Promise(() => pending.open()));
  const thread = await closing(await connect({ url })).startThread({ cwd: made.cwd, tools: [pay(hold)] });
  thread.send("Go");
  await pending.promise;
  await thread.detach();
  const tools = [pay((_, { callId }) => second.push(callId) && "Paid")];
  await closing(await connect({ url })).resumeThread(thread.id, { runningTurn: "attach", rerunTools: true, tools });
  await made.model.request(3);
  expect({ repeated: second[0], ids: distinct([...first, ...second]) }).toEqual({ repeated: first[1], ids: 3 });
});
