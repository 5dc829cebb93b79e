import { setImmediate as nextTurn } from "node:timers/promises";
import { runInNewContext } from "node:vm";
import { expect, onTestFinished, test } from "vitest";
import { logger } from "../../../test/support.js";
import { Log } from "./log.js";

const REJECTIONS = [
  ["a promise", () => Promise.reject(new Error("Full"))],
  ["a promise of another realm", () => runInNewContext("Promise.reject('Full')")],
  [
    "a thenable",
    () => {
      const inner = Promise.reject(new Error("Full"));
      // biome-ignore lint/suspicious/noThenProperty: a thenable is what is tested.
      return { then: inner.then.bind(inner) };
    },
  ],
];

test.each(REJECTIONS)("a logger may return %s that rejects", async (_, rejects) => {
  const unhandled = [];
  const note = (reason) => unhandled.push(reason);
  process.on("unhandledRejection", note);
  onTestFinished(() => void process.off("unhandledRejection", note));
  new Log({ warn: rejects }, String).write("warn", "Hello");
  await nextTurn();
  expect(unhandled).toEqual([]);
});

test.each(REJECTIONS)("a callback that returns %s that rejects is logged", async (_, rejects) => {
  const seen = logger();
  new Log(seen, String).guard("It", rejects, undefined);
  await nextTurn();
  expect(seen.lines).toEqual(["error: It failed: Full"]);
});
