import { existsSync, watch } from "node:fs";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { dirname, join, relative } from "node:path";
import { deferred, inOrder } from "@codex-harness/internal";
import { CodexError, type ParamsOf } from "@codex-harness/protocol";
import type { Codex, Thread } from "@codex-harness/runtime";
import { isWithin } from "@codex-harness/runtime/internal";
import type { RolloutPart, Rollouts } from "../../api/shared-ledger.js";
import { isUnusable } from "../thread-faults.js";
import { linesFrom, rolloutsIn, withSources } from "./files.js";

const TALK = ["userMessage", "agentMessage", "reasoning"];

/** Carries one thread's rollout between a Codex home and the store, so that any host can run its next turn. */
export class TravellingThread {
  readonly #rollouts: Rollouts;
  readonly #codex: Codex;
  readonly #threadId: string;
  readonly #inOrder = inOrder();
  /** By file: how much of it the store has. */
  readonly #stored = new Map<string, number>();
  #names: string[] | undefined;
  #next: Promise<void> | undefined;

  constructor(rollouts: Rollouts, codex: Codex, threadId: string) {
    this.#rollouts = rollouts;
    this.#codex = codex;
    this.#threadId = threadId;
  }

  /** Makes the home's copy hold all that the store's does. Call it before the thread is opened. */
  async restore(): Promise<void> {
    const files = new Map<string, Uint8Array[]>();
    for (const { name, bytes } of await this.#rollouts.read(this.#threadId)) {
      if (!files.get(name)?.push(bytes)) files.set(name, [bytes]);
    }
    const home = this.#codex.codexHome;
    const stale = new Map<string, Buffer>();
    for (const [name, parts] of files) {
      const [path, stored] = [join(home, name), Buffer.concat(parts)];
      if (!isWithin(home, path))
        throw new CodexError("store_damaged", `The rollout ${name} lies outside the Codex home.`);
      const local = await readFile(path).catch(() => undefined);
      if (!local?.subarray(0, stored.length).equals(stored)) stale.set(path, stored);
      this.#stored.set(name, stored.length);
    }
    if (stale.size === 0) return;
    // Codex may have an older copy loaded, or indexed.
    await this.#codex
      .request("thread/delete", { threadId: this.#threadId }, { needs: [] })
      .catch((error) => isUnusable(error) || error.code === "rpc_error" || Promise.reject(error));
    for (const [name, parts] of files) {
      const path = join(home, name);
      if (!stale.has(path) && existsSync(path)) continue;
      await mkdir(dirname(path), { recursive: true });
      await writeFile(path, stale.get(path) ?? Buffer.concat(parts), { mode: 0o600 });
    }
  }

  /** Stores what Codex has added. Unless `keepOthers` is set, the conversation's replaced threads go. */
  save({ keepOthers = false } = {}): Promise<void> {
    this.#next ??= this.#inOrder(async () => {
      this.#next = undefined;
      await this.#store(await this.#newParts(), { only: !keepOthers });
    });
    return this.#next;
  }

  /** From the first call to a tool on, stores the rollout as it grows. Returns what stores the rest at the turn's end. */
  saveDuringTurn(thread: Thread, onError: (error: unknown) => void): () => Promise<void> {
    const over = new AbortController();
    const stopListening = thread.onAnyNotification(({ method, params }) => {
      if (method !== "item/started" || TALK.includes((params as ParamsOf<typeof method>).item.type)) return;
      stopListening();
      this.#saveUntil(over.signal, onError).catch(onError);
    });
    return () => {
      stopListening();
      over.abort();
      return this.#saveWithOutcome(onError);
    };
  }

  /** Resolves once the rest is in line at the store. The outcome's commit comes next, and takes it along. */
  #saveWithOutcome(onError: (error: unknown) => void): Promise<void> {
    const inLine = deferred();
    const saved = this.#inOrder(async () => {
      const stored = this.#store(await this.#newParts(), { only: true, withNext: true });
      inLine.resolve();
      await stored;
    });
    return Promise.race([inLine.promise, saved.catch(onError)]);
  }

  async #newParts(): Promise<RolloutPart[]> {
    return (await this.#files()).flatMap((name) => {
      const offset = this.#stored.get(name) ?? 0;
      const bytes = linesFrom(join(this.#codex.codexHome, name), offset);
      return bytes.length > 0 ? { name, offset, bytes } : [];
    });
  }

  async #store(parts: RolloutPart[], options: Parameters<Rollouts["append"]>[2]): Promise<void> {
    await Promise.all(
      parts.map(async (part) => {
        await this.#rollouts.append(this.#threadId, part, options);
        this.#stored.set(part.name, part.offset + part.bytes.length);
      }),
    );
  }

  /** Saves now and at each change, since Codex writes a tool's result a moment after it reports it. */
  async #saveUntil(signal: AbortSignal, onError: (error: unknown) => void): Promise<void> {
    const save = (): void => void this.save().catch(onError);
    const name = (await this.#files()).at(-1);
    if (name && !signal.aborted)
      watch(join(this.#codex.codexHome, name), { signal, persistent: false }, save).on("error", onError);
    save();
  }

  /** None before Codex has saved the thread, which it does with the first turn. */
  async #files(): Promise<string[]> {
    if (this.#names) return this.#names;
    const home = this.#codex.codexHome;
    const path = await this.#codex.request("thread/read", { threadId: this.#threadId }, { needs: ["thread"] }).then(
      ({ thread }) => thread.path,
      // What a server wrote before it died belongs to the history too.
      async () => {
        const name = (await rolloutsIn(home)).get(this.#threadId);
        return name && join(home, name);
      },
    );
    if (path && existsSync(path)) this.#names = await withSources(home, relative(home, path));
    return this.#names ?? [];
  }
}
