import { readdirSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { crossing, SEEDS } from "../../../test/crossing.js";
import { MODELS } from "../../../test/support.js";
import { database, fleet, POSTER } from "./fleet.fixture.js";

const db = database({ own: true });

describe.each(MODELS)("on %s", (_, home) => {
  test.each(SEEDS)(
    "across hosts, guards hold and no message is lost or doubled, with the seed %i",
    { timeout: 180_000 },
    async (seed) => {
      const { script, options, run } = crossing(seed);
      const made = await fleet(db, script, { home, ...options });
      const startWorker = () => made.host({ url: `${db.url}?application_name=worker` });
      const { chat } = await made.host(POSTER);
      let worker = await startWorker();
      const enqueue = (through, id) =>
        through.enqueue(id, { id }).catch((error) => (error.retryable ? enqueue(through, id) : Promise.reject(error)));
      const sent = [];
      let forgotten = 0;
      const actions = {
        async send() {
          const id = `Message ${sent.length}.`;
          await enqueue(sent.length % 2 ? chat : worker.chat, id);
          sent.push(chat.outcome(id));
        },
        stop: () => chat.stop(),
        configure: () => chat.configure({ effort: sent.length % 2 ? "low" : "high" }),
        forget() {
          forgotten = sent.length;
          return chat.forget();
        },
        cut: () =>
          made.rows("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'worker'"),
        async restart() {
          await worker.bridge.close();
          worker = await startWorker();
        },
      };
      await run(actions, sent);
      const outcomes = await Promise.all(sent);
      const last = await chat.send("Last");
      expect(last).toMatchObject({ status: "completed", text: "Checked" });

      expect(readdirSync(made.cwd).filter((name) => !name.startsWith("."))).toEqual(["allowed"]);
      expect(new Set(made.delivered.map(({ text }) => text))).toEqual(new Set(["Checked"]));
      // A thread that did not travel would be replaced, and seeded from the transcript.
      const taken = outcomes.slice(forgotten).filter(({ undelivered }) => !undelivered);
      expect(taken.filter(({ threadId }) => threadId !== last.threadId)).toEqual([]);
      const { entries } = await chat.transcript({ limit: 1000 });
      const history = made.model.requests.at(-1).messages;
      const wrong = outcomes.flatMap(({ status, undelivered, error }, at) => {
        const timesIn = (all) => all.filter(({ text }) => text?.includes(`Message ${at}.`)).length;
        const times = { history: timesIn(history), transcript: timesIn(entries) };
        const expected = undelivered || at < forgotten ? 0 : 1;
        const isRight = times.history === expected && times.transcript === expected;
        return isRight && ["completed", "interrupted"].includes(status) ? [] : { at, status, error, expected, times };
      });
      expect(wrong).toEqual([]);
    },
  );
});
