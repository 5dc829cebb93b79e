import { readdirSync } from "node:fs";
import { tool } from "@codex-harness/bridge";
import { callTool, shell, stall } from "@codex-harness/testing";
import { expect, test } from "vitest";
import { pooler } from "../../../test/postgres.js";
import { closing, gate } from "../../../test/support.js";
import { allText, database, echo, fleet, POSTER } from "./fleet.fixture.js";

const db = database();

test("a host that only posts can make every call, and starts no Codex", async () => {
  const made = await fleet(db, echo);
  const { chat, bridge, codexHome } = await made.host(POSTER);
  await chat.configure({ effort: "low" });
  expect(await chat.enqueue("One", { id: "1" })).toEqual({ id: "1", duplicate: false });
  expect(await chat.enqueue("Other", { id: "1" })).toEqual({ id: "1", duplicate: true });
  await made.host();
  const { text, threadId } = await chat.outcome("1");
  expect([text, (await chat.send("Two")).text]).toEqual(["Re: One", "Re: Two"]);
  expect(await chat.status()).toMatchObject({ effort: "low", threadId });
  expect((await chat.transcript()).entries.map((entry) => entry.text)).toEqual(["One", "Re: One", "Two", "Re: Two"]);
  expect((await chat.undo()).undone).toBe(true);
  await chat.send("Three");
  expect(allText(made.model.requests[2]).match(/Re: \w+/g)).toEqual(["Re: One"]);
  await chat.reset();
  await chat.send("Four");
  expect(allText(made.model.requests[3])).not.toContain("Re: One");
  expect(await made.rows("SELECT DISTINCT thread FROM @rollouts")).toHaveLength(1);

  await chat.forget();
  expect([await bridge.conversations(), await made.rows("SELECT FROM @rollouts")]).toEqual([[], []]);
  await expect(chat.outcome("1")).rejects.toMatchObject({ code: "message_not_found" });
  expect([readdirSync(codexHome), made.notices]).toEqual([["config.toml"], []]);
});

test("steering, a stop and a decision reach a turn that runs elsewhere", async () => {
  const [held, asked] = [gate(), []];
  const approve = ({ id }) => asked.push(id) && "pending";
  const made = await fleet(
    db,
    [
      [stall(held.promise), "First"],
      echo,
      shell("echo ran", { escalate: true }),
      echo,
      [stall(gate().promise), "Never"],
    ],
    { host: { approve } },
  );
  await made.host();
  const { chat, bridge } = await made.host(POSTER);
  const first = chat.send("One");
  await made.model.request(0);
  const second = chat.send("Two");
  await expect
    .poll(async () => (await made.rows("SELECT value FROM @records WHERE name = 'work'"))[0].value)
    .toMatch(/"sent"|Re: Two/); // A newer Codex takes a steer up at once.
  held.open();
  expect((await second).turnId).toBe((await first).turnId);

  const third = chat.send("Three");
  await expect.poll(() => asked).toHaveLength(1);
  expect([await bridge.decide(asked[0], "allow-once"), await bridge.decide(asked[0], "deny")]).toEqual([true, false]);
  expect((await third).text).toContain("ran");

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
  expect([threads.size, made.notices]).toEqual([1, []]);
});

test("an undo whose host died before it could mark it as done takes out no second turn", async () => {
  const made = await fleet(db, echo);
  const first = await made.host();
  for (const text of ["One", "Two"]) await first.chat.send(text);
  await first.chat.undo();
  const [{ turn: id }] = (await first.chat.transcript({ limit: 1 })).entries;
  await first.bridge.drain();
  const work = { inbox: [{ type: "undo", id, durable: true }], decisions: [], outbox: [], settled: [], archive: {} };
  await made.rows(`UPDATE @records SET value = '${JSON.stringify({ format: 1, work })}' WHERE name = 'work'`);
  await (await made.host()).chat.send("Three");
  expect(allText(made.model.requests.at(-1)).match(/Re: \w+/g)).toEqual(["Re: One"]);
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
  await b.chat.send("Two");
  void other.send("Hold");
  await made.model.request(3);
  await a.chat.send("Three");
  // The first host's Codex still has the thread as it was.
  await b.bridge.drain();
  held.open();
  await a.chat.send("Four");
  expect(ranOn).toEqual(["a", "a", "a", "a", "b", "a"]);
  expect(allText(made.model.requests[5]).match(/Re: \w+/g)).toEqual(["Re: One", "Re: Two", "Re: Three"]);
});

