import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { inOrder } from "@codex-harness/internal";
import type { CodexError } from "@codex-harness/protocol";
import type { Codex, ConnectOptions } from "@codex-harness/runtime";
import { diskOf, removeScratch, rolloutsIn } from "@codex-harness/runtime/internal";
import type { Store } from "../api/store.js";
import { ownHome } from "../store/own-home.js";
import { isUnusable } from "./faults.js";
import { foldersIn } from "./homes.js";
import type { Servers } from "./servers.js";

/** What a forgotten conversation may have left in a Codex home. It holds ids, and no word of the conversation. */
export interface Erasure {
  folder?: string;
  threads: { id: string; at?: number; home?: string }[];
}

const PAGE = 1000;
/** An erasure can be committed later than its time says. */
const OVERLAP_MS = 60_000;

/** Removes a conversation's threads and its own folder from one server's home. */
export async function eraseFrom(codex: Codex, { folder, threads }: Erasure): Promise<void> {
  // Codex refuses to delete a thread while a fork needs its file.
  for (const { id: threadId } of threads.toSorted((a, b) => (b.at ?? 0) - (a.at ?? 0))) {
    await codex
      .request("thread/delete", { threadId }, { needs: [] })
      .catch((error: CodexError) => isUnusable(error) || error.code === "rpc_error" || Promise.reject(error));
  }
  if (codex.pid !== undefined) await removeFiles(codex.codexHome, { threads });
  if (!folder) return;
  await removeScratch(codex, folder);
  await (await diskOf(codex)).remove(join(foldersIn(codex.codexHome), folder));
}

/** What can be erased without Codex. The empty folder stays, as the sign that Codex has yet to be told. */
export async function removeFiles(home: string, { folder, threads }: Erasure): Promise<void> {
  const rollouts = threads.length > 0 ? await rolloutsIn(home) : undefined;
  const paths = threads.flatMap(({ id }) => rollouts?.get(id) ?? []).map((path) => join(home, path));
  paths.push(...threads.map(({ id }) => join(home, "generated_images", id)));
  if (folder) paths.push(...["work", "files"].map((name) => join(foldersIn(home), folder, name)));
  for (const path of paths) await rm(path, { recursive: true, force: true });
}

/** Carries out in this host's homes what any host has forgotten, also while this one was away. */
export class Erasures {
  readonly #store: Store;
  readonly #servers: Servers;
  readonly #server: ConnectOptions;
  readonly #inOrder = inOrder();
  /** By their notes: those within the overlap that are done. */
  readonly #done = new Map<string, number>();
  #since: number | undefined;

  constructor(store: Store, servers: Servers, server: ConnectOptions) {
    this.#store = store;
    this.#servers = servers;
    this.#server = server;
  }

  catchUp(storeId: string): Promise<void> {
    return this.#inOrder(async () => {
      const { url, codexHome } = this.#server;
      const home = url === undefined ? (codexHome ?? ownHome()) : undefined;
      const outlivesUs = this.#store.isShared || this.#store.directory !== undefined;
      const mark = home && outlivesUs ? join(foldersIn(home), `erased-${storeId}`) : undefined;
      this.#since ??= mark && existsSync(mark) ? Number(readFileSync(mark, "utf8")) || 0 : 0;
      for (let [from, isLast] = [this.#since - OVERLAP_MS, false]; !isLast; ) {
        const page = await this.#store.erasures(from, PAGE);
        const news = page.filter(({ note }) => !this.#done.has(JSON.stringify(note)));
        const present = home && news.length > 0 ? await rolloutsIn(home) : undefined;
        for (const { at, note } of news) {
          await this.#erase(note as Erasure, home, present);
          this.#done.set(JSON.stringify(note), at);
        }
        [from, isLast] = [page.at(-1)?.at ?? from, page.length < PAGE || news.length === 0];
        if (news.length === 0) return;
        this.#since = Math.max(this.#since, from);
        for (const [note, at] of this.#done) if (at < this.#since - OVERLAP_MS) this.#done.delete(note);
        if (home && mark) mkdirSync(foldersIn(home), { recursive: true, mode: 0o700 });
        if (mark) writeFileSync(mark, String(this.#since));
      }
    });
  }

  async #erase(note: Erasure, own: string | undefined, present: Map<string, string> | undefined): Promise<void> {
    const { folder, threads } = note;
    const ranIn = (home: string): boolean => folder !== undefined && existsSync(join(foldersIn(home), folder));
    const isHere = own === undefined || ranIn(own) || threads.some(({ id }) => present?.has(id));
    // A profile may have named these.
    const others = new Set(threads.flatMap(({ home }) => (home && home !== own && ranIn(home) ? home : [])));
    if (isHere && (folder || threads.length > 0)) await this.#eraseOn(this.#server, note);
    for (const codexHome of own === undefined ? [] : others) {
      // Another host on this machine holds that home, and erases there itself.
      await this.#eraseOn({ ...this.#server, codexHome }, note).catch(
        (error: CodexError) => error.code === "invalid_option" || Promise.reject(error),
      );
    }
  }

  async #eraseOn(server: ConnectOptions, note: Erasure): Promise<void> {
    const { codex, release } = await this.#servers.lease(server);
    await eraseFrom(codex, note).finally(release);
  }
}
