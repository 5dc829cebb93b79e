/** A launch goes through these in order. `reseeding` is the one restart that gives hooks their trust. */
export type LaunchStage = "spawning" | "preflight" | "reseeding" | "startingThread" | "ready" | "closed";

export interface Activity {
  /** As from `Date.now()`. */
  lastActivityAt: number;
  turnInFlight: boolean;
  stage: LaunchStage;
}

export class ActivityClock {
  #lastActivityAt = Date.now();
  #turns = 0;
  #stage: LaunchStage = "spawning";

  get activity(): Activity {
    return { lastActivityAt: this.#lastActivityAt, turnInFlight: this.#turns > 0, stage: this.#stage };
  }

  touch(): void {
    this.#lastActivityAt = Date.now();
  }

  enter(stage: LaunchStage): void {
    if (this.#stage !== "closed") this.#stage = stage;
    this.touch();
  }

  countTurn(change: 1 | -1): void {
    this.#turns += change;
    this.touch();
  }
}
