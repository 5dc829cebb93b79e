import { after, deferred, unlessAborted } from "@codex-harness/internal";
import { backoffMs } from "../state/ending.js";

/** How long the others wait for the turn that tries a provider first. */
const TRIAL_MS = 10_000;
const LONGEST_PAUSE_MS = 30_000;

interface Outage {
  pausedUntil: number;
  /** Set while one turn is trying. */
  triedUntil?: number;
  failures: number;
  lastFailed?: string;
}

/**
 * Holds turns back while their provider is down, and lets one at a time try it. A provider is named by a hash of the
 * login and the model, which hosts tell each other.
 */
export class Outages {
  /** What the other hosts have said. */
  peers: () => Record<string, number>[] = () => [];
  onChange: () => void = () => {};
  readonly #known = new Map<string, Outage>();
  #changed = deferred();

  /** By provider: until when this host holds its turns back. */
  get pauses(): Record<string, number> {
    const paused = [...this.#known].filter(([, { pausedUntil }]) => pausedUntil > Date.now());
    return Object.fromEntries(paused.map(([key, { pausedUntil }]) => [key, pausedUntil]));
  }

  isDown(provider: string): boolean {
    return this.#opensAt(provider) > Date.now() || this.#known.has(provider);
  }

  /** Resolves when the provider is up, or when it is this turn's time to try it. */
  async pass(provider: string, signal: AbortSignal): Promise<void> {
    while (this.#opensAt(provider) > Date.now()) {
      if (!this.#known.has(provider)) this.#known.set(provider, { pausedUntil: 0, failures: 0 });
      const cancel = after(this.#opensAt(provider) - Date.now(), () => this.#wake());
      await unlessAborted("The turn", signal, this.#changed.promise).finally(cancel);
    }
    const outage = this.#known.get(provider);
    if (outage) outage.triedUntil = Date.now() + TRIAL_MS;
  }

  answered(provider: string): void {
    if (!this.#known.delete(provider)) return;
    this.#wake();
    this.onChange();
  }

  failed(provider: string, conversationId: string, adviceMs = 0): void {
    const { failures = 0, lastFailed, pausedUntil = 0 } = this.#known.get(provider) ?? {};
    // One conversation that keeps failing is no outage, and nor are turns that were under way together.
    const isNews = lastFailed !== conversationId && pausedUntil <= Date.now();
    const count = Math.max(1, failures + Number(isNews));
    const until = Date.now() + Math.max(Math.min(backoffMs(count, 0), LONGEST_PAUSE_MS), adviceMs);
    this.#known.set(provider, {
      pausedUntil: Math.max(pausedUntil, until),
      failures: count,
      lastFailed: conversationId,
    });
    this.#wake();
    this.onChange();
  }

  /** The turn that was trying has ended with no word on the provider. */
  gaveUp(provider: string): void {
    const outage = this.#known.get(provider);
    if (outage?.triedUntil === undefined) return;
    outage.triedUntil = undefined;
    this.#wake();
  }

  #opensAt(provider: string): number {
    const { pausedUntil = 0, triedUntil = 0 } = this.#known.get(provider) ?? {};
    return Math.max(pausedUntil, triedUntil, ...this.peers().map((pauses) => pauses[provider] ?? 0));
  }

  #wake(): void {
    this.#changed.resolve();
    this.#changed = deferred();
  }
}
