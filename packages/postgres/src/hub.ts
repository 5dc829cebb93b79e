import { randomBytes } from "node:crypto";
import { EventEmitter } from "node:events";
import { keyOf, Waiters } from "@codex-harness/bridge/internal";
import type { Database } from "./database.js";
import { listen } from "./hints.js";
import { RESULTS } from "./statements.js";

export const POLL_MS = 200;

interface News {
  work: [];
  /** For a conversation that has an owner. */
  command: [key: string, position: number];
  outage: [error: Error];
}

/** Brings news to the hosts and the waiters of one store object: at once from each other, and by hints from elsewhere. */
export class Hub extends EventEmitter<News> {
  readonly database: Database;
  readonly waiters = new Waiters();
  readonly channel: string;
  /** Its hints and its hosts' lease ids begin with this. */
  readonly name = randomBytes(8).toString("hex");
  #polling: NodeJS.Timeout | undefined;
  #failedAt: number | undefined;

  constructor(database: Database) {
    super();
    this.setMaxListeners(0);
    this.database = database;
    this.channel = `codex-harness ${keyOf(database.schema)}`;
  }

  /** Returns what stops it. */
  listen(): () => Promise<void> {
    const { config } = this.database;
    return config ? listen(config, this.channel, (hint) => this.#hear(hint)) : async () => {};
  }

  commandCame(key: string, position: number, owner: string | null | undefined): void {
    if (owner) this.emit("command", key, position);
    else this.emit("work");
  }

  result(key: string, token: string, signal: AbortSignal): Promise<unknown> {
    const result = this.waiters.wait(key, token, signal);
    if (!signal.aborted) void this.#fetch([{ key, token }]);
    this.#polling ??= setTimeout(() => this.#poll(), POLL_MS);
    return result;
  }

  /** Once for each outage. */
  report(error: Error): void {
    if (this.#failedAt === undefined) this.emit("outage", error);
    this.#failedAt = performance.now();
  }

  /** An outage is over once polls succeed and nothing else has failed for a while. */
  polled(): void {
    if (performance.now() - (this.#failedAt ?? 0) > 5 * POLL_MS) this.#failedAt = undefined;
  }

  #hear(hint: string): void {
    const [sender, kind, key = "", position, owner] = hint.split(" ");
    if (sender === this.name) return;
    if (kind === "result") void this.#fetch(this.waiters.wanted(key));
    else this.commandCame(key, Number(position), owner);
  }

  async #poll(): Promise<void> {
    await this.#fetch(this.waiters.wanted());
    this.#polling = this.waiters.wanted().length > 0 ? setTimeout(() => this.#poll(), POLL_MS) : undefined;
  }

  async #fetch(wanted: { key: string; token: string }[]): Promise<void> {
    if (wanted.length === 0) return;
    try {
      const values = [wanted.map(({ key }) => key), wanted.map(({ token }) => token)];
      const rows = await this.database.query<{ key: string; token: string; result: string }>(RESULTS, values);
      for (const row of rows) this.waiters.tell(row.key, [row]);
    } catch (error) {
      this.report(error as Error);
    }
  }
}