test("one id that reaches two hosts at once runs once", async () => {
  let runs = 0;
  const pay = tool({ name: "pay", description: "Pays", input: { type: "object" }, run: () => `Paid ${++runs}` });
  const made = await fleet(db, [callTool("host.pay", {}), echo], { tools: [pay] });
  const hosts = await Promise.all([made.host(), made.host(), made.host()]);
  const outcomes = await Promise.all(hosts.map(({ chat }) => chat.send("Pay", { id: "\0" })));
  expect(outcomes.map(({ text }) => text)).toEqual(Array(3).fill(expect.stringContaining("Paid 1")));
  expect([runs, made.delivered.length]).toEqual([1, 1]);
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

test.each([
  ["outcome", (chat, text) => chat.enqueue(text, { id: "first" }).then(() => chat.outcome("first"))],
  ["send", (chat, text) => chat.send(text)],
])("a full conversation has room again once %s has resolved", async (_, ask) => {
  const [started, held] = [gate(), gate()];
  const made = await fleet(db, [() => started.open() ?? held.promise.then(() => "Done"), () => gate().promise]);
  const { chat } = await made.host();
  // With each result slow to store, an outcome could be ahead of the count.
  await made.slowDown("UPDATE OF result ON @commands", "OLD.position = 1");
  const large = "x".repeat(1_000_000);
  const enqueue = (id) => chat.enqueue(large, { id, sender: { id } });
  const first = ask(chat, large);
  await started.promise;
  for (let id = 0; id < 32; id++) await enqueue(String(id));
  await expect(enqueue("last")).rejects.toMatchObject({ code: "queue_full" });
  held.open();
  await first;
  expect(await enqueue("last")).toMatchObject({ duplicate: false });
});

test("once an outcome is known, every host finds the turn in the transcript and the rollout", async () => {
  const made = await fleet(db, echo);
  const [owner, other] = [await made.host(), await made.host(POSTER)];
  // A write that did not keep its place in line would overtake these.
  await made.slowDown("INSERT ON @records", "NEW.name LIKE 'mirror%'");
  await made.slowDown("INSERT ON @rollouts");
  for (const [text, { chat }] of Object.entries({ Own: owner, Other: other })) {
    await chat.send(text);
    const [{ entries }, parts] = await Promise.all([other.chat.transcript(), made.rows("SELECT bytes FROM @rollouts")]);
    expect(entries.at(-1)).toMatchObject({ type: "assistant", text: `Re: ${text}` });
    expect(parts.map(({ bytes }) => bytes).join("")).toContain(`Re: ${text}`);
  }
});

test("a rollout that the database refuses costs no outcome, and goes with the next turn", async () => {
  const made = await fleet(db, echo);
  const first = await made.host();
  await made.rows("ALTER TABLE @rollouts ADD CONSTRAINT refuse CHECK (false)");
  expect((await first.chat.send("One")).text).toBe("Re: One");
  expect(made.notices.map(({ type }) => type)).toContain("storeFailed");
  await made.rows("ALTER TABLE @rollouts DROP CONSTRAINT refuse");
  const { threadId } = await first.chat.send("Two");
  await first.bridge.close();
  expect(await (await made.host()).chat.send("Three")).toMatchObject({ status: "completed", threadId });
  expect(allText(made.model.requests.at(-1))).toMatch(/Re: One.*Re: Two.*Three/s);
});

test("it works through PgBouncer in transaction mode", async () => {
  const { url } = closing(await pooler(db.url));
  const made = await fleet(db, echo);
  const [, { chat }] = await Promise.all([made.host({ url }), made.host({ url, ...POSTER })]);
  expect([(await chat.send("One")).text, (await chat.send("Two")).text]).toEqual(["Re: One", "Re: Two"]);
});

test("behind PgBouncer, a statement that another host has prepared runs all the same", async () => {
  const { url } = closing(await pooler(db.url));
  const made = await fleet(db, echo);
  // There are more hosts than the pooler has sessions, so two of them meet in one.
  const hosts = await Promise.all(Array.from({ length: 6 }, () => made.host({ url, ...POSTER })));
  for (const { chat } of hosts) expect((await chat.enqueue("Hello")).duplicate).toBe(false);
  expect(await made.rows("SELECT FROM @commands")).toHaveLength(hosts.length);
});

test("an owner runs its own posts in order with those of other hosts, and only the ledger remembers them", async () => {
  const made = await fleet(db, echo, { queueMode: "followup" });
  const [owner, other] = [await made.host(), await made.host(POSTER)];
  await owner.chat.send("0", { id: "0" });
  const posters = [other, owner, owner, other, other, owner];
  const ids = posters.map((_, at) => `${at + 1}`);
  for (const [at, { chat }] of posters.entries()) await chat.enqueue(ids[at], { id: ids[at] });
  const outcomes = await Promise.all(ids.map((id) => owner.chat.outcome(id)));
  expect(outcomes.map(({ text }) => text)).toEqual(ids.map((id) => `Re: ${id}`));

  await owner.bridge.close();
  const [{ value }] = await made.rows("SELECT value FROM @records WHERE name = 'work'");
  expect(JSON.parse(value).work.settled.length).toBeLessThan(2);
  const { chat } = await made.host();
  expect(await chat.send("Again", { id: "2" })).toEqual(outcomes[1]);
  expect(made.model.requests.map(({ prompt }) => prompt)).toEqual(["0", ...ids]);
});
