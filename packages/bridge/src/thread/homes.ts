import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { existingFolder } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import { realPath } from "@codex-harness/runtime/internal";
import { lockDirectory } from "../store/sqlite/lock.js";

/** Where the conversations that have run in a home keep their own files. */
export const foldersIn = (home: string): string => join(home, "conversations");

/** Keeps each Codex home to one host of a fleet: each replaces rollouts there, under the feet of any other's Codex. */
export class Homes {
  /** By real path. */
  readonly #held = new Map<string, { users: number; unlock(): void }>();

  /** The home stays this host's until each of its users has called what this returns. */
  hold(home: string): () => void {
    const path = realPath(existingFolder("codexHome", home));
    const held = this.#held.get(path) ?? { users: 0, unlock: lock(path) };
    this.#held.set(path, held);
    held.users++;
    return () => {
      if (--held.users === 0 && this.#held.delete(path)) held.unlock();
    };
  }

  close(): void {
    for (const { unlock } of this.#held.values()) unlock();
    this.#held.clear();
  }
}

function lock(home: string): () => void {
  const folder = join(home, ".harness-host");
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const unlock = lockDirectory(folder);
  if (unlock) return unlock;
  throw new CodexError("invalid_option", `Another host uses the Codex home ${home}. Give each its own codexHome.`);
}
