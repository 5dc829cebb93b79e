import { httpError, say } from "@codex-harness/testing";
import { expect, test } from "vitest";
import { realThread } from "../../../../test/support.js";
import { failureOf } from "./failure.js";

const cut = [say("Half"), httpError(500)];

test.each([
  ["401", [httpError(401)], false, 401],
  ["404", [httpError(404)], false, 404],
  ["429", [httpError(429)], true, 429],
  ["502", [httpError(502)], true, 502],
  ["503 twice", [httpError(503), httpError(503)], true, 503],
  ["a cut stream", [cut], true, undefined],
  ["503, then 400", [httpError(503), httpError(400)], false, undefined],
  ["503, then 401", [httpError(503), httpError(401)], false, 401],
  ["401, then a cut stream", [httpError(401), cut], true, undefined],
])("the model answers %s", async (_, script, retryable, httpStatus) => {
  const { thread } = await realThread(script, { provider: { stream_max_retries: script.length - 1 } });
  const { error } = await thread.send("Go").outcome;
  expect({ retryable: error.retryable, httpStatus: error.details.httpStatus }).toEqual({ retryable, httpStatus });
});

test("a failure with no kind takes that of its own retry", () => {
  const turn = { status: "failed", error: { message: "request timed out", codexErrorInfo: "other" } };
  const lastRetry = { codexErrorInfo: { responseStreamDisconnected: {} }, additionalDetails: "request timed out" };
  expect(failureOf(turn, { redact: String }, lastRetry).retryable).toBe(true);
});
