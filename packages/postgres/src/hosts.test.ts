import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { tool } from "@codex-harness/bridge";
import { callTool, httpError, patch, stall } from "@codex-harness/testing";
import { expect, test } from "vitest";
import { pooler } from "../../../test/postgres.js";
import { closing, collect, gate, logger } from "../../../test/support.js";
import { allText, database, echo, fleet, POSTER, repliesIn } from "./fleet.fixture.js";

const db = database();

test("a host that only posts can make every call, and starts no Codex", async () => {
  const made = await fleet(db, echo);
  const { chat, bridge, codexHome } = await made.host(POSTER);
  await chat.configure({ effort: "low" });
  expect(await chat.enqueue("One", { id: "1" })).toEqual({ id: "1", duplicate: false });
  expect(await chat.enqueue("Other", { id: "1" })).toEqual({ id: "1", duplicate: true });
  await made.host();
  const { text, threadId } = await chat.outcome("1");
  expect(text).toBe("Re: One");
  expect((await chat.send("Two")).text).toBe("Re: Two");
  expect(await chat.status()).toMatchObject({ effort: "low", threadId });
  expect((await chat.transcript()).entries.map((entry) => entry.text)).toEqual(["One", "Re: One", "Two", "Re: Two"]);
  expect((await chat.undo()).undone).toBe(true);
  await chat.send("Three");
  expect(repliesIn(made.model.requests[2])).toEqual(["Re: One"]);
  await chat.reset();
  await chat.send("Four");
  expect(allText(made.model.requests[3])).not.toContain("Re: One");
  expect(await made.rows("SELECT DISTINCT name FROM @records WHERE kind = 'rollout'")).toHaveLength(1);

  await chat.forget();
  expect(await bridge.conversations()).toEqual([]);
  expect(await made.rows("SELECT FROM @records")).toEqual([]);
  await expect(chat.outcome("1")).rejects.toMatchObject({ code: "message_not_found" });
  expect({ home: readdirSync(codexHome), notices: made.notices }).toEqual({ home: ["config.toml"], notices: [] });
});

test("steering, a stop and a decision reach a turn that runs elsewhere", async () => {
  const [held, steered, asked] = [gate(), gate(), []];
  const approve = ({ id }) => asked.push(id) && "pending";
  const made = await fleet(
    db,
    [[stall(held.promise), "First"], echo, patch({ "made.txt": "ran" }), echo, [stall(gate().promise), "Never"]],
    { host: { approve } },
  );
  await made.host({
    host: { approve, onTrajectory: (event) => JSON.stringify(event).includes("turn/steer") && steered.open() },
  });
  const { chat, bridge } = await made.host(POSTER);
  const first = chat.send("One");
  await made.model.request(0);
  const second = chat.send("Two");
  await steered.promise;
  held.open();
  expect((await second).turnId).toBe((await first).turnId);

  const third = chat.send("Three");
  await expect.poll(() => asked).toHaveLength(1);
  expect(await chat.status()).toMatchObject({ state: "asking" });
  expect(await bridge.decide(asked[0], "allow-once")).toBe(true);
  expect(await bridge.decide(asked[0], "deny")).toBe(false);
  await third;
  expect(readFileSync(join(made.cwd, "made.txt"), "utf8")).toBe("ran\n");

  const fourth = chat.send("Four");
  await made.model.request(4);
  await chat.stop();
  expect((await fourth).status).toBe("interrupted");
});

test("a thread travels whole, back to a host with an older copy too, and so does an undo", async () => {
  const made = await fleet(db, echo);
  const homes = [made.newHome(), made.newHome()];
  const on = async (at, work) => {
    const { chat, bridge } = await made.host({ codexHome: homes[at] });
    return work(chat).finally(() => bridge.drain());
  };
  const threads = new Set();
  for (const [at, text] of ["One", "Two", "Three"].entries())
    threads.add((await on(at % 2, (chat) => chat.send(text))).threadId);
  await on(1, (chat) => chat.undo());
  await on(0, (chat) => chat.send("Four"));
  const histories = made.model.requests.map(({ messages }) =>
    messages.flatMap(({ text }) => /^Re: (\w+)$/.exec(text)?.[1] ?? []),
  );
  expect(histories).toEqual([[], ["One"], ["One", "Two"], ["One", "Two"]]);
  expect({ threads: threads.size, notices: made.notices }).toEqual({ threads: 1, notices: [] });
});

