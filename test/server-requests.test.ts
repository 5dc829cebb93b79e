// The pin may lack requests that an older Codex sends, so `.ci/run` also runs this on the oldest one that is supported.
import { emitBundle, methodsOf, normalize } from "@codex-harness/drift/schema";
import { MINIMUM_VERSION, refusalFor } from "@codex-harness/protocol";
import { resolveCodex } from "@codex-harness/transport";
import { expect, test } from "vitest";
import { realThread } from "./support.js";

const { version, bundle } = await emitBundle(await resolveCodex());
const requests = methodsOf(normalize(bundle), {}).flatMap(({ kind, name }) => (kind === "serverRequest" ? name : []));
const withHostClock = () =>
  realThread(["OK"], { config: { features: { current_time_reminder: { enabled: true, clock_source: "external" } } } });

test(`each request of Codex ${version} has a reply of its own`, () => {
  const unknown = requests.filter((name) => refusalFor(name).error?.message.includes(name));
  expect(unknown, "Give each a reply in packages/protocol/src/refusals.ts").toEqual([]);
});

if (version === MINIMUM_VERSION || requests.includes("currentTime/read")) {
  test(`Codex ${version} asks the host for the time, and the turn goes on with it`, async () => {
    const { thread, model } = await withHostClock();
    const before = Math.floor(Date.now() / 1000) * 1000;
    expect(await thread.send("Go").outcome).toMatchObject({ status: "completed", text: "OK" });
    const told = Date.parse(/It is ([\d :-]+ UTC)/.exec(JSON.stringify(model.requests[0].body))[1]);
    expect(told).toBeGreaterThanOrEqual(before);
    expect(told).toBeLessThanOrEqual(Date.now());
  });
} else {
  test(`Codex ${version} no longer asks the host for the time`, async () => {
    await expect(withHostClock()).rejects.toThrow("no external current-time provider");
  });
}
