import { onAbort } from "@codex-harness/internal";
import { fromJson } from "./rows.js";

interface Waiter {
  token: string;
  settle(result: string): void;
}

/** Those in this process who wait for the results of commands. Keys, tokens and results are as in the columns. */
export class Waiters {
  readonly #byKey = new Map<string, Set<Waiter>>();

  wait(key: string, token: string, signal: AbortSignal): Promise<unknown> {
    const waiters = this.#byKey.get(key) ?? new Set();
    this.#byKey.set(key, waiters);
    return new Promise<string>((resolve, reject) => {
      const remove = (): void => void (waiters.delete(waiter) && waiters.size === 0 && this.#byKey.delete(key));
      const waiter: Waiter = {
        token,
        settle(result) {
          stopListening();
          remove();
          resolve(result);
        },
      };
      waiters.add(waiter);
      const stopListening = onAbort(signal, () => {
        remove();
        reject(signal.reason);
      });
    }).then(fromJson);
  }

  tell(key: string, results: { token: string; result: string }[]): void {
    const waiters = this.#byKey.get(key);
    if (!waiters) return;
    const byToken = new Map(results.map(({ token, result }) => [token, result]));
    for (const { token, settle } of waiters) {
      const result = byToken.get(token);
      if (result !== undefined) settle(result);
    }
  }

  /** What is waited for, in one conversation or in all. */
  wanted(key?: string): { key: string; token: string }[] {
    const keys = key === undefined ? [...this.#byKey.keys()] : [key];
    return keys.flatMap((one) => [...(this.#byKey.get(one) ?? [])].map(({ token }) => ({ key: one, token })));
  }
}
