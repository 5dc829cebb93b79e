import type { ParamsOf, Turn, TurnError } from "@codex-harness/protocol";
import type { Notification } from "@codex-harness/transport";
import type { Track } from "./track.js";

/**
 * A turn while Codex runs it. A review has two ids: its items and its completion have one, and `turn/started` has
 * the other, which alone can be interrupted.
 */
export class Run {
  readonly phase = "running";
  readonly id: string;
  started = false;
  isReview = false;
  /** The last error that Codex did not retry. */
  error: TurnError | undefined;
  readonly #isAttached: boolean;
  #otherId: string | undefined;
  #interruptId: string;
  #isInterrupted: Promise<boolean> = Promise.resolve(false);

  constructor(id: string, { isAttached = false } = {}) {
    this.id = id;
    this.#interruptId = id;
    this.#isAttached = isAttached;
  }

  /** Whether a notification of the thread is about this turn. */
  owns({ method, params }: Notification): boolean {
    const { turnId, turn } = params as { turnId?: string | null; turn?: Turn };
    const id = turnId ?? turn?.id ?? this.id;
    if (method === "item/started") {
      const type = (params as ParamsOf<typeof method>).item?.type;
      this.isReview ||= id === this.id && type === "enteredReviewMode";
      // Nothing earlier shows that the turn which a resume found is a review.
      if (this.#isAttached && type === "exitedReviewMode") this.#otherId = id;
    } else if (method === "turn/started" && this.isReview && !this.#otherId) {
      this.#otherId = id;
      this.#interruptId = id;
    }
    return id === this.id || id === this.#otherId;
  }

  /** Codex refuses an interrupt that comes before `turn/started`, and never answers a second one that it took. */
  interrupt(track: Track, stillRuns: () => boolean): void {
    this.#isInterrupted = this.#isInterrupted.then(
      (taken) => taken || !stillRuns() || track.interrupt(this.#interruptId),
    );
  }
}
