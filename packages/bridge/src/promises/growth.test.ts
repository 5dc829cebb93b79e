// What a step writes does not grow with what waits.
import { expect, test } from "vitest";
import { fakeBridge, newStore, withCommits } from "../bridge.fixture.js";

const bytesOf = (...values) => JSON.stringify(values).length;

/** Stores the messages, runs them all while no reply can be delivered, and measures what is committed. */
async function writtenFor(count, conversationOf) {
  const written = { rows: 0, largestState: 0, commits: 0 };
  const store = withCommits(newStore(), ({ state, summary, results, records, remove }, commit) => {
    written.rows += bytesOf(...results, ...records, ...remove);
    written.largestState = Math.max(written.largestState, bytesOf(state, summary));
    written.commits++;
    return commit();
  });
  const host = { deliver: () => Promise.reject(new Error("Offline")) };
  const made = await fakeBridge({}, { store, host, queueMode: "followup", maxConcurrentTurns: 0 });
  const ids = Array.from({ length: count }, (_, at) => String(1000 + at));
  for (const id of ids) await made.bridge.conversation(conversationOf(id)).enqueue("Hi", { id });
  await made.restart({ maxConcurrentTurns: 4 });
  for (const id of ids) {
    const outcome = await made.bridge.conversation(conversationOf(id)).outcome(id);
    expect(outcome).toMatchObject({ status: "completed", deliveryError: { code: "delivery_failed" } });
  }
  await made.bridge.close();
  return written;
}

// How many steps share a commit depends on the machine's pace, so the rows, the state and the commits each have a bound.
test.each([
  ["waiting messages and undelivered replies", () => "room"],
  ["conversations with work", (id) => id],
])("ten times the %s write about ten times the bytes", { timeout: 180_000 }, async (_, conversationOf) => {
  const [few, many] = [await writtenFor(20, conversationOf), await writtenFor(200, conversationOf)];
  expect(many.rows / few.rows).toBeLessThan(15);
  expect(many.largestState / few.largestState).toBeLessThan(1.5);
  expect(many.commits / 200).toBeLessThan(25);
});
