import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { existingFolder, inOrder } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import { realPath } from "@codex-harness/runtime/internal";
import { own, type Release } from "../ledger/store/owner.js";

/** Keeps each Codex home to one host of a fleet: each replaces rollouts there, under the feet of any other's Codex. */
export class Homes {
  /** By real path. */
  readonly #held = new Map<string, { users: number; release: Release }>();
  readonly #inOrder = inOrder();

  /** The home stays this host's until each of its users has released it. */
  hold(home: string): Promise<Release> {
    return this.#inOrder(async () => {
      const path = realPath(existingFolder("codexHome", home));
      const held = this.#held.get(path) ?? { users: 0, release: await claim(path) };
      this.#held.set(path, held);
      held.users++;
      return () =>
        this.#inOrder(async () => {
          if (--held.users === 0 && this.#held.delete(path)) await held.release();
        });
    });
  }

  close(): Promise<void> {
    return this.#inOrder(async () => {
      await Promise.all([...this.#held.values()].map(({ release }) => release()));
      this.#held.clear();
    });
  }
}

async function claim(home: string): Promise<Release> {
  const folder = join(home, ".harness-host");
  await mkdir(folder, { recursive: true, mode: 0o700 });
  return own(folder).catch((cause: CodexError) => {
    if (cause.code !== "store_locked") throw cause;
    throw new CodexError("invalid_option", `Another host uses the Codex home ${home}. Give each its own codexHome.`, {
      cause,
    });
  });
}
