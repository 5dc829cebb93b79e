import { randomUUID } from "node:crypto";
import { rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Log } from "@codex-harness/internal";
import { stringify } from "smol-toml";

/**
 * A config profile for one launch. The UI saves settings unasked, and no override stops all of that. With a profile
 * it still reads the user's config.toml, but saves to the profile's file, which it creates when it needs it.
 */
export class ThrowawayProfile {
  readonly name: string = `codex-harness-${randomUUID()}`;
  /** Whether it holds settings of the launch, which the UI may read again. */
  isNeeded = false;
  readonly #path: string;
  readonly #log: Log;

  constructor(codexHome: string, log: Log) {
    this.#path = join(codexHome, `${this.name}.config.toml`);
    this.#log = log;
  }

  /** Takes the settings that must not be on the command line. */
  async keep(settings: Record<string, unknown>): Promise<void> {
    this.isNeeded = Object.keys(settings).length > 0;
    if (this.isNeeded) await writeFile(this.#path, stringify(settings), { mode: 0o600, flag: "wx" });
  }

  /** Deletes what the UI has saved so far. */
  async clear(): Promise<void> {
    await rm(this.#path, { force: true }).catch((error) => this.#log.failure(`Removing ${this.#path}`, error));
  }
}
