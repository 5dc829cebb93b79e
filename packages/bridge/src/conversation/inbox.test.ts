import fc from "fast-check";
import { afterEach, expect, test, vi } from "vitest";
import { gate } from "../../../../test/support.js";
import { Inbox } from "./inbox.js";

afterEach(() => void vi.useRealTimers());

const STEPS = ["steer", "steer", "followup", "collect", "quiet", "quiet", "take", "refuse", "end", "stop", "task"];

test("under any order of messages, refusals, ends and stops, none is lost, doubled or overtaken", async () => {
  vi.useFakeTimers();
  const property = fc.asyncProperty(
    fc.array(fc.constantFrom(...STEPS), { maxLength: 40, size: "max" }),
    async (steps) => {
      const [sent, seenByModel] = [[], []];
      let turn;
      const runTurn = (intake, signal) => {
        const [ended, accepted] = [gate(), []];
        const own = { refusing: false, end: (status) => ended.open({ status, turn: own }) };
        const see = (clientId, input) => {
          intake.take(clientId);
          for (const { text } of input) seenByModel.push({ text, turn: own });
        };
        own.take = () => accepted.length > 0 && see(...accepted.shift());
        see(
          intake.first.clientId,
          intake.first.messages.flatMap(({ input }) => input),
        );
        intake.begin({
          async steer(input, { clientId }) {
            if (own.refusing || turn !== own) throw { code: "no_active_turn" };
            accepted.push([clientId, input]);
          },
        });
        turn = own;
        signal.addEventListener("abort", () => own.end("interrupted"));
        return ended.promise.finally(() => (turn = undefined));
      };
      const inbox = new Inbox({ quietMs: 10, runTurn, onIdle() {} });
      const send = (mode) => {
        const message = { text: sent.length, mode, outcomes: [] };
        sent.push(message);
        inbox.send({
          input: [{ type: "mention", text: message.text }],
          mode,
          settle: (outcome) => message.outcomes.push(outcome),
        });
      };
      const actions = {
        quiet: () => vi.advanceTimersByTime(10),
        take: () => turn?.take(),
        refuse: () => Object.assign(turn ?? {}, { refusing: true }),
        end: () => turn?.end("completed"),
        stop: () => void inbox.stop(),
        task: () => inbox.schedule({ run: async () => {} }),
      };
      const act = (step) => [(actions[step] ?? send)(step), vi.advanceTimersByTimeAsync(0)][1];
      for (const step of steps) await act(step);
      while (inbox.busy) await act("end");

      for (const { text, outcomes } of sent) {
        expect(outcomes).toHaveLength(1);
        const turns = seenByModel.filter((seen) => seen.text === text).map((seen) => seen.turn);
        expect(turns).toEqual(outcomes[0].undelivered ? [] : [outcomes[0].turn]);
        if (!steps.includes("stop")) expect(outcomes[0].undelivered).toBeUndefined();
      }
      const steered = seenByModel.map(({ text }) => text).filter((text) => sent[text].mode === "steer");
      expect(steered).toEqual(steered.toSorted((a, b) => a - b));
      expect(inbox.busy).toBe(false);
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 300 });
});
