import { fork } from "node:child_process";
import { once } from "node:events";
import { callTool, shell, stall } from "@codex-harness/testing";
import { expect, onTestFinished, test } from "vitest";
import { gate } from "../../../test/support.js";
import { allText, database, echo, fleet } from "./fleet.fixture.js";

const db = database({ own: true });
const SHORT_LEASE_MS = 2000;

/** A fleet whose turns run in other processes. This one only posts. `held` is the model's response to "Hold". */
async function processes({ held, script = echo }) {
  const made = await fleet(db, (request) => (request.prompt === "Hold" ? held(request) : script(request)));
  const { chat, bridge } = await made.host({ maxConcurrentTurns: 0, queueMode: "followup" });

  async function start(name, leaseMs = SHORT_LEASE_MS) {
    const store = { connectionString: db.url, schema: made.schema, leaseMs };
    const setup = JSON.stringify({ name, store, codexHome: made.newHome(), cwd: made.cwd });
    const child = fork(new URL("host.fixture.js", import.meta.url), [setup], { execArgv: [] });
    const [reports, closed] = [[], once(child, "close")];
    const end = (signal) => {
      child.kill(signal);
      return closed.then(([code]) => code);
    };
    onTestFinished(() => end(child.exitCode === null && !child.killed ? "SIGTERM" : "SIGKILL"));
    child.on("message", (report) => reports.push(report));
    await Promise.race([once(child, "message"), closed]);
    const did = (type) => reports.filter((report) => report.type === type).map(({ text }) => text);
    return { child, did, kill: () => end("SIGKILL"), drain: () => end("SIGTERM") };
  }

  const post = async (...texts) => {
    for (const text of texts) await chat.enqueue(text, { id: text });
  };
  const statusOf = async (...ids) => (await Promise.all(ids.map((id) => chat.outcome(id)))).map(({ status }) => status);
  const prompts = () => made.model.requests.map(({ prompt }) => prompt);
  return { ...made, chat, bridge, start, post, statusOf, prompts };
}

test("after a kill, the turn is lost, and the next host goes on in its thread with the tool's result", async () => {
  const { start, post, chat, model, rows } = await processes({
    held: ({ toolOutput }) => (toolOutput ? [stall(gate().promise), "Never"] : callTool("host.pay", {})),
  });
  const a = await start("a");
  const { threadId } = await chat.send("One");
  await post("Hold", "Next");
  await model.request(({ toolOutput }) => toolOutput !== undefined);
  await expect.poll(() => rows("SELECT FROM @rollouts WHERE position('Receipt from a' IN bytes) > 0")).toHaveLength(1);
  await a.kill();
  const b = await start("b");

  expect(await chat.outcome("Hold")).toMatchObject({ status: "lost" });
  expect(await chat.outcome("Next")).toMatchObject({ status: "completed", text: "Re: Next", threadId });
  expect(model.requests.at(-1).toolOutputs).toEqual([expect.stringContaining("Receipt from a")]);
  expect(allText(model.requests.at(-1))).toContain("Re: One");
  await b.drain();
  expect({ tools: b.did("tool"), outcomes: b.did("outcome"), replies: b.did("reply") }).toEqual({
    tools: [],
    outcomes: ["lost", "completed"],
    replies: ["Re: Next"],
  });
});

test("a lost turn's message is in the transcript by the time that its outcome is known", async () => {
  const { start, post, chat, model, rows, slowDown, statusOf } = await processes({ held: () => [stall(), "Never"] });
  // The first host cannot note that Codex took the message, and the second is slow to write the transcript.
  await rows(`
    CREATE FUNCTION @skip() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE SQLSTATE ''57P03''; END';
    CREATE TRIGGER skip BEFORE INSERT ON @records FOR EACH ROW WHEN (NEW.value LIKE '%"tail"%') EXECUTE FUNCTION @skip()`);
  await slowDown("INSERT ON @records", "NEW.name LIKE 'mirror%'");
  const a = await start("a");
  await post("Hold");
  await model.request(({ prompt }) => prompt === "Hold");
  await a.kill();
  await rows("DROP TRIGGER skip ON @records");
  const outcome = statusOf("Hold").then(async ([status]) => ({ status, ...(await chat.transcript()) }));
  await start("b");
  expect(await outcome).toMatchObject({ status: "lost", entries: [{ type: "user", text: "Hold" }] });
});

test("an undo of a lost turn that never reached the stored thread keeps the thread's history", async () => {
  const { start, post, chat, model, statusOf } = await processes({
    held: () => [stall(), "Never"],
    script: ({ prompt, toolOutput }) => (prompt === "Run" && !toolOutput ? shell("echo $((6 * 7))") : "Done"),
  });
  const a = await start("a");
  await chat.send("Run");
  await post("Hold");
  await model.request(({ prompt }) => prompt === "Hold");
  await a.kill();
  await start("b");
  expect(await statusOf("Hold")).toEqual(["lost"]);
  await chat.undo();
  await chat.send("Next");
  expect(model.requests.at(-1).toolOutputs).toEqual([expect.stringContaining("42")]);
  expect(allText(model.requests.at(-1))).not.toContain("Hold");
});

