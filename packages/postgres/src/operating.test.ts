// A fleet's bad week: a sick replica, an outage, a deploy, a slow or failing database, and a request to be forgotten.
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { tool } from "@codex-harness/bridge";
import { callTool, stall, streamError } from "@codex-harness/testing";
import pg from "pg";
import { expect, onTestFinished, test } from "vitest";
import { gate, logger, rolloutsOf } from "../../../test/support.js";
import { database, echo, fleet, POSTER, repliesIn, timesSaid } from "./fleet.fixture.js";

const db = database();
const SICK = { codex: { codexPath: "/no/codex" } };
const tomorrow = () => Date.now() + 86_400_000;
const pay = (run) => tool({ name: "pay", description: "Pays", input: { type: "object" }, run });

/** A pool whose statements go through `carry`, each on a connection that it holds meanwhile. */
function network(carry = (send) => send()) {
  const real = new pg.Pool({ connectionString: db.url });
  onTestFinished(() => real.end());
  const made = { carry, polls: 0, options: real.options };
  made.query = async (text, values) => {
    const client = await real.connect();
    const send = () => client.query(text, values);
    const reply = await made.carry(send, text, values).finally(() => client.release());
    if (text.includes("AS peers")) made.polls++;
    return reply;
  };
  /** Resolves when the host has heard all that the others had announced by now. */
  made.hasHeard = (before = made.polls) => expect.poll(() => made.polls).toBeGreaterThan(before + 1);
  return made;
}

test("a replica whose Codex cannot start leaves every message to the sound one, also while that restarts", async () => {
  const [made, pool] = [await fleet(db, echo, { maxConcurrentTurns: 2 }), network()];
  const sound = await made.host();
  await made.soundHosts(1);
  const { bridge, chat } = await made.host({ ...SICK, pool });
  const outcomes = await Promise.all(Array.from({ length: 6 }, (_, n) => bridge.conversation(`c${n}`).send("Hi")));
  expect(outcomes.map(({ text }) => text)).toEqual(Array(6).fill("Re: Hi"));
  expect(await bridge.health()).toMatchObject({ ready: false, reason: expect.stringContaining("/no/codex") });

  await sound.bridge.drain();
  await pool.hasHeard();
  await chat.enqueue("Between", { id: "m" });
  await pool.hasHeard();
  await made.host();
  expect(await chat.outcome("m")).toMatchObject({ status: "completed", text: "Re: Between" });
});

test("hosts back off together: one that has not met the outage asks the provider nothing", async () => {
  const advice = streamError("rate_limit_exceeded", "Please try again in 600s.");
  const [made, pool, profiled] = [await fleet(db, () => advice, { logger: logger() }), network(), gate()];
  const first = await made.host({ maxConcurrentTurns: 1 });
  await first.chat.enqueue("First");
  await expect.poll(() => made.rows(`SELECT FROM @members WHERE note LIKE '%"pauses":{"%'`)).toHaveLength(1);
  // Each host has a home of its own, and they still know the provider as one.
  const second = await made.host({ pool, profile: () => profiled.open() ?? {} });
  for (let n = 0; n < 8; n++) await second.bridge.conversation(`c${n}`).enqueue("Hi");
  await profiled.promise;
  await expect
    .poll(() => made.rows("SELECT FROM @conversations WHERE seen = posted AND activity = 'idle'"))
    .toHaveLength(8);
  await expect.poll(() => second.bridge.health()).toMatchObject({ waiting: 8 });
  expect(made.model.requests).toHaveLength(1);
});

test("a turn that outlasts a drain goes on at the next host, and its tool does not run again", async () => {
  let runs = 0;
  const made = await fleet(db, [callTool("host.pay"), stall(), echo], { tools: [pay(() => `Receipt ${++runs}`)] });
  const first = await made.host();
  await first.chat.enqueue("Pay", { id: "m" });
  await made.model.request(1);
  const { chat } = await made.host();
  await first.bridge.drain({ timeoutMs: 0 });
  expect(await chat.outcome("m")).toMatchObject({ status: "completed" });
  const history = JSON.stringify(made.model.requests[2].body.input);
  expect(history).toContain("Receipt 1");
  expect(history).not.toContain("turn_aborted");
  expect({ runs, said: timesSaid(made.model.requests[2], "Pay") }).toEqual({ runs: 1, said: 1 });
  expect(made.delivered).toMatchObject([{ inReplyTo: ["m"] }]);
});

test("a message that had its reply before a cut gets no second one with the message that was steered in", async () => {
  const [held, steered] = [gate(), gate()];
  const made = await fleet(db, [[stall(held.promise), "First"], stall(), "Second"]);
  const onTrajectory = (event) => JSON.stringify(event).includes("turn/steer") && steered.open();
  const first = await made.host({ host: { onTrajectory } });
  await first.chat.enqueue("One", { id: "1" });
  await made.model.request(0);
  await first.chat.enqueue("Two", { id: "2" });
  await steered.promise;
  held.open();
  await made.model.request(1);
  await expect.poll(made.state).toMatchObject({ job: { batches: [{ state: "taken" }, { state: "taken" }] } });
  await first.bridge.drain({ timeoutMs: 0 });
  expect(await (await made.host()).chat.outcome("2")).toMatchObject({ text: "Second" });
  expect(made.delivered.flatMap(({ inReplyTo }) => inReplyTo)).toEqual(["1", "2"]);
});

