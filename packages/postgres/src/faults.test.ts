import { fork } from "node:child_process";
import { once } from "node:events";
import { callTool, stall } from "@codex-harness/testing";
import { expect, onTestFinished, test } from "vitest";
import { gate } from "../../../test/support.js";
import { allText, database, echo, fleet, promptOf, timesSaid } from "./fleet.fixture.js";

const db = database({ own: true });
/** For a host whose lease is to run out. Any other must keep its own, however busy the machine is. */
const SHORT_LEASE_MS = 5000;
const LONG_LEASE_MS = 3_600_000;

/** A fleet whose turns run in other processes. This one only posts. `held` is the model's response to "Hold". */
async function processes({ held }) {
  const made = await fleet(db, (request) => (promptOf(request) === "Hold" ? held(request) : echo(request)));
  const { chat, bridge } = await made.host({ maxConcurrentTurns: 0, queueMode: "followup" });

  async function start(name, leaseMs = LONG_LEASE_MS) {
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

test("after a kill, the next host goes on with the turn in its thread, with the tool's result", async () => {
  let isKilled = false;
  const { start, post, chat, model, rows } = await processes({
    held: ({ toolOutputs: [receipt] }) => (!receipt ? callTool("host.pay", {}) : isKilled ? receipt : stall()),
  });
  const a = await start("a", SHORT_LEASE_MS);
  const { threadId } = await chat.send("One");
  await post("Hold", "Next");
  await model.request(({ toolOutput }) => toolOutput !== undefined);
  await expect.poll(() => rows("SELECT FROM @records WHERE position('Receipt from a' IN bytes) > 0")).toHaveLength(1);
  await a.kill();
  isKilled = true;
  const b = await start("b");

  expect(await chat.outcome("Next")).toMatchObject({ status: "completed", text: "Re: Next", threadId });
  expect(model.requests.at(-1).toolOutputs).toEqual([expect.stringContaining("Receipt from a")]);
  expect(timesSaid(model.requests.at(-1), "Hold")).toBe(1);
  expect(allText(model.requests.at(-1))).toContain("Re: One");
  await b.drain();
  expect({ tools: b.did("tool"), outcomes: b.did("outcome"), replies: b.did("reply") }).toEqual({
    tools: [],
    outcomes: ["completed", "completed"],
    replies: [expect.stringContaining("Receipt from a"), "Re: Next"],
  });
});

test.each([
  ["an answer", "Too late"],
  ["a tool call", callTool("host.pay", {})],
])("a host that wakes past its lease to %s writes, runs and delivers nothing", async (_, late) => {
  const frozen = gate();
  const responses = [[stall(frozen.promise), late]];
  const { start, post, statusOf, chat, model, rows, soundHosts } = await processes({
    held: () => responses.shift() ?? "Re: Hold",
  });
  const stored = async () => ({
    records: await rows("SELECT * FROM @records ORDER BY kind, name, place"),
    commands: await rows("SELECT * FROM @commands ORDER BY position"),
    conversations: await rows("SELECT * FROM @conversations"),
  });
  const a = await start("a", SHORT_LEASE_MS);
  await post("Hold", "Next");
  await model.request(0);
  a.child.kill("SIGSTOP");
  const b = await start("b");
  frozen.open();
  expect(await statusOf("Hold", "Next")).toEqual(["completed", "completed"]);
  await b.drain();
  const before = await stored();

  a.child.kill("SIGCONT");
  await soundHosts(1);
  expect(await stored()).toEqual(before);

  // Its own Codex has the thread as it was before the freeze.
  expect((await chat.send("Last")).text).toBe("Re: Last");
  expect(await a.drain()).toBe(0);
  expect({ tools: a.did("tool"), outcomes: a.did("outcome"), replies: a.did("reply") }).toEqual({
    tools: [],
    outcomes: ["completed"],
    replies: ["Re: Last"],
  });
  expect(timesSaid(model.requests.at(-1), "Hold")).toBe(1);
  expect(allText(model.requests.at(-1)).match(/Re: \w+|Too late/g)).toEqual(["Re: Hold", "Re: Next"]);
});

test("a turn survives a crash of the database that is shorter than the lease", async () => {
  const down = gate();
  const { start, post, statusOf, model, prompts } = await processes({
    held: ({ toolOutput }) => toolOutput ?? [stall(down.promise), "Paying", callTool("host.pay", {})],
  });
  const a = await start("a");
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
  const responses = [stall()];
  const { start, post, statusOf, chat, model } = await processes({ held: () => responses.shift() ?? "Re: Hold" });
  const hosts = await Promise.all(["a", "b"].map((name) => start(name, SHORT_LEASE_MS)));
  await post("Hold", "Two", "Three");
  await model.request(0);
  const awaited = chat.outcome("Three");
  await chat.status();
  await db.crash();
  const refused = await chat.enqueue("Four", { id: "Four" }).catch((error) => error);
  await expect.poll(() => hosts.flatMap((host) => host.did("notice"))).toContain("storeFailed");
  await db.start();
  expect(refused).toMatchObject({ code: "store_failed", retryable: true });

  await post("Four");
  expect(await statusOf("Hold", "Two", "Three", "Four")).toEqual(Array(4).fill("completed"));
  expect((await awaited).text).toBe("Re: Three");
  expect(await Promise.all(hosts.map((host) => host.drain()))).toEqual([0, 0]);
  expect(allText(model.requests.at(-1)).match(/^(Hold|Two|Three|Four)$/gm)).toEqual(["Hold", "Two", "Three", "Four"]);
  expect(hosts.flatMap((host) => host.did("reply")).sort()).toEqual(["Re: Four", "Re: Hold", "Re: Three", "Re: Two"]);
});

test("a rolling deploy finishes each running turn, and hands the line on without waiting for a lease", async () => {
  const holds = [gate(), gate()];
  const unused = [...holds];
  const { start, chat, model } = await processes({ held: () => [stall(unused.shift().promise), "Held"] });
  const texts = ["Hold", "Two", "Hold", "Four"];
  const hosts = [await start("first")];
  for (const [at, text] of texts.entries()) await chat.enqueue(text, { id: String(at) });

  for (const [at, hold] of holds.entries()) {
    await model.request(at * 2);
    hosts.push(await start("next"));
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
