/** Hands out the places for running turns, in the order asked. A conversation asks anew for each turn, so none starves. */
export class Scheduler {
  readonly #waiting = new Set<() => void>();
  readonly places: number;
  #free: number;

  constructor(places: number) {
    this.places = places;
    this.#free = places;
  }

  get free(): number {
    return this.#free;
  }

  /** Calls `granted` with what gives the place back, at once if one is free. Returns what withdraws the request. */
  request(granted: (release: () => void) => void): () => void {
    const grant = (): void => {
      this.#waiting.delete(grant);
      this.#free--;
      granted(() => {
        this.#free++;
        const [next] = this.#waiting;
        next?.();
      });
    };
    if (this.#free > 0) grant();
    else this.#waiting.add(grant);
    return () => void this.#waiting.delete(grant);
  }
}