test("a burst of 1,000 messages, 25 ms from the database, costs a running turn nothing", async () => {
  const [held, pool] = [gate(), network((send) => sleep(25).then(send))];
  const made = await fleet(db, [[stall(held.promise), "Done"]]);
  const { bridge, chat } = await made.host({ pool, leaseMs: 6000 });
  const sent = chat.send("Go");
  await made.model.request(0);
  const at = tomorrow();
  await Promise.all(
    Array.from({ length: 1000 }, (_, n) => bridge.conversation(`c${n % 200}`).enqueue("Later", { at })),
  );
  held.open();
  expect(await sent).toMatchObject({ status: "completed", text: "Done" });
  expect({ notices: made.notices, requests: made.model.requests.length }).toEqual({ notices: [], requests: 1 });
  expect(await made.rows("SELECT FROM @commands WHERE result IS NULL")).toHaveLength(1000);
});

test("a pooler's XX000 on every connection is an outage, which a turn outlasts", async () => {
  const [held, pool, refused] = [gate(), network(), []];
  const made = await fleet(db, [[stall(held.promise), "Done"]], { logger: logger() });
  const sent = (await made.host({ pool, leaseMs: 60_000 })).chat.send("Go");
  await made.model.request(0);
  pool.carry = async (send, text) => {
    if (refused.filter((one) => one.includes("fenced")).length > 2) return send();
    refused.push(text);
    throw Object.assign(new Error("No server"), { severity: "FATAL", code: "XX000" });
  };
  held.open();
  expect(await sent).toMatchObject({ status: "completed", text: "Done" });
  expect({ notices: made.notices, requests: made.model.requests.length }).toEqual({ notices: [], requests: 1 });
});

test("after a failover to a standby that lacks the last turn, a new message runs on what the store has", async () => {
  const made = await fleet(db, echo);
  const [, { chat }] = [await made.host(), await made.host(POSTER)];
  const tables = ["conversations", "commands", "records"];
  await chat.send("One");
  await made.rows(tables.map((name) => `CREATE TABLE @old_${name} AS TABLE @${name};`).join(""));
  await chat.send("Two");
  await made.rows(tables.map((name) => `DELETE FROM @${name}; INSERT INTO @${name} TABLE @old_${name};`).join(""));
  expect(await chat.send("Three")).toMatchObject({ status: "completed", text: "Re: Three" });
  expect(repliesIn(made.model.requests.at(-1))).toEqual(["Re: One"]);
  expect((await chat.transcript()).entries.map(({ text }) => text)).toEqual(["One", "Re: One", "Three", "Re: Three"]);
});

test("a configure that the network held back does not undo a later one", async () => {
  const [made, pool, held] = [await fleet(db, echo), network(), []];
  const { chat } = await made.host({ ...POSTER, pool });
  pool.carry = async (send, text, values) => {
    if (held.length > 0 || !values?.join().includes("workspace-write")) return send();
    held.push(text, values);
    throw new Error("Connection terminated unexpectedly");
  };
  await chat.configure({ sandbox: "workspace-write" });
  await chat.configure({ sandbox: "read-only" });
  await pool.query(...held);
  await chat.configure({ effort: "low" });
  expect(await chat.status()).toMatchObject({ sandbox: "read-only", effort: "low" });
});

test("a conversation whose only message is due later is left alone until then", async () => {
  const made = await fleet(db, echo);
  const [first, at] = [await made.host(), tomorrow()];
  await first.chat.enqueue("Later", { at });
  await first.chat.configure({ effort: "low" });
  await first.bridge.drain();
  // An owner that finds nothing new, as one does that comes to deliver a reply again.
  await made.rows("UPDATE @conversations SET run_at = 0");
  await made.host();
  await expect.poll(() => made.rows("SELECT run_at, owner FROM @conversations")).toEqual([{ run_at: at, owner: null }]);
});

test("forget erases in the home of each host that ran the conversation, also of one that was away", async () => {
  const made = await fleet(db, echo, { cwd: undefined });
  const away = await made.host();
  await away.chat.send("One", { files: [{ name: "secret.txt", data: "Secret" }] });
  await away.chat.reset();
  await away.chat.send("Two");
  await away.bridge.drain();
  const present = await made.host();
  await present.chat.send("Three");
  const leftIn = ({ codexHome }) => ({
    rollouts: Object.keys(rolloutsOf(codexHome)).length,
    folders: readdirSync(join(codexHome, "conversations")).filter((name) => !name.startsWith("erased-")).length,
  });
  expect(leftIn(away)).toEqual({ rollouts: 2, folders: 1 });

  await (await made.host(POSTER)).chat.forget();
  expect(leftIn(present)).toEqual({ rollouts: 0, folders: 0 });
  await made.host({ codexHome: away.codexHome });
  await expect.poll(() => leftIn(away)).toEqual({ rollouts: 0, folders: 0 });
});
