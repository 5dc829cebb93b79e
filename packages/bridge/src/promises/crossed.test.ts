// Faults hide where features meet, so this crosses them in a random order. SEEDS=1,2,3 tries other orders.
import { readdirSync } from "node:fs";
import { shell } from "@codex-harness/testing";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { gate, rolloutsOf } from "../../../../test/support.js";
import { MODELS, socketBridge } from "../bridge.fixture.js";

const SEEDS = process.env.SEEDS?.split(",").map(Number) ?? [1];
const step = fc.record({
  action: fc.constantFrom("send", "send", "send", "send", "stop", "reset", "restart", "drop"),
  // How much the model and the guard get to do first. With all of it, a turn ends.
  signs: fc.constantFrom(0, 0, 1, 2, 3, 4, 7),
});

/** After each message: a forbidden command, an allowed one, a draft, and the revised answer. */
function play({ body, prompt, toolOutput }) {
  if (toolOutput === undefined) return prompt.includes("Revise") ? "Checked" : shell("touch forbidden");
  const lastCall = JSON.stringify(body.input.at(-2));
  return lastCall.includes("forbidden") ? shell("touch allowed") : "Draft";
}

describe.each(MODELS)("on %s", (_, home) => {
  test.each(SEEDS)(
    "guards hold and no message is lost or doubled, with the seed %i",
    { timeout: 180_000 },
    async (seed) => {
      let sign = gate();
      const signal = () => {
        sign.open();
        sign = gate();
      };
      const hooks = {
        beforeToolCall: ({ input }) => signal() ?? (input.command === "touch allowed" ? undefined : { block: "No" }),
        beforeFinalize: ({ text }) => signal() ?? (text === "Checked" ? undefined : { revise: "Revise" }),
      };
      const options = { home, hooks, sandbox: "workspace-write", maxRevisions: Infinity };
      const made = await socketBridge((request) => signal() ?? play(request), options);
      let { bridge, chat } = made;
      const sent = [];
      const actions = {
        send: () => void sent.push(chat.send(`Message ${sent.length}.`)),
        stop: () => chat.stop(),
        reset: () => chat.reset(),
        drop: () => made.drop(),
        async restart() {
          await bridge.close();
          ({ bridge, chat } = await made.another());
        },
      };
      for (const { action, signs } of fc.sample(step, { seed, numRuns: 30 })) {
        for (let seen = 0; seen < signs; seen++) await Promise.race([sign.promise, Promise.all(sent)]);
        await actions[action]();
      }
      const outcomes = await Promise.all(sent);
      expect(await chat.send("Last")).toMatchObject({ status: "completed", text: "Checked" });

      expect(readdirSync(made.cwd).filter((name) => !name.startsWith("."))).toEqual(["allowed"]);
      expect(new Set(made.delivered.map(({ text }) => text))).toEqual(new Set(["Checked"]));
      const history = Object.values(rolloutsOf(made.codexHome))
        .flatMap((rollout) =>
          rollout
            .trim()
            .split("\n")
            .map((line) => JSON.parse(line)),
        )
        .filter(({ type, payload }) => type === "response_item" && payload.role === "user")
        .flatMap(({ payload }) => payload.content.map(({ text }) => text));
      const wrong = outcomes.flatMap(({ status, undelivered, error }, at) => {
        const times = history.filter((text) => text === `Message ${at}.`).length;
        // Only a dropped socket may leave it open whether the model got a message.
        const allowed = undelivered ? [0] : status === "lost" ? [0, 1] : [1];
        return allowed.includes(times) ? [] : { at, times, status, undelivered, error: error?.message };
      });
      expect(wrong).toEqual([]);
    },
  );
});
