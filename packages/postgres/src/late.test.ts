// What a network and a database can do to a store. A statement can arrive long after its sender was told that it failed.
import { postgresStore } from "@codex-harness/postgres";
import pg from "pg";
import { expect, onTestFinished, test, vi } from "vitest";
import { sql } from "../../../test/postgres.js";
import { commit, done, joined, tokensIn } from "../../../test/stores/support.js";
import { gate } from "../../../test/support.js";
import { database } from "./fleet.fixture.js";

const db = database();
const KINDS = { post: "WITH verdict", commit: "WITH own", claim: "WITH to_run", release: "WITH released" };
const cut = () => Promise.reject(new Error("Connection terminated unexpectedly"));
const aborted = ({ signal }) => expect.poll(() => signal.aborted).toBe(true);

/** A host whose statements go through `network.carry`. */
async function hostOn({ leaseMs = 600_000, max } = {}) {
  const [schema, pool] = [db.schema(), new pg.Pool({ connectionString: db.url, max })];
  onTestFinished(() => pool.end());
  const network = { carry: (_, send) => send() };
  const query = (text, values) => {
    const kind = Object.keys(KINDS).find((name) => text.includes(KINDS[name]));
    return network.carry(kind, () => pool.query(text, values));
  };
  const store = postgresStore({ pool: { query, options: pool.options }, schema, leaseMs });
  /** Fails the next statement of a kind, and resolves to what sends it after all. */
  function holdBack(wanted, fail = cut) {
    const { promise, open } = gate();
    network.carry = (kind, send) => {
      if (kind !== wanted) return send();
      network.carry = (_, later) => later();
      open(send);
      return fail(send);
    };
    return promise;
  }
  const rows = (text) => sql(db.url, text.replaceAll("@", `${schema}.`));
  return { host: await joined(store), store, network, holdBack, rows, schema };
}

test("a post that comes late and twice takes effect once, in its place, also after an erasure", async () => {
  const { host, holdBack } = await hostOn();
  const held = holdBack("post");
  for (const name of ["1", "2"]) expect(await host.post("c", name, { uniqueKey: undefined })).toBe("stored");
  const [sendLate, claim] = [await held, await host.own("c")];
  await sendLate();
  expect(await tokensIn(claim)).toEqual(["1", "2"]);
  await commit(claim, { state: undefined, results: [done("1"), done("2")], erase: { blank: null, note: null } });
  await sendLate();
  expect(await tokensIn(claim)).toEqual([]);
});

test("a post and a commit whose replies are lost count once", async () => {
  const { host, holdBack, store } = await hostOn();
  const loseReply = (send) => send().then(cut);
  holdBack("post", loseReply);
  expect(await host.post("c", "1")).toBe("stored");
  const claim = await host.own("c", "2");
  holdBack("commit", loseReply);
  await commit(claim, { results: [done("1")], erase: { blank: null, note: null } });
  await commit(claim, { state: "after" });
  expect(await store.erasures(0, 9)).toHaveLength(1);
  expect(await tokensIn(claim)).toEqual(["2"]);
});

test("a post that has failed, or was told that there is no room, can no longer be stored", async () => {
  const { host, network, rows } = await hostOn({ leaseMs: 3000 });
  const held = [];
  network.carry = (kind, send) => (kind === "post" && held.push(send) ? cut() : send());
  await expect(host.post("c", "1")).rejects.toMatchObject({ code: "store_failed", retryable: true });
  await Promise.all(held.splice(0).map((send) => send()));
  expect(await rows("SELECT FROM @commands")).toEqual([]);

  network.carry = (_, send) => send();
  await host.post("c", "2");
  network.carry = (kind, send) => (kind === "post" && held.length === 0 && held.push(send) ? cut() : send());
  expect(await host.post("c", "3", {}, { count: 1, size: 9 })).toBe("full");
  await rows("DELETE FROM @commands");
  await held[0]();
  expect(await rows("SELECT FROM @commands")).toEqual([]);
});

test("a post that found no connection fails with its first try", async () => {
  const { host, holdBack } = await hostOn();
  holdBack("post", () => Promise.reject(Object.assign(new Error("Refused"), { code: "ECONNREFUSED" })));
  await expect(host.post("c", "1")).rejects.toMatchObject({ code: "store_failed", retryable: true });
});

test("a late commit changes nothing, also when it erases", async () => {
  const { host, holdBack, store } = await hostOn();
  const [claim, held] = [await host.own("c", "1"), holdBack("commit")];
  await commit(claim, { state: undefined, erase: { blank: null, note: null } });
  const records = [{ kind: "entry", name: "", index: 0, value: "After" }];
  await commit(claim, { state: "after", records });
  await (await held)();
  expect(await store.conversation("c")).toMatchObject({ stored: "after" });
  expect(await store.records("c", { kind: "entry", limit: 9 })).toEqual(records);
});

test("a release that fails is made up for, and its late copy takes nothing from the next claim", async () => {
  const { host, holdBack } = await hostOn();
  const [first, held] = [await host.own("c", "1"), holdBack("release")];
  await first.release();
  const second = await host.until(async () => (await host.claim({ toRun: 1 }))[0]);
  await (await held)();
  await expect(commit(second)).resolves.toBeUndefined();
});

