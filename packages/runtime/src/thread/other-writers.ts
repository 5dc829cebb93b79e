import { statSync } from "node:fs";
import type { Link } from "../link/link.js";
import { turnsSince } from "../turn/history.js";

/** Codex 0.146.0 lets a second process add turns to a thread's file, and does not read them while it has the thread loaded. */
export class OtherWriters {
  readonly #link: Link;
  readonly #ownTurns = new Set<string>();
  #file: { path: string; readBytes: number } | undefined;

  constructor(link: Link) {
    this.#link = link;
  }

  /** Call when Codex has loaded the thread. Another server's files are out of reach. */
  watch(path: string | undefined): void {
    if (!path || !this.#link.local || this.#file?.path === path) return;
    this.#file = { path, readBytes: statSync(path, { throwIfNoEntry: false })?.size ?? 0 };
  }

  noteOwn(turnId: string): void {
    this.#ownTurns.add(turnId);
  }

  /** Whether another process has begun or ended a turn since the last call. */
  async haveWritten(): Promise<boolean> {
    if (!this.#file) return false;
    const { turnIds, size } = await turnsSince(this.#link, this.#file.path, this.#file.readBytes);
    this.#file.readBytes = size;
    return turnIds.some((id) => !this.#ownTurns.has(id));
  }
}
