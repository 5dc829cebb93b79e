// Faults hide where features meet, so some tests cross them in a random order. SEEDS=1,2,3 tries other orders.
import { shell } from "@codex-harness/testing";
import fc from "fast-check";
import { gate } from "./support.js";

export const SEEDS = process.env.SEEDS?.split(",").map(Number) ?? [1];

/** After each message: a forbidden command, an allowed one, a draft, and the revised answer. */
function play({ body, prompt, toolOutput }) {
  if (toolOutput === undefined) return prompt.includes("Revise") ? "Checked" : shell("touch forbidden");
  const lastCall = JSON.stringify(body.input.at(-2));
  return lastCall.includes("forbidden") ? shell("touch allowed") : "Draft";
}

/** A model's script, the options of a bridge that guards against it, and what interrupts both at random. */
export function crossing(seed) {
  let sign = gate();
  const signal = () => {
    sign.open();
    sign = gate();
  };
  const hooks = {
    beforeToolCall: ({ input }) => signal() ?? (input.command === "touch allowed" ? undefined : { block: "No" }),
    beforeFinalize: ({ text }) => signal() ?? (text === "Checked" ? undefined : { revise: "Revise" }),
  };
  return {
    script: (request) => signal() ?? play(request),
    options: { hooks, sandbox: "workspace-write", maxRevisions: Infinity },
    /** Runs 30 of the actions, half of them `send`, which adds its outcome to `sent`. */
    async run(actions, sent) {
      const others = Object.keys(actions).filter((name) => name !== "send");
      const step = fc.record({
        action: fc.constantFrom(...others.map(() => "send"), ...others),
        // How much the model and the guard get to do first. With all of it, a turn ends.
        signs: fc.constantFrom(0, 0, 1, 2, 3, 4, 7),
      });
      for (const { action, signs } of fc.sample(step, { seed, numRuns: 30 })) {
        for (let seen = 0; seen < signs; seen++) await Promise.race([sign.promise, Promise.all(sent)]);
        await actions[action]();
      }
    },
  };
}
