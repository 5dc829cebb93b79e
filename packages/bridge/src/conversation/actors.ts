import { CodexError } from "@codex-harness/protocol";
import { Actor } from "./actor.js";
import type { Scope, Shared } from "./scope.js";

/** The conversations that are in memory. One at rest is dropped, so that memory follows use and not history. */
export class Actors {
  readonly #shared: Shared;
  readonly #live = new Map<string, { actor: Actor; calls: Set<Promise<unknown>> }>();
  #closed = false;

  constructor(shared: Shared) {
    this.#shared = shared;
  }

  /** For a conversation whose thread is open. */
  scopeOf(id: string): Scope {
    return (this.#live.get(id) as { actor: Actor }).actor.scope;
  }

  async with<Value>(id: string, work: (actor: Actor) => Promise<Value>): Promise<Value> {
    if (this.#closed) throw new CodexError("connection_closed", "The bridge was closed.");
    const entry = this.#live.get(id) ?? { actor: new Actor(id, this.#shared, () => this.#sweep(id)), calls: new Set() };
    this.#live.set(id, entry);
    const call = work(entry.actor);
    entry.calls.add(call);
    try {
      return await call;
    } finally {
      entry.calls.delete(call);
      this.#sweep(id);
    }
  }

  /** Takes no more calls, stops every conversation and waits for what it was doing. */
  async close(): Promise<void> {
    this.#closed = true;
    const live = [...this.#live.values()];
    await Promise.allSettled(live.flatMap(({ actor, calls }) => [actor.stop(), actor.drain(), ...calls]));
  }

  #sweep(id: string): void {
    const entry = this.#live.get(id);
    if (entry?.calls.size === 0 && entry.actor.atRest) this.#live.delete(id);
  }
}
