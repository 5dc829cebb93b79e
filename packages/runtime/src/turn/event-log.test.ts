import { expect, test } from "vitest";
import { collect } from "../../../../test/support.js";
import { EventLog } from "./event-log.js";

const lengthOf = (events, wanted) =>
  events.reduce((sum, { type, delta }) => sum + (type === wanted ? delta.length : 0), 0);

test("a late reader gets all text and the last diff from a bounded log, and an early one gets all output too", async () => {
  const log = new EventLog();
  const early = collect(log);
  for (let at = 0; at < 20_000; at++) {
    log.push({ type: "text", itemId: "m", delta: "x" });
    log.push({ type: "output", itemId: "c", delta: "y".repeat(1000) });
    log.push({ type: "diff", diff: String(at) });
  }
  log.end();
  const late = await collect(log);
  expect(late.length).toBeLessThan(4200);
  expect(lengthOf(late, "output")).toBeLessThanOrEqual(4 * 1024 * 1024);
  expect({ text: lengthOf(late, "text"), last: late.at(-1) }).toEqual({
    text: 20_000,
    last: { type: "diff", diff: "19999" },
  });
  expect(lengthOf(await early, "output")).toBe(20_000_000);
});
