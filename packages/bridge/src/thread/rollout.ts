import { existsSync, statSync } from "node:fs";
import { mkdir, open, rename } from "node:fs/promises";
import { dirname, join, relative } from "node:path";
import { abortError, unlessAborted } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import type { Codex } from "@codex-harness/runtime";
import { isWithin, linesFrom, withSources } from "@codex-harness/runtime/internal";
import type { StoredRecord } from "../api/store.js";
import type { Ledger } from "../ledger/ledger.js";
import type { BoundThread, RolloutFile } from "../state/state.js";
import { PIECE_BYTES, tailOf } from "../store/pieces.js";
import { isUnusable } from "./faults.js";

const PIECES_AT_ONCE = 4;
/** Small pieces are many, and large ones few. */
const PAGES = { small: 500, large: 8 };

const statOf = (path: string) => statSync(path, { throwIfNoEntry: false });

/** Makes the home's copy of a thread the one that the store has, whether it is ahead of that or behind it. */
export async function restoreRollout(
  ledger: Ledger,
  codex: Codex,
  { id: threadId, rollout = [] }: BoundThread,
  signal?: AbortSignal,
): Promise<void> {
  const home = codex.codexHome;
  const isRight = ({ path, size, tail }: RolloutFile): boolean => {
    const local = join(home, path);
    if (!isWithin(home, local))
      throw new CodexError("store_damaged", `The rollout ${path} lies outside the Codex home.`);
    return statOf(local)?.size === size && tailOf(local, size) === tail;
  };
  if (rollout.every(isRight)) return;
  // Codex may have an older copy loaded, or indexed.
  await codex
    .request("thread/delete", { threadId }, { needs: [], signal })
    .catch((error) => isUnusable(error) || error.code === "rpc_error" || Promise.reject(error));
  for (const [at, file] of rollout.entries()) {
    if (!isRight(file)) await download(ledger, `${threadId}/${at}`, file.size, join(home, file.path), signal);
  }
}

async function download(ledger: Ledger, name: string, size: number, path: string, signal?: AbortSignal): Promise<void> {
  await mkdir(dirname(path), { recursive: true });
  const file = await open(`${path}.part`, "w", 0o600);
  try {
    for (let [offset, limit] = [0, PAGES.large]; offset < size; ) {
      if (signal?.aborted) throw abortError("The turn", signal);
      const before = Math.min(size, offset + PAGES.large * PIECE_BYTES);
      const reading = ledger.records({ kind: "rollout", name, from: offset, before, limit });
      const [pieces, start] = [await unlessAborted("The turn", signal, reading), offset];
      // A piece that does not follow on was left by a host that died before it had stored them all.
      for (const { index, bytes } of pieces) {
        if (index !== offset || !bytes) continue;
        await file.appendFile(bytes);
        offset += bytes.length;
      }
      if (offset === start) throw new CodexError("store_damaged", `The stored rollout ${name} ends at byte ${offset}.`);
      limit = PAGES.small;
    }
  } finally {
    await file.close();
  }
  await rename(`${path}.part`, path);
}

/** Stores one thread's rollout as Codex adds to it, so that any host can run its next turn. */
export class RolloutKeeper {
  readonly #ledger: Ledger;
  readonly #home: string;
  readonly #threadId: string;
  readonly #files: RolloutFile[];
  #inode: number | undefined;
  #isBehind = false;

  private constructor(ledger: Ledger, home: string, threadId: string, files: RolloutFile[]) {
    this.#ledger = ledger;
    this.#home = home;
    this.#threadId = threadId;
    this.#files = files;
  }

  /** Codex writes the file at `path` only with the thread's first turn. */
  static async of(ledger: Ledger, home: string, thread: BoundThread, path: string): Promise<RolloutKeeper> {
    const own = relative(home, path);
    const paths = thread.rollout || !existsSync(path) ? [own] : await withSources(home, own);
    const files = thread.rollout?.map((file) => ({ ...file })) ?? paths.map((one) => ({ path: one, size: 0 }));
    return new RolloutKeeper(ledger, home, thread.id, files);
  }

  get files(): RolloutFile[] {
    return structuredClone(this.#files);
  }

  get path(): string {
    return join(this.#home, this.#files.at(-1)?.path ?? "");
  }

  /** False once somebody has removed or replaced the file. Codex would then write on to one that nobody can find. */
  get isIntact(): boolean {
    const now = statOf(this.path);
    return this.#inode === undefined || (now?.ino === this.#inode && now.size >= (this.#files.at(-1)?.size ?? 0));
  }

  /** Adds what is new to the next commit. */
  save(): void {
    const records: StoredRecord[] = [];
    if (!this.isIntact) return;
    this.#inode ??= statOf(this.path)?.ino;
    for (const [at, file] of this.#files.entries()) {
      const path = join(this.#home, file.path);
      while (records.length < PIECES_AT_ONCE && (statOf(path)?.size ?? 0) > file.size) {
        const bytes = linesFrom(path, file.size, PIECE_BYTES);
        if (bytes.length === 0) break;
        records.push({ kind: "rollout", name: `${this.#threadId}/${at}`, index: file.size, bytes });
        file.size += bytes.length;
        file.tail = tailOf(path, file.size);
      }
    }
    const hasNews = records.length > 0 || this.#isBehind;
    this.#isBehind = records.length === PIECES_AT_ONCE;
    if (hasNews) this.#ledger.stage({ records });
    // The store counts only once it has the whole of a thread.
    if (hasNews && !this.#isBehind)
      this.#ledger.apply({ type: "threadChanged", threadId: this.#threadId, changes: { rollout: this.files } });
  }

  /** Resolves when the next commit will hold all the rest. */
  async catchUp(): Promise<void> {
    for (this.save(); this.#isBehind; this.save()) await this.#ledger.commit();
  }
}
