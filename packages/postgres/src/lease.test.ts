// A lease by itself. In a whole host, the timer that ends a lapsed lease nearly always comes before its other guards,
// and timing decides which writes meet in a statement.
import { expect, onTestFinished, test, vi } from "vitest";
import { Database } from "./database.js";
import { database as testDatabase } from "./fleet.fixture.js";
import { PostgresLease } from "./lease.js";
import { Membership } from "./membership.js";
import { prepareTables } from "./tables.js";

const db = testDatabase();
const PART = { name: "rollout.jsonl", offset: 0, bytes: Buffer.from("{}\n") };

async function leased() {
  const database = new Database({ connectionString: db.url, schema: db.schema(), leaseMs: 600_000 });
  await prepareTables(database);
  const membership = await Membership.join(database, true, () => {});
  onTestFinished(() => membership.leave().then(() => database.end()));
  await database.query(`INSERT INTO @conversations (key, id, owner, epoch) VALUES ('k', '"room"', $1, 1)`, [
    membership.id,
  ]);
  await database.query(`INSERT INTO @commands (key, position, id, body, keep) VALUES ('k', 1, '"1"', '{}', '1 day')`);
  const parts = { database, membership, channel: "test", onAnswered() {} };
  const lease = new PostgresLease({ key: "k", id: '"room"', epoch: 1 }, parts);
  await lease.store.put("room", "work", "before", 0);
  return { database, lease };
}

test.each([
  ["a later epoch", "UPDATE @conversations SET epoch = 2"],
  ["no owner", "UPDATE @conversations SET owner = NULL"],
  ["a lease that ran out", "UPDATE @hosts SET lease_until = clock_timestamp()"],
])("the database refuses a write under %s, though the host still trusts its lease", async (_, change) => {
  const { database, lease } = await leased();
  await database.query(change);
  const writes = [lease.store.put("room", "work", "after", 1), lease.answer(1, "Done")];
  const refused = { reason: { code: "store_conflict" } };
  expect(await Promise.allSettled(writes)).toMatchObject([refused, refused]);
  expect(await database.query("SELECT result FROM @commands")).toEqual([{ result: null }]);
  expect(lease.signal.aborted).toBe(true);
  expect(await database.query("SELECT value FROM @records")).toEqual([{ value: '"before"' }]);
});

test("a host that wakes past its lease fails the check before any timer has run", async () => {
  const { lease } = await leased();
  const clock = vi.spyOn(performance, "now").mockReturnValue(performance.now() + 600_000);
  onTestFinished(() => clock.mockRestore());
  expect(() => lease.check()).toThrow("lease on the conversation has ended");
});

test("writes that wait together share one transaction, and each has its own result", async () => {
  const { database, lease } = await leased();
  const [, work, stale] = await Promise.all([
    lease.rollouts.append("thread", PART, { only: true, withNext: true }),
    lease.store.put("room", "work", "Costs $2", 1),
    lease.store.put("room", "binding", "stale", 7),
    lease.answer(1, "Done"),
  ]);
  expect({ work, stale }).toEqual({ work: true, stale: false });
  const transactions = ["records", "rollouts", "commands"].map((table) => `SELECT xmin::text FROM @${table}`);
  expect(await database.query(transactions.join(" UNION "))).toHaveLength(1);
  expect(await database.query("SELECT value, result FROM @records, @commands")).toEqual([
    { value: '"Costs $2"', result: '"Done"' },
  ]);
  expect(await lease.rollouts.read("thread")).toEqual([PART]);
});

test("writes to the same rows are all made, in order", async () => {
  const { database, lease } = await leased();
  const { put, remove, get } = lease.store;
  await Promise.all([lease.markTaken(1), lease.answer(1, "Done")]);
  expect(await database.query("SELECT taken, result FROM @conversations, @commands")).toEqual([
    { taken: 1, result: '"Done"' },
  ]);
  await Promise.all([remove("room"), lease.answer(1, "Again")]);
  expect(await database.query("SELECT id, result FROM @commands")).toEqual([{ id: '""', result: '"Again"' }]);
  await Promise.all([put("room", "binding", "erased", 0), remove("room")]);
  expect(await get("room", "binding")).toBeUndefined();
  await Promise.all([put("room", "work", "first", 0), put("room", "work", "second", 1)]);
  expect(await get("room", "work")).toEqual({ value: "second", revision: 2 });
});

test("a write that the database refuses fails alone", async () => {
  const { database, lease } = await leased();
  await database.query("ALTER TABLE @rollouts ADD CHECK (false)");
  const writes = [lease.rollouts.append("thread", PART, { only: true }), lease.store.put("room", "work", "after", 1)];
  expect(await Promise.allSettled(writes)).toMatchObject([{ reason: { code: "store_failed" } }, { value: true }]);
});

test("a write that waits for the next is made even if none comes", async () => {
  const { lease } = await leased();
  await lease.rollouts.append("thread", PART, { only: true, withNext: true });
  expect(await lease.rollouts.read("thread")).toEqual([PART]);
});

test("a commit waits for the disk even when it goes with a write that need not", async () => {
  const { database, lease } = await leased();
  await database.query(`
    CREATE TABLE @commits (at serial, synced text);
    CREATE FUNCTION @note() RETURNS trigger LANGUAGE plpgsql AS
      $$ BEGIN INSERT INTO @commits (synced) VALUES (current_setting('synchronous_commit')); RETURN NULL; END $$;
    CREATE CONSTRAINT TRIGGER note AFTER UPDATE ON @conversations INITIALLY DEFERRED
      FOR EACH ROW EXECUTE FUNCTION @note()`);
  await lease.markTaken(1);
  await Promise.all([lease.markTaken(1), lease.store.put("room", "work", "after", 1)]);
  expect(await database.query("SELECT synced FROM @commits ORDER BY at")).toEqual([
    { synced: "off" },
    { synced: "on" },
  ]);
});