test("a conversation stays where it is warm, and moves while that host is full", async () => {
  const [held, ranOn] = [gate(), []];
  const script = (request) => (request.prompt === "Hold" ? [stall(held.promise), "Held"] : echo(request));
  const made = await fleet(db, script, { maxConcurrentTurns: 1 });
  const named = (name) => made.host({ hooks: { llmInput: () => ranOn.push(name) } });
  const a = await named("a");
  const other = a.bridge.conversation("other");
  await a.chat.send("One");
  await other.send("Warm");
  const b = await named("b");
  await made.soundHosts(2);
  await b.chat.send("Two");
  void other.send("Hold");
  await made.model.request(3);
  await a.chat.send("Three");
  // The first host's Codex still has the thread as it was.
  await b.bridge.drain();
  held.open();
  await a.chat.send("Four");
  expect(ranOn).toEqual(["a", "a", "a", "a", "b", "a"]);
  expect(repliesIn(made.model.requests[5])).toEqual(["Re: One", "Re: Two", "Re: Three"]);
});

test("one id that reaches two hosts at once runs once", async () => {
  let runs = 0;
  const pay = tool({ name: "pay", description: "Pays", input: { type: "object" }, run: () => `Paid ${++runs}` });
  const made = await fleet(db, [callTool("host.pay", {}), echo], { tools: [pay] });
  const hosts = await Promise.all([made.host(), made.host(), made.host()]);
  const outcomes = await Promise.all(hosts.map(({ chat }) => chat.send("Pay", { id: "\0" })));
  expect(outcomes.map(({ text }) => text)).toEqual(Array(3).fill(expect.stringContaining("Paid 1")));
  expect({ runs, replies: made.delivered.length }).toEqual({ runs: 1, replies: 1 });
});

test("two hosts on one Codex home are refused", async () => {
  const made = await fleet(db, echo);
  const { codexHome } = await made.host();
  await expect(made.host({ codexHome })).rejects.toThrow("Another host uses the Codex home");
});

test("a Codex home that a profile names serves one host at a time", async () => {
  const made = await fleet(db, echo);
  const codexHome = made.newHome();
  const profile = (room) => ({ codex: { codexHome, env: { ROOM: room } } });
  const first = await made.host({ profile });
  for (const room of ["a", "b"]) expect((await first.bridge.conversation(room).send("Hi")).text).toBe("Re: Hi");
  const { chat } = await (await fleet(db, echo)).host({ profile });
  expect((await chat.send("Early")).error?.message).toContain("Another host uses the Codex home");
  await first.bridge.close();
  expect((await chat.send("Late")).text).toBe("Re: Late");
});

test("a host whose Codex could not start in a profile's home does not keep that home", async () => {
  const made = await fleet(db, echo);
  const codex = { codexHome: made.newHome() };
  const broken = await made.host({ profile: () => ({ codex: { ...codex, codexPath: "/no/such/codex" } }) });
  expect((await broken.chat.send("Hi")).status).toBe("failed");
  const { chat } = await (await fleet(db, echo)).host({ profile: () => ({ codex }) });
  expect((await chat.send("Hi")).text).toBe("Re: Hi");
});

test("with no host to run them, messages wait up to the limit, and a stop gives them back", async () => {
  const { chat } = await (await fleet(db, echo)).host(POSTER);
  const large = "x".repeat(1_000_000);
  for (let id = 0; id < 33; id++) await chat.enqueue(large, { id: String(id) });
  await expect(chat.enqueue(large)).rejects.toMatchObject({ code: "queue_full" });
  await chat.stop();
  expect((await chat.outcome("32")).undelivered).toBe(true);
});

test("once an outcome is known, every host finds the turn in the transcript and the rollout", async () => {
  const made = await fleet(db, echo);
  const [owner, other] = [await made.host(), await made.host(POSTER)];
  // A write that did not keep its place in line would overtake these.
  await made.slowDown("INSERT ON @records", "NEW.kind = 'entry'");
  for (const [text, { chat }] of Object.entries({ Own: owner, Other: other })) {
    await chat.send(text);
    const [{ entries }, parts] = await Promise.all([other.chat.transcript(), made.rows("SELECT bytes FROM @records")]);
    expect(entries.at(-1)).toMatchObject({ type: "assistant", text: `Re: ${text}` });
    expect(parts.map(({ bytes }) => bytes).join("")).toContain(`Re: ${text}`);
  }
});

