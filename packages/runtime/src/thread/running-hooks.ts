/** The hooks that run in one thread. One may be waiting for a person, and has a time-out of its own. */
export class RunningHooks {
  #count = 0;

  get any(): boolean {
    return this.#count > 0;
  }

  hear(method: string): void {
    if (method === "hook/started") this.#count++;
    else if (method === "hook/completed" && this.any) this.#count--;
  }

  /** For use between turns, since an interrupt ends a hook without a word. */
  forget(): void {
    this.#count = 0;
  }
}
