import { after } from "@codex-harness/internal";
import type { CodexError } from "@codex-harness/protocol";
import type { Turn } from "@codex-harness/runtime";
import { newClientId } from "@codex-harness/runtime/internal";
import type { QueueMode } from "../api/settings.js";
import { steerable } from "../state/line.js";
import type { Batch } from "../state/state.js";
import { messagesOf } from "../state/step.js";
import { type InputPlace, inputOf } from "./input.js";
import type { Workbench } from "./services.js";

const UNANSWERED: readonly string[] = ["request_timeout", "process_exited", "connection_closed", "turn_unconfirmed"];

interface Target {
  turn: Pick<Turn, "steer">;
  queueMode: QueueMode;
  place: InputPlace;
}

/** Steers waiting messages into the turn that runs, a batch at a time, once none has come for a while. */
export class Steering {
  readonly #bench: Workbench;
  #target: Target | undefined;
  #sending: Promise<void> | undefined;
  #cancelQuiet: (() => void) | undefined;
  #isClosed = false;

  constructor(bench: Workbench) {
    this.#bench = bench;
  }

  /** Call when the turn has started. */
  open(target: Target): void {
    this.#target = target;
    this.#steer();
  }

  /** Call for each new message. */
  hear(): void {
    if (this.#isClosed) return;
    this.#cancelQuiet?.();
    this.#cancelQuiet = after(this.#bench.services.steerQuietMs, () => {
      this.#cancelQuiet = undefined;
      this.#steer();
    });
  }

  /** Resolves when Codex has answered the last steer. */
  async close(): Promise<void> {
    this.#isClosed = true;
    this.#cancelQuiet?.();
    await this.#sending;
  }

  #steer(): void {
    const [target, { ledger }] = [this.#target, this.#bench];
    if (!target || this.#sending || this.#cancelQuiet || this.#isClosed) return;
    const { queueMode } = target;
    if (steerable(ledger.work, queueMode, Date.now()).length === 0) return;
    const [effect] = ledger.apply({ type: "quiet", clientId: newClientId(), queueMode });
    if (effect?.type !== "steer") return;
    this.#sending = this.#send(target, effect.batch).then(() => {
      this.#sending = undefined;
      this.#steer();
    });
  }

  async #send({ turn, place }: Target, batch: Batch): Promise<void> {
    const { ledger } = this.#bench;
    const { clientId } = batch;
    try {
      const input = await inputOf(messagesOf(ledger.work, batch), place);
      await ledger.fence();
      await turn.steer(input, { clientId });
    } catch (error) {
      ledger.apply({ type: "steerFailed", clientId, inDoubt: UNANSWERED.includes((error as CodexError).code) });
    }
  }
}
