import { statSync } from "node:fs";
import type { Link } from "../link/link.js";
import { turnsSince } from "../turn/history.js";

/** Another process can replace a thread's file, and on 0.146.0 add turns to it. Codex sees neither while it has the thread loaded. */
export class OtherWriters {
  readonly #link: Link;
  readonly #ownTurns = new Set<string>();
  #file: { path: string; readBytes: number; inode?: number } | undefined;
  /** Our last turn, until the file has been seen to hold it. */
  #expected: string | undefined;

  constructor(link: Link) {
    this.#link = link;
  }

  /** Call when Codex has loaded the thread. Another server's files are out of reach. */
  watch(path: string | undefined): void {
    if (!path || !this.#link.local || this.#file?.path === path) return;
    const found = statSync(path, { throwIfNoEntry: false });
    this.#file = { path, readBytes: found?.size ?? 0, inode: found?.ino };
  }

  /** The size of the file before the turn that runs. */
  get readBytes(): number {
    return this.#file?.readBytes ?? 0;
  }

  noteOwn(turnId: string): void {
    this.#ownTurns.add(turnId);
    this.#expected = turnId;
  }

  /** Whether another process has replaced the file, or begun or ended a turn, since the last call. */
  async haveWritten(): Promise<boolean> {
    if (!this.#file) return false;
    const [{ path, readBytes, inode }, expected] = [this.#file, this.#expected];
    const { turnIds, size } = await turnsSince(this.#link, path, readBytes);
    const now = statSync(path, { throwIfNoEntry: false })?.ino;
    [this.#file, this.#expected] = [{ path, readBytes: size, inode: now }, undefined];
    // With no file, what Codex has in memory is all that is left.
    if (now === undefined) return false;
    const isReplaced =
      now !== (inode ?? now) || size < readBytes || (expected !== undefined && !turnIds.includes(expected));
    return isReplaced || turnIds.some((id) => !this.#ownTurns.has(id));
  }
}
