import { CodexError } from "@codex-harness/protocol";
import type { Channel } from "../framing/channel.js";

// Codex queues 128 requests and drops replies beyond that, so the two caps together stay below it.
export const MAX_IN_FLIGHT = 64;
const URGENT_EXTRA = 32;

/** A request that waits for, or holds, one of the places in flight. */
export interface Slot {
  frame: string;
  urgent: boolean;
}

/** Decides what is written next: nothing under backpressure, then replies, then requests while there is room. */
export class Outbox {
  readonly #channel: Pick<Channel, "send" | "maxSendBytes">;
  readonly #cap: number;
  readonly #replies: string[] = [];
  readonly #urgent = new Set<Slot>();
  readonly #ordinary = new Set<Slot>();
  readonly #inFlight = new Set<Slot>();
  #blocked = false;

  constructor(channel: Pick<Channel, "send" | "maxSendBytes">, cap: number) {
    this.#channel = channel;
    this.#cap = cap;
  }

  /** Throws for a frame that would cost the whole connection. */
  checked(frame: string): string {
    const limit = this.#channel.maxSendBytes;
    if (limit === undefined || Buffer.byteLength(frame) <= limit) return frame;
    throw new CodexError(
      "frame_too_large",
      `Codex takes at most ${limit} bytes in one message over a socket. Send less.`,
    );
  }

  /** Sends a frame that expects no reply. */
  post(frame: string): void {
    this.#replies.push(frame);
    this.#flush();
  }

  enqueue(slot: Slot): void {
    (slot.urgent ? this.#urgent : this.#ordinary).add(slot);
    this.#flush();
  }

  /** Frees the request's place. If it is still waiting, it is never sent. */
  release(slot: Slot): void {
    this.#urgent.delete(slot);
    this.#ordinary.delete(slot);
    if (this.#inFlight.delete(slot)) this.#flush();
  }

  /** Writes nothing more. */
  stop(): void {
    this.#blocked = true;
    this.#replies.length = 0;
    this.#urgent.clear();
    this.#ordinary.clear();
  }

  #flush(): void {
    while (!this.#blocked) {
      const frame =
        this.#replies.shift() ??
        this.#admit(this.#urgent, this.#cap + URGENT_EXTRA) ??
        this.#admit(this.#ordinary, this.#cap);
      if (frame === undefined) return;
      const drained = this.#channel.send(frame);
      if (!drained) continue;
      this.#blocked = true;
      void drained.then(() => {
        this.#blocked = false;
        this.#flush();
      });
    }
  }

  #admit(queue: Set<Slot>, cap: number): string | undefined {
    const [slot] = this.#inFlight.size < cap ? queue : [];
    if (!slot) return undefined;
    queue.delete(slot);
    this.#inFlight.add(slot);
    return slot.frame;
  }
}
