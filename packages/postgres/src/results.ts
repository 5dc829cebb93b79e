import { onAbort } from "@codex-harness/internal";
import type { Database } from "./database.js";

interface Wait {
  key: string;
  position: number;
  claim: boolean;
  resolve(result: unknown): void;
}

/** The commands whose results this host waits for. */
export class Results {
  readonly #database: Database;
  readonly #waits = new Map<string, Set<Wait>>();

  constructor(database: Database) {
    this.#database = database;
  }

  /** The commands that should not wait for a host with room. */
  get urgent(): Wait[] {
    return this.#all().filter(({ claim }) => claim);
  }

  wait(wanted: Omit<Wait, "resolve">, signal: AbortSignal): Promise<unknown> {
    const name = `${wanted.key} ${wanted.position}`;
    return new Promise((resolve, reject) => {
      const wait = { ...wanted, resolve };
      const waits = (this.#waits.get(name) ?? new Set()).add(wait);
      this.#waits.set(name, waits);
      onAbort(signal, () => {
        if (waits.delete(wait) && waits.size === 0) this.#waits.delete(name);
        reject(signal.reason);
      });
    });
  }

  tell(key: string, position: number, result: string): void {
    const name = `${key} ${position}`;
    for (const { resolve } of this.#waits.get(name) ?? []) resolve(JSON.parse(result));
    this.#waits.delete(name);
  }

  /** Looks up one command, if it is waited for. */
  fetch(key: string, position: number): Promise<void> {
    return this.#fetch([...(this.#waits.get(`${key} ${position}`) ?? [])]);
  }

  fetchAll(except: (key: string, position: number) => boolean): Promise<void> {
    return this.#fetch(this.#all().filter(({ key, position }) => !except(key, position)));
  }

  async #fetch(waits: Wait[]): Promise<void> {
    if (waits.length === 0) return;
    const rows = await this.#database.query<{ key: string; position: number; result: string }>(
      `SELECT key, position, result FROM unnest($1::text[], $2::integer[]) AS wanted (key, position)
      JOIN @commands USING (key, position) WHERE result IS NOT NULL`,
      [waits.map(({ key }) => key), waits.map(({ position }) => position)],
    );
    for (const { key, position, result } of rows) this.tell(key, position, result);
  }

  #all(): Wait[] {
    return [...this.#waits.values()].flatMap((waits) => [...waits]);
  }
}
