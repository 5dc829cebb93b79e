import { createReadStream, statSync } from "node:fs";
import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { checkOptions, existingFolder } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import { rolloutsIn, withSources } from "@codex-harness/runtime/internal";
import type { Adoption, Store, StoredRecord } from "../api/store.js";
import type { BoundThread, RolloutFile, State } from "../state/state.js";
import { conversationsOf, type FourMethodStore, isFourMethodStore } from "./legacy/four-methods.js";
import { ownHome } from "./own-home.js";
import { PIECE_BYTES, tailOf } from "./pieces.js";
import { COPY_MARK } from "./sql/moving.js";

const PAGE = 500;
const nothing = (): void => {};

interface Copy {
  target: Store;
  home: string;
  rollouts: Map<string, string>;
  /** The threads that the home lacks. */
  notFound: BoundThread[];
}

/**
 * Copies every conversation, with its waiting work and its thread, and leaves the source as it is. After an interruption,
 * run it again. `codexHome` is where the threads are, by default the bridge's own home. `threadsNotFound` is there when
 * that home lacks some.
 */
export async function copyStore(
  source: Store | FourMethodStore,
  target: Store,
  options: { codexHome?: string } = {},
): Promise<{ copied: number; skipped: number; threadsNotFound?: number }> {
  checkOptions(options, { codexHome: "string" }, "copyStore");
  if (typeof target?.adopt !== "function" || !(isFourMethodStore(source) || typeof source?.export === "function"))
    throw new CodexError("invalid_option", "copyStore copies a store into a fileStore or a postgresStore.");
  const home = existingFolder("codexHome", options.codexHome ?? ownHome());
  const copy: Copy = { target, home, rollouts: await rolloutsIn(home), notFound: [] };
  const counts = { copied: 0, skipped: 0 };
  await source.open?.();
  try {
    const member = await target.join({ onWork: nothing, onCommand: nothing, onPeers: nothing, onError: nothing });
    try {
      for await (const { id, read } of isFourMethodStore(source) ? conversationsOf(source) : exportsOf(source))
        counts[(await copyConversation(copy, id, read)) ? "copied" : "skipped"]++;
    } finally {
      await member.leave();
    }
  } finally {
    await source.close?.();
  }
  await refuseCompressed(copy);
  const threadsNotFound = copy.notFound.filter(({ hadTurn }) => hadTurn).length;
  return threadsNotFound > 0 ? { ...counts, threadsNotFound } : counts;
}

async function* exportsOf(source: Store): ReturnType<typeof conversationsOf> {
  let rows = await source.list({ limit: PAGE });
  for (; rows.length > 0; rows = await source.list({ after: rows.at(-1)?.id, limit: PAGE }))
    for (const { id } of rows) yield { id, read: () => source.export(id) };
}

async function copyConversation(copy: Copy, id: string, read: () => Promise<Adoption>): Promise<boolean> {
  const { target } = copy;
  const name = JSON.stringify(id.slice(0, 100));
  const wasCopied = (await target.records(id, { kind: COPY_MARK.kind, limit: 1 })).length > 0;
  // An earlier run may have looked for its thread in the wrong home.
  if (wasCopied && !threadToFetch((await target.conversation(id))?.stored as State | undefined)) return false;
  const adoption = await read();
  const state = adoption.state as State | undefined;
  if (state?.damage)
    throw new CodexError("store_damaged", `Conversation ${name} cannot be copied. ${state.damage} Mend or forget it.`);

  const thread = threadToFetch(state);
  const rollout = thread && (await filesOf(copy, thread.id));
  if (thread && !rollout) copy.notFound.push(thread);
  if (wasCopied && !rollout) return false;
  async function* records(): AsyncGenerator<StoredRecord> {
    for await (const record of adoption.records) if (record.kind !== COPY_MARK.kind) yield record;
    for (const [number, file] of rollout?.entries() ?? []) yield* piecesOf(copy, file, `${thread?.id}/${number}`);
    yield COPY_MARK;
  }
  const isAdopted = await target.adopt(id, {
    ...adoption,
    state: rollout ? { ...state, thread: { ...thread, rollout } } : state,
    records: records(),
    replaces: wasCopied,
  });
  if (isAdopted || wasCopied) return !wasCopied;
  throw new CodexError("store_conflict", `The target has a conversation ${name} of its own. Forget one of the two.`);
}

/** A branch's thread stays in its own home. */
const threadToFetch = (state: State | undefined): State["thread"] =>
  state?.branch || state?.thread?.rollout ? undefined : state?.thread;

async function filesOf({ home, rollouts }: Copy, threadId: string): Promise<RolloutFile[] | undefined> {
  const own = rollouts.get(threadId);
  if (!own) return undefined;
  return (await withSources(home, own, rollouts)).map((path) => {
    const { size } = statSync(join(home, path));
    return { path, size, tail: tailOf(join(home, path), size) };
  });
}

async function* piecesOf({ home }: Copy, { path, size }: RolloutFile, name: string): AsyncGenerator<StoredRecord> {
  if (size === 0) return;
  let index = 0;
  for await (const bytes of createReadStream(join(home, path), { end: size - 1, highWaterMark: PIECE_BYTES })) {
    yield { kind: "rollout", name, index, bytes };
    index += bytes.length;
  }
}

/** Codex can be told to compress old rollouts, and Node 20 cannot unpack them. */
async function refuseCompressed({ home, notFound }: Copy): Promise<void> {
  const sessions = join(home, "sessions");
  const names = await readdir(sessions, { recursive: true }).catch(() => []);
  const compressed = new Set(names.map((name) => /[0-9a-f-]{36}(?=\.jsonl\.zst$)/.exec(name)?.[0]));
  const count = notFound.filter(({ id }) => compressed.has(id)).length;
  if (count === 0) return;
  const message = `The conversations were copied, but the threads of ${count} were not, since Codex has compressed them.`;
  const advice = `Unpack the .jsonl.zst files below ${sessions} with "zstd -d -r", and run copyStore again.`;
  throw new CodexError("store_failed", `${message} ${advice}`);
}
