import type { TurnEvent } from "./events.js";
import { TextBuffer } from "./text-buffer.js";

/** A reader that stays within this many events of the turn sees each one as it came. */
const BACKLOG = 4096;

/** Holds the place of several events: the latest, and for deltas the text of them all. */
interface Merged {
  type: "merged";
  key: string;
  latest: TurnEvent;
  text: TextBuffer;
}

/** Unread events. Past the backlog, deltas of one item are joined and a state replaces the one before it. */
export class EventQueue implements AsyncIterator<TurnEvent, undefined> {
  #unread: (TurnEvent | Merged | undefined)[] = [];
  #position = 0;
  readonly #mergeable = new Map<string, Merged>();
  readonly #readers: ((result: IteratorResult<TurnEvent, undefined>) => void)[] = [];
  #ended = false;

  push(event: TurnEvent): void {
    if (this.#readers.length > 0) this.#readers.shift()?.({ done: false, value: event });
    else if (this.#unread.length - this.#position < BACKLOG && this.#mergeable.size === 0) this.#unread.push(event);
    else this.#merge(event);
  }

  end(): void {
    this.#ended = true;
    for (const reader of this.#readers.splice(0)) reader({ done: true, value: undefined });
  }

  /** A queue that begins with what this one has unread. */
  copy(): EventQueue {
    const copy = new EventQueue();
    const unread = this.#unread.slice(this.#position);
    copy.#unread = unread.map((entry) => (entry?.type === "merged" ? eventOf(entry) : entry));
    return copy;
  }

  next(): Promise<IteratorResult<TurnEvent, undefined>> {
    const entry = this.#unread[this.#position];
    if (!entry) {
      if (this.#ended) return Promise.resolve({ done: true, value: undefined });
      return new Promise((resolve) => this.#readers.push(resolve));
    }
    this.#unread[this.#position++] = undefined;
    if (this.#position * 2 >= this.#unread.length + BACKLOG || this.#position === this.#unread.length) {
      this.#unread = this.#unread.slice(this.#position);
      this.#position = 0;
    }
    return Promise.resolve({ done: false, value: entry.type === "merged" ? this.#unmerge(entry) : entry });
  }

  #merge(event: TurnEvent): void {
    if ("item" in event || event.type === "warning") {
      // Nothing may move across the start or end of an item.
      this.#mergeable.clear();
      this.#unread.push(event);
      return;
    }
    const key = "itemId" in event ? event.itemId : "method" in event ? event.method : event.type;
    let merged = this.#mergeable.get(key);
    if (merged?.latest.type !== event.type) {
      merged = { type: "merged", key, latest: event, text: new TextBuffer() };
      this.#mergeable.set(key, merged);
      this.#unread.push(merged);
    }
    merged.latest = event;
    if ("delta" in event) merged.text.add(event.delta);
  }

  #unmerge(merged: Merged): TurnEvent {
    if (this.#mergeable.get(merged.key) === merged) this.#mergeable.delete(merged.key);
    return eventOf(merged);
  }
}

function eventOf({ latest, text }: Merged): TurnEvent {
  return "delta" in latest ? { ...latest, delta: text.toString() } : latest;
}
