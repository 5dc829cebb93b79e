import { readdirSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { crossing, SEEDS } from "../../../../test/crossing.js";
import { rolloutsOf } from "../../../../test/support.js";
import { MODELS, socketBridge } from "../bridge.fixture.js";

describe.each(MODELS)("on %s", (_, home) => {
  test.each(SEEDS)(
    "guards hold and no message is lost or doubled, with the seed %i",
    { timeout: 180_000 },
    async (seed) => {
      const { script, options, run } = crossing(seed);
      const made = await socketBridge(script, { home, ...options });
      let { bridge, chat } = made;
      const sent = [];
      const actions = {
        send: () => void sent.push(chat.send(`Message ${sent.length}.`, { id: String(sent.length) })),
        stop: () => chat.stop(),
        reset: () => chat.reset(),
        drop: () => made.drop(),
        async restart() {
          await bridge.close();
          ({ bridge, chat } = await made.another());
        },
      };
      await run(actions, sent);
      await Promise.all(sent);
      // A message that a restart left in line has run on the next host.
      const outcomes = await Promise.all(sent.map((_, at) => chat.outcome(String(at))));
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
        // Only the stop of a turn that was cut may leave it open whether the model got a message.
        const allowed = undelivered ? [0] : status === "completed" ? [1] : status === "interrupted" ? [0, 1] : [];
        return allowed.includes(times) ? [] : { at, times, status, undelivered, error: error?.message };
      });
      expect(wrong).toEqual([]);
    },
  );
});