test.each([
  ["an answer", "Too late"],
  ["a tool call", callTool("host.pay", {})],
])("a host that wakes past its lease to %s writes, runs and delivers nothing", async (_, late) => {
  const frozen = gate();
  const { start, post, statusOf, chat, model, rows, prompts } = await processes({
    held: ({ toolOutput }) => toolOutput ?? [stall(frozen.promise), late],
  });
  const stored = async () => ({
    records: await rows("SELECT * FROM @records ORDER BY name"),
    rollouts: await rows("SELECT name, start, md5(bytes) FROM @rollouts ORDER BY name, start"),
    commands: await rows("SELECT * FROM @commands ORDER BY position"),
    conversations: await rows("SELECT * FROM @conversations"),
  });
  const a = await start("a");
  await post("Hold", "Next");
  await model.request(0);
  a.child.kill("SIGSTOP");
  const b = await start("b");
  frozen.open();
  expect(await statusOf("Hold", "Next")).toEqual(["lost", "completed"]);
  await b.drain();
  const before = await stored();

  a.child.kill("SIGCONT");
  await expect.poll(() => rows("SELECT FROM @hosts WHERE has_room"), { message: "It joins again" }).toHaveLength(1);
  expect(await stored()).toEqual(before);

  // Its own Codex has the thread as it was before the freeze.
  expect((await chat.send("Last")).text).toBe("Re: Last");
  expect(await a.drain()).toBe(0);
  expect({ tools: a.did("tool"), outcomes: a.did("outcome"), replies: a.did("reply") }).toEqual({
    tools: [],
    outcomes: ["completed"],
    replies: ["Re: Last"],
  });
  expect(prompts().filter((prompt) => prompt !== "Hold")).toEqual(["Next", "Last"]);
  expect(allText(model.requests.at(-1)).match(/Re: \w+|Too late/g)).toEqual(["Re: Next"]);
});

test("a turn survives a crash of the database that is shorter than the lease", async () => {
  const down = gate();
  const { start, post, statusOf, model, prompts } = await processes({
    held: ({ toolOutput }) => toolOutput ?? [stall(down.promise), "Paying", callTool("host.pay", {})],
  });
  const a = await start("a", 30_000);
  await post("Hold", "Next");
  await model.request(0);
  await db.crash();
  down.open();
  await expect
    .poll(() => a.did("event").join())
    .toContain("Paying")
    .finally(db.start);

  expect(await statusOf("Hold", "Next")).toEqual(["completed", "completed"]);
  expect(await a.drain()).toBe(0);
  expect(a.did("tool")).toHaveLength(1);
  expect(a.did("reply").slice(-2)).toEqual([expect.stringContaining("Receipt from a"), "Re: Next"]);
  expect(prompts()).toEqual(["Hold", "Hold", "Next"]);
});

test("a crash of the database that outlasts the lease loses no acknowledged message, and ends no host", async () => {
  const { start, post, statusOf, chat, model, prompts } = await processes({
    held: () => [stall(gate().promise), "Never"],
  });
  const hosts = await Promise.all([start("a"), start("b")]);
  await post("Hold", "Two", "Three");
  await model.request(0);
  const awaited = chat.outcome("Three");
  await chat.status();
  await db.crash();
  const refused = await chat.enqueue("Four", { id: "Four" }).catch((error) => error);
  // Nothing marks the end of a lease but the clock.
  await new Promise((resolve) => setTimeout(resolve, SHORT_LEASE_MS));
  await db.start();
  expect(refused).toMatchObject({ code: "store_failed", retryable: true });

  await post("Four");
  expect(await statusOf("Hold", "Two", "Three", "Four")).toEqual(["lost", "completed", "completed", "completed"]);
  expect((await awaited).text).toBe("Re: Three");
  expect(await Promise.all(hosts.map((host) => host.drain()))).toEqual([0, 0]);
  expect(prompts()).toEqual(["Hold", "Two", "Three", "Four"]);
  expect(hosts.flatMap((host) => host.did("reply")).sort()).toEqual(["Re: Four", "Re: Three", "Re: Two"]);
});

test("a rolling deploy finishes each running turn, and hands the line on without waiting for a lease", async () => {
  const holds = [gate(), gate()];
  const unused = [...holds];
  const { start, chat, model } = await processes({ held: () => [stall(unused.shift().promise), "Held"] });
  const NEVER_MS = 3_600_000;
  const texts = ["Hold", "Two", "Hold", "Four"];
  const hosts = [await start("first", NEVER_MS)];
  for (const [at, text] of texts.entries()) await chat.enqueue(text, { id: String(at) });

  for (const [at, hold] of holds.entries()) {
    await model.request(at * 2);
    hosts.push(await start("next", NEVER_MS));
    const drained = hosts[at].drain();
    await expect.poll(() => hosts[at].did("draining")).toHaveLength(1);
    hold.open();
    expect(await drained).toBe(0);
  }
  const outcomes = await Promise.all(texts.map((_, at) => chat.outcome(String(at))));
  await hosts[2].drain();
  expect(hosts.map((host) => host.did("reply"))).toEqual([["Held"], ["Re: Two", "Held"], ["Re: Four"]]);
  expect(new Set(outcomes.map(({ threadId }) => threadId)).size).toBe(1);
  expect(allText(model.requests[3]).match(/Re: \w+|Held/g)).toEqual(["Held", "Re: Two", "Held"]);
});
