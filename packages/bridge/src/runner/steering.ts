import { after } from "@codex-harness/internal";
import type { CodexError } from "@codex-harness/protocol";
import type { Turn } from "@codex-harness/runtime";
import { newClientId } from "@codex-harness/runtime/internal";
import type { QueueMode } from "../api/settings.js";
import { inputOf, steerable } from "../state/batching.js";
import type { WorkEvent } from "../state/events.js";
import type { Batch } from "../state/work.js";
import type { WorkCell } from "./work-cell.js";

const UNANSWERED: readonly string[] = ["request_timeout", "process_exited", "connection_closed", "turn_unconfirmed"];

/** Steers waiting messages into the turn that runs, a batch at a time, once none has come for a while. */
export class Steering {
  readonly #cell: WorkCell;
  readonly #quietMs: number;
  readonly #dispatch: (event: WorkEvent) => unknown;
  #target: { turn: Pick<Turn, "steer">; queueMode: QueueMode } | undefined;
  #sending: Promise<void> | undefined;
  #cancelQuiet: (() => void) | undefined;
  #paused = false;

  constructor(cell: WorkCell, quietMs: number, dispatch: (event: WorkEvent) => unknown) {
    this.#cell = cell;
    this.#quietMs = quietMs;
    this.#dispatch = dispatch;
  }

  /** Call when the turn has started. */
  open(turn: Pick<Turn, "steer">, queueMode: QueueMode): void {
    this.#target = { turn, queueMode };
    this.#steer();
  }

  /** Call for each new message. */
  hear(): void {
    this.#cancelQuiet?.();
    this.#cancelQuiet = after(this.#quietMs, () => {
      this.#cancelQuiet = undefined;
      this.#steer();
    });
  }

  /** Resolves when Codex has answered the last steer. */
  async close(): Promise<void> {
    this.#target = undefined;
    await this.#sending;
  }

  /** For good: what waits is left for the next start. */
  pause(): void {
    this.#paused = true;
    this.#cancelQuiet?.();
  }

  #steer(): void {
    const { running, inbox } = this.#cell.work;
    if (!this.#target || this.#sending || this.#cancelQuiet || this.#paused) return;
    const { turn, queueMode } = this.#target;
    if (steerable(running, inbox, queueMode).length === 0) return;
    const { effects, committed } = this.#cell.apply({ type: "quiet", clientId: newClientId(), queueMode });
    const batches = effects.flatMap((effect) => (effect.type === "steer" ? effect.batch : []));
    this.#sending = committed
      .then(() => Promise.all(batches.map((batch) => this.#send(turn, batch))))
      .catch(() => {})
      .then(() => {
        this.#sending = undefined;
        this.#steer();
      });
  }

  async #send(turn: Pick<Turn, "steer">, { clientId, messages }: Batch): Promise<void> {
    await turn.steer(inputOf(messages), { clientId }).catch((error: CodexError) => {
      this.#dispatch({ type: "steerFailed", clientId, doubt: UNANSWERED.includes(error.code) ? error : undefined });
    });
  }
}
