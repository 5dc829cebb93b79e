/** A growing list on which a test can wait for an entry, so that it need not sleep. */
export class Recording<Entry> {
  readonly entries: Entry[] = [];
  readonly #waiters = new Set<(entry: Entry, index: number) => void>();

  add(entry: Entry): void {
    const index = this.entries.push(entry) - 1;
    for (const waiter of this.#waiters) waiter(entry, index);
  }

  /** The first entry that matches, whether it has come already or comes later. */
  find(matches: (entry: Entry, index: number) => boolean): Promise<Entry> {
    const found = this.entries.find(matches);
    if (found) return Promise.resolve(found);
    return new Promise((resolve) => {
      const waiter = (entry: Entry, index: number): void => {
        if (!matches(entry, index)) return;
        this.#waiters.delete(waiter);
        resolve(entry);
      };
      this.#waiters.add(waiter);
    });
  }
}
