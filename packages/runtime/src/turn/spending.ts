import type { ParamsOf } from "@codex-harness/protocol";
import type { Notification } from "@codex-harness/transport";
import type { Budget } from "./budget.js";
import type { TurnRecord } from "./record.js";
import type { Run } from "./run.js";
import type { Track } from "./track.js";
import { addUsage, NO_USAGE, type Usage } from "./usage.js";

/** Books what a turn uses, in its record and against its budget, however Codex tells of it. */
export class Spending {
  readonly #track: Track;
  readonly #record: TurnRecord;
  readonly #budget: Budget;

  constructor(track: Track, record: TurnRecord, budget: Budget) {
    this.#track = track;
    this.#record = record;
    this.#budget = budget;
  }

  /** Takes any notification of the thread. `run` is given for one of the turn's own. */
  hear(notification: Notification, run: Run | undefined): void {
    const { method, params } = notification;
    const { meter, unreportedCalls } = this.#track;
    if (method === "thread/tokenUsage/updated") {
      const { tokenUsage } = params as ParamsOf<typeof method>;
      const used = meter.advance(tokenUsage);
      if (!run) return;
      this.#record.noteContext(tokenUsage);
      this.#record.addUsage(used);
      this.#budget.spend(used, { bySubAgent: false });
      if (used.totalTokens > 0) unreportedCalls.isReported = true;
    } else if (run) {
      // A review's usage is only in its raw events.
      const raw = run.isReview && method === "rawResponse/completed" && (params as { usage?: Usage | null }).usage;
      if (raw) this.#record.addUsage(addUsage(raw, NO_USAGE));
      const call = unreportedCalls.hear(notification, { countsAll: run.isReview });
      if (call) this.#budget.spendUnreported(call);
    }
  }

  lookForCalls(turnId: string): void {
    if (this.#budget.isLimited) this.#track.unreportedCalls.look(turnId, (call) => this.#budget.spendUnreported(call));
  }

  addOfSubAgent(used: Usage): void {
    this.#record.subAgentUsage = addUsage(this.#record.subAgentUsage, used);
    this.#budget.spend(used, { bySubAgent: true });
  }
}