test("a conversation that a late claim took is set free", async () => {
  const { host, holdBack } = await hostOn();
  await host.post("c", "1");
  const held = holdBack("claim");
  expect(await host.claim({ toRun: 1 })).toEqual([]);
  expect((await (await held)()).rows).toHaveLength(1);
  expect(await tokensIn(await host.until(async () => (await host.claim({ toRun: 1 }))[0]))).toEqual(["1"]);
});

test.each(["XX000", "55P03"])("%s on every connection is an outage, which a claim outlasts", async (code) => {
  const { host, network } = await hostOn();
  const claim = await host.own("c", "1");
  const failed = [];
  network.carry = (kind, send) => {
    if (["commit", "post"].every((one) => failed.filter((other) => other === one).length > 2)) return send();
    failed.push(kind);
    return Promise.reject(Object.assign(new Error("No server"), { severity: "FATAL", code }));
  };
  const summary = { activity: "idle", held: [], seen: 0 };
  await Promise.all([claim.commit({ state: {}, summary, results: [done("1")] }), host.post("c", "2")]);
  expect(await tokensIn(claim)).toEqual(["2"]);
});

test.each([
  ["its own connections", (schema) => postgresStore({ connectionString: db.url, schema, leaseMs: 6000 })],
  ["the host's pool", (schema, pool) => postgresStore({ pool, schema, leaseMs: 6000 })],
])("a burst that fills %s holds up no renewal", async (_, make) => {
  const [schema, pool, blocker] = [
    db.schema(),
    new pg.Pool({ connectionString: db.url, max: 4 }),
    new pg.Client(db.url),
  ];
  onTestFinished(() => Promise.all([pool.end(), blocker.end()]));
  const host = await joined(make(schema, pool));
  const claim = await host.own("c", "1");
  await blocker.connect();
  await blocker.query(`BEGIN; LOCK ${schema}.commands`);
  const burst = Promise.all(Array.from({ length: 100 }, (_, at) => host.post(`burst ${at}`, "1")));
  const leaseOf = async () => (await sql(db.url, `SELECT lease_until::text FROM ${schema}.members`))[0].lease_until;
  // The first may have been on its way already.
  for (const _renewal of [1, 2]) await expect.poll(leaseOf).not.toBe(await leaseOf());
  await blocker.query("COMMIT");
  expect(new Set(await burst)).toEqual(new Set(["stored"]));
  await commit(claim);
});

test("after a failover that lost the last commits, the claim ends, and a new command gets a new position", async () => {
  const { host, rows } = await hostOn();
  const claim = await host.own("c", "1");
  await rows("CREATE TABLE @standby AS TABLE @conversations");
  await host.post("c", "2");
  const [, { position }] = await claim.inbox(0);
  await commit(claim, { state: "lost" });
  const other = await host.own("other", "1");
  await rows(`DELETE FROM @conversations; INSERT INTO @conversations TABLE @standby;
    DELETE FROM @commands WHERE token = '"2"' OR key NOT IN (SELECT key FROM @standby)`);
  await host.post("c", "3");
  await Promise.all([aborted(claim), aborted(other)]);
  const next = await host.until(async () => (await host.claim({ toRun: 1 }))[0]);
  expect({ state: next.state, new: await tokensIn(next, position) }).toEqual({ state: undefined, new: ["3"] });
  expect(next.epoch).toBeGreaterThan(claim.epoch);
});

test.each([
  ["a later epoch", "UPDATE @conversations SET epoch = epoch + 9"],
  ["no owner", "UPDATE @conversations SET owner = NULL"],
  ["a lease that ran out", "UPDATE @members SET lease_until = clock_timestamp()"],
])("the database refuses a commit under %s, though the host still trusts its claim", async (_, change) => {
  const { host, rows, network } = await hostOn();
  const claim = await host.own("c", "1");
  network.carry = (kind, send) => (kind === "commit" ? rows(change).then(send) : kind ? send() : cut());
  const records = [{ kind: "entry", name: "", index: 0 }];
  const step = { state: {}, summary: { activity: "idle", held: [], seen: 0 }, results: [done("1")], records };
  await expect(claim.commit(step)).rejects.toMatchObject({ code: "store_conflict" });
  const written = await rows("SELECT state, result, (SELECT kind FROM @records) FROM @conversations, @commands");
  expect(written).toEqual([{ state: null, result: null, kind: null }]);
});

test("a host that wakes past its lease fails the check before any timer has run", async () => {
  const claim = await (await hostOn()).host.own("c", "1");
  const clock = vi.spyOn(performance, "now").mockReturnValue(performance.now() + 600_000);
  onTestFinished(() => clock.mockRestore());
  expect(() => claim.check()).toThrow("claim on the conversation has ended");
});

test("a host that is cut off loses its claims to another, and joins again", async () => {
  const { host, network, schema } = await hostOn({ leaseMs: 3000 });
  const other = await joined(postgresStore({ connectionString: db.url, schema }));
  const claim = await host.own("c", "1");
  network.carry = cut;
  const stuck = expect(commit(claim)).rejects.toMatchObject({ code: "store_conflict" });
  const taken = await other.until(async () => (await other.claim({ toRun: 1 }))[0]);
  expect(claim.signal.aborted).toBe(true);
  await stuck;
  network.carry = (_, send) => send();
  await taken.release();
  expect(await tokensIn(await host.until(async () => (await host.claim({ toRun: 1 }))[0]))).toEqual(["1"]);
});
