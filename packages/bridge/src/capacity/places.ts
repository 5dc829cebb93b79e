import { abortError, onAbort } from "@codex-harness/internal";

/** Hands out the places for running turns, in the order asked. A conversation asks anew for each turn, so none starves. */
export class Places {
  readonly count: number;
  #waiting: (() => void)[] = [];
  #free: number;
  readonly #onFree: () => void;

  constructor(count: number, onFree: () => void = () => {}) {
    this.count = count;
    this.#free = count;
    this.#onFree = onFree;
  }

  get free(): number {
    return this.#free;
  }

  /** Resolves to what gives the place back. A turn that `returns` from waiting for a person goes first. */
  take(signal: AbortSignal, { returns = false } = {}): Promise<() => void> {
    return new Promise((resolve, reject) => {
      if (signal.aborted) return reject(abortError("The turn", signal));
      let isHeld = true;
      const release = (): void => {
        if (!isHeld) return;
        isHeld = false;
        this.#free++;
        (this.#waiting.shift() ?? this.#onFree)();
      };
      const grant = (): void => {
        stopListening();
        this.#free--;
        resolve(release);
      };
      const stopListening = onAbort(signal, () => {
        this.#waiting = this.#waiting.filter((one) => one !== grant);
        reject(abortError("The turn", signal));
      });
      if (this.#free > 0) grant();
      else this.#waiting[returns ? "unshift" : "push"](grant);
    });
  }
}
