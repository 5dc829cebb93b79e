import { createHash } from "node:crypto";
import { utimesSync } from "node:fs";
import { join } from "node:path";
import { type Log, messageOf } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import type { Disk } from "./disk.js";
import { entriesOf, entryAt } from "./files.js";

const STALE_MS = 24 * 60 * 60 * 1000;

/** The private folders of one connection's threads. Each holds `tmp` and, where git needs one, `git`. */
export class Scratches {
  readonly #disk: Disk;
  readonly #root: string;
  readonly #log: Log;
  readonly #removals = new Map<string, Promise<void>>();
  #swept = false;

  constructor(disk: Disk, codexHome: string, log: Log) {
    this.#disk = disk;
    this.#root = join(codexHome, ".harness-tmp");
    this.#log = log;
  }

  /** It is short, since the path of a socket in it may have only some 100 bytes. */
  pathOf(name: string): string {
    return join(this.#root, createHash("sha256").update(name).digest("hex").slice(0, 16));
  }

  async ensure(name: string): Promise<void> {
    const path = this.pathOf(name);
    await this.#removals.get(path);
    try {
      if (!this.#disk.isOurs || !entryAt(join(path, "tmp"))?.isDirectory()) await this.#disk.mkdir(join(path, "tmp"));
      if (this.#disk.isOurs) utimesSync(path, new Date(), new Date());
    } catch (cause) {
      if (cause instanceof CodexError && cause.code !== "rpc_error") throw cause;
      const message = `The thread's temporary folder could not be made in the Codex home: ${messageOf(cause)}`;
      throw new CodexError("containment_failed", message, { cause });
    }
    if (!this.#swept && this.#disk.isOurs) this.#sweep();
  }

  /** It never rejects. */
  remove(name: string): Promise<void> {
    return this.#remove(this.pathOf(name));
  }

  /** Resolves when nothing is being removed. */
  settled(): Promise<unknown> {
    return Promise.all(this.#removals.values());
  }

  #remove(path: string): Promise<void> {
    const removal =
      this.#removals.get(path) ??
      this.#disk
        .remove(path)
        .catch((error) => this.#log.write("debug", `${path} was not removed: ${messageOf(error)}`))
        .finally(() => this.#removals.delete(path));
    this.#removals.set(path, removal);
    return removal;
  }

  /** A host that is killed leaves its folders behind. */
  #sweep(): void {
    this.#swept = true;
    for (const { name } of entriesOf(this.#root)) {
      const path = join(this.#root, name);
      if (Date.now() - (entryAt(path)?.mtimeMs ?? Infinity) > STALE_MS) void this.#remove(path);
    }
  }
}
