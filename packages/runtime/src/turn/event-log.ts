import { EventQueue } from "./event-queue.js";
import type { TurnEvent } from "./events.js";

/** How much of commands' output and of superseded diffs is kept for a reader who has yet to come. */
const MAX_BULK_CHARACTERS = 4 * 1024 * 1024;

/** A turn's events, for any number of readers. Each begins at the turn's start, and goes at its own pace. */
export class EventLog implements AsyncIterable<TurnEvent> {
  /** Nobody reads it, so it joins deltas as for any reader who is far behind. */
  readonly #past = new EventQueue();
  readonly #readers = new Set<EventQueue>();
  #bulk = 0;
  #lastDiff: TurnEvent | undefined;
  #ended = false;

  push(event: TurnEvent): void {
    for (const reader of this.#readers) reader.push(event);
    const bulk = event.type === "output" ? event.delta : event.type === "diff" ? event.diff : undefined;
    this.#bulk += bulk?.length ?? 0;
    if (bulk === undefined || this.#bulk <= MAX_BULK_CHARACTERS) this.#past.push(event);
    else if (event.type === "diff") this.#lastDiff = event;
  }

  end(): void {
    this.#ended = true;
    for (const reader of this.#readers) reader.end();
    this.#readers.clear();
  }

  [Symbol.asyncIterator](): AsyncIterator<TurnEvent, undefined> {
    const reader = this.#past.copy();
    if (this.#lastDiff) reader.push(this.#lastDiff);
    if (this.#ended) reader.end();
    else this.#readers.add(reader);
    return {
      next: () => reader.next(),
      return: async () => {
        this.#readers.delete(reader);
        reader.end();
        return { done: true, value: undefined };
      },
    };
  }
}