test("a commit that the database refuses is told, and the turn goes on once it is taken", async () => {
  const made = await fleet(db, echo);
  const { chat } = await made.host();
  await made.rows("ALTER TABLE @records ADD CONSTRAINT refuse CHECK (kind <> 'rollout')");
  const sent = chat.send("One");
  await expect.poll(() => made.notices.map(({ type }) => type)).toContain("storeFailed");
  await made.rows("ALTER TABLE @records DROP CONSTRAINT refuse");
  expect(await sent).toMatchObject({ status: "completed", text: "Re: One" });
  await chat.send("Two");
  expect(repliesIn(made.model.requests.at(-1))).toEqual(["Re: One"]);
  expect(made.delivered.map(({ text }) => text)).toEqual(["Re: One", "Re: Two"]);
});

test("it works through PgBouncer in transaction mode", async () => {
  const { url } = closing(await pooler(db.url));
  const made = await fleet(db, echo);
  const [, { chat }] = await Promise.all([made.host({ url }), made.host({ url, ...POSTER })]);
  for (const text of ["One", "Two"]) expect((await chat.send(text)).text).toBe(`Re: ${text}`);
});

test("messages that come through several hosts run in order, and the next owner knows their ids", async () => {
  const made = await fleet(db, echo, { queueMode: "followup" });
  const [owner, other] = [await made.host(), await made.host(POSTER)];
  await owner.chat.send("0", { id: "0" });
  const posters = [other, owner, owner, other, other, owner];
  const ids = posters.map((_, at) => `${at + 1}`);
  for (const [at, { chat }] of posters.entries()) await chat.enqueue(ids[at], { id: ids[at] });
  const outcomes = await Promise.all(ids.map((id) => owner.chat.outcome(id)));
  expect(outcomes.map(({ text }) => text)).toEqual(ids.map((id) => `Re: ${id}`));

  await owner.bridge.close();
  const { chat } = await made.host();
  expect(await chat.send("Again", { id: "2" })).toMatchObject({ text: "Re: 2", turnId: outcomes[1].turnId });
  expect(made.model.requests.map(({ prompt }) => prompt)).toEqual(["0", ...ids]);
});

test.each([
  ["the owner", (_, owner) => owner],
  ["another host", (made) => made.host()],
  ["a host that only posts", (made) => made.host(POSTER)],
])("the public calls give the same from %s", async (_, callerOf) => {
  const [held, asked] = [gate(), []];
  const options = ["Red", "Blue"].map((label) => ({ label, description: label }));
  const questions = [{ id: "colour", header: "Colour", question: "Which?", options }];
  const script = [
    "Warm",
    [stall(held.promise), callTool("request_user_input", { questions })],
    echo,
    httpError(400),
    "Again",
    "Summary",
    "Quiet",
  ];
  const host = { ask: ({ id }) => asked.push(id) };
  const made = await fleet(db, script, { host, queueMode: "followup", logger: logger() });
  const owner = await made.host();
  await owner.chat.send("Hello");
  const { chat, bridge } = await callerOf(made, owner);

  expect(await chat.note("Said aside", { id: "note" })).toEqual({ id: "note", duplicate: false });
  const sent = chat.send("Ask", { files: [{ name: "report.csv", data: "a,b" }] });
  const request = await made.model.request(1);
  expect(allText(request)).toContain("Said aside");
  expect(readFileSync(/"path":"(.*?)"/.exec(request.prompt)[1], "utf8")).toBe("a,b");
  await chat.enqueue("Never", { id: "never" });
  expect(await chat.status()).toMatchObject({ state: "running", waiting: 1 });
  expect(await collect(bridge.list({ state: "running" }))).toMatchObject([{ id: "room", waiting: 1 }]);
  expect(await bridge.health()).toMatchObject({ ready: true, running: 1, waiting: 1 });
  expect(await chat.cancel("never")).toBe(true);
  expect(await chat.outcome("never")).toMatchObject({ undelivered: true });
  const taken = new AbortController();
  const takenBack = chat.send("Nor this", { signal: taken.signal });
  await chat.status().then(() => taken.abort());
  expect(await takenBack).toMatchObject({ undelivered: true });

  held.open();
  await expect.poll(() => asked).toHaveLength(1);
  expect(await bridge.answer(asked[0], "2")).toBe(true);
  expect(await bridge.answer(asked[0], "1")).toBe(false);
  expect((await sent).text).toContain("Blue");

  expect(await chat.send("Fail", { id: "fail" })).toMatchObject({ status: "failed", error: { code: "turn_failed" } });
  await chat.retry("fail");
  expect(await chat.outcome("fail")).toMatchObject({ status: "completed", text: "Again" });
  expect(await chat.compact()).toMatchObject({ status: "completed" });
  expect(await chat.heartbeat()).toMatchObject({ status: "completed" });
  expect(await chat.status()).toMatchObject({ state: "idle", waiting: 0 });
});
