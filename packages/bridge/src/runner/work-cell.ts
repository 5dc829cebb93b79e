import { redactDeep } from "@codex-harness/internal";
import type { Claim } from "../ledger/claim.js";
import type { Effect, NewEntry, WorkEvent } from "../state/events.js";
import { durablePart } from "../state/recovery.js";
import { step } from "../state/step.js";
import type { Work } from "../state/work.js";
import type { HostCalls } from "../telemetry/host-calls.js";

/** A claimed conversation's work. Each event is applied at once, and what follows from it waits for its commit. */
export class WorkCell {
  work: Work;
  readonly #claim: Claim;
  readonly #calls: HostCalls;

  constructor(claim: Claim, calls: HostCalls) {
    this.work = claim.stored;
    this.#claim = claim;
    this.#calls = calls;
  }

  /** Whether other hosts read the conversation. They see only what is committed. */
  get isShared(): boolean {
    return this.#claim.isShared;
  }

  apply(event: WorkEvent): { effects: Effect[]; committed: Promise<void> } {
    const effects = this.note(event);
    const committed = this.committed();
    // A failure aborts the claim, so most callers need not look.
    committed.catch(() => {});
    return { effects, committed };
  }

  /** Applies an event that can wait for the next commit. */
  note(event: WorkEvent): Effect[] {
    const at = Date.now();
    const { work, effects } = step(this.work, event, at);
    this.#calls.spans?.leaveLine(this.work.inbox, work.inbox);
    this.work = work;
    const entries = effects.flatMap((effect) => (effect.type === "record" ? effect.entries : []));
    this.#claim.stage(
      () => this.#toStore(),
      entries.map((entry) => ({ ...this.#hidden(entry), at })),
    );
    return effects;
  }

  /** Resolves when all that has been applied is stored. */
  committed(): Promise<void> {
    return this.#claim.commit();
  }

  #hidden(entry: NewEntry): NewEntry {
    const { hideAnswers } = this.#calls;
    return {
      ...entry,
      ...("text" in entry && { text: hideAnswers(entry.text) }),
      ...("input" in entry && { input: redactDeep(entry.input, hideAnswers) }),
    };
  }

  /** The model may repeat a secret answer in anything that it says. */
  #toStore(): Work {
    const work = durablePart(this.work);
    const { hideAnswers } = this.#calls;
    const hide = <Said extends { text: string }>(said: Said): Said => ({ ...said, text: hideAnswers(said.text) });
    const calls = work.running?.calls.map(({ callId, response }) => ({
      callId,
      response: response && {
        ...response,
        contentItems: response.contentItems.map((item) => (item.type === "inputText" ? hide(item) : item)),
      },
    }));
    return {
      ...work,
      running: work.running && { ...work.running, calls: calls ?? [] },
      outbox: work.outbox.map((item) =>
        item.type === "reply" ? { ...item, reply: hide(item.reply) } : { ...item, outcome: hide(item.outcome) },
      ),
      settled: work.settled.map((one) => ({ ...one, outcome: hide(one.outcome) })),
    };
  }
}
