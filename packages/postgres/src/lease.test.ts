// Each guard of a lease by itself. In a whole host, the timer that ends a lapsed lease nearly always comes first.
import { expect, onTestFinished, test, vi } from "vitest";
import { Database } from "./database.js";
import { database as testDatabase } from "./fleet.fixture.js";
import { PostgresLease } from "./lease.js";
import { Membership } from "./membership.js";
import { prepareTables } from "./tables.js";

const db = testDatabase();

async function leased() {
  const database = new Database({ connectionString: db.url, schema: db.schema(), leaseMs: 600_000 });
  await prepareTables(database);
  const membership = await Membership.join(database, true, () => {});
  onTestFinished(() => membership.leave().then(() => database.end()));
  await database.query(`INSERT INTO @conversations (key, id, owner, epoch) VALUES ('k', '"room"', $1, 1)`, [
    membership.id,
  ]);
  const lease = new PostgresLease({ key: "k", id: '"room"', epoch: 1 }, { database, membership });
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
  await expect(lease.store.put("room", "work", "after", 1)).rejects.toMatchObject({ code: "store_conflict" });
  expect(lease.signal.aborted).toBe(true);
  expect(await database.query("SELECT value FROM @records")).toEqual([{ value: '"before"' }]);
});

test("a host that wakes past its lease fails the check before any timer has run", async () => {
  const { lease } = await leased();
  const clock = vi.spyOn(performance, "now").mockReturnValue(performance.now() + 600_000);
  onTestFinished(() => clock.mockRestore());
  expect(() => lease.check()).toThrow("lease on the conversation has ended");
});
