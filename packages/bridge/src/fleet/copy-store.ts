import { join } from "node:path";
import { checkOptions, existingFolder } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import { isShared, type SharedStore } from "../api/shared-ledger.js";
import type { Store } from "../api/store.js";
import { linesFrom, rolloutsIn, withSources } from "../codex/rollouts/files.js";
import { ownHome } from "../codex/servers.js";
import { Records } from "../ledger/store/records.js";
import { UNFINISHED_ID } from "../ledger/unfinished.js";
import type { Binding } from "../state/binding.js";
import { isMessage, isUnfinished, messagesOf, NO_WORK, REMEMBER_MS, type Settled, type Work } from "../state/work.js";

/** The target's note of a conversation: at revision 1 while it is being copied, and at 2 afterwards. */
const MARK = "copy";

interface Copy {
  source: Store;
  target: SharedStore;
  home: string;
  rollouts: Map<string, string>;
  threadsNotFound: number;
}

/**
 * Copies every conversation, with its waiting work and its thread, and leaves the source as it is. After an interruption,
 * run it again. `codexHome` is where the threads are, by default the bridge's own home. `threadsNotFound` is there when
 * that home lacks some.
 */
export async function copyStore(
  source: Store,
  target: Store,
  options: { codexHome?: string } = {},
): Promise<{ copied: number; skipped: number; threadsNotFound?: number }> {
  checkOptions(options, { codexHome: "string" });
  if (isShared(source) || !isShared(target)) {
    throw new CodexError("invalid_option", "copyStore copies the store of one process into a postgresStore.");
  }
  const home = existingFolder("codexHome", options.codexHome ?? ownHome());
  await source.open?.();
  try {
    await target.open?.();
    const copy = { source, target, home, rollouts: await rolloutsIn(home), threadsNotFound: 0 };
    const counts = { copied: 0, skipped: 0 };
    for (const id of await source.ids()) {
      if (id !== UNFINISHED_ID) counts[(await copyConversation(copy, id)) ? "copied" : "skipped"]++;
    }
    const { threadsNotFound } = copy;
    return threadsNotFound > 0 ? { ...counts, threadsNotFound } : counts;
  } finally {
    await Promise.all([source.close?.(), target.close?.()]);
  }
}

async function copyConversation(copy: Copy, id: string): Promise<boolean> {
  const { source, target } = copy;
  const mark = await target.get(id, MARK);
  if (mark?.revision === 2) {
    // An earlier run may have looked in the wrong home.
    const binding = (await target.get(id, "binding"))?.value as Binding | undefined;
    if (binding?.thread && (await target.rolloutsOf(id).read(binding.thread.id)).length === 0)
      await copyThread(copy, id, binding);
    return false;
  }
  if (!mark && ((await target.get(id, "binding")) || (await target.get(id, "work")))) {
    const message = `The target has a conversation ${JSON.stringify(id.slice(0, 100))} of its own. Forget one of the two.`;
    throw new CodexError("store_conflict", message);
  }
  const { records, work } = await recordsOf(new Records(source, id));
  if (!mark) await target.put(id, MARK, { format: 1 }, 0);
  for (const [name, value] of records) await target.put(id, name, value, (await target.get(id, name))?.revision ?? 0);
  await copyThread(copy, id, records.get("binding") ?? {});

  const settled = [...records].flatMap(([name, value]) => (name.startsWith("outcomes") ? (value as Work).settled : []));
  const finished = ({ id: messageId, at, outcome }: Settled) => ({
    id: messageId,
    result: outcome,
    expiresAt: at + REMEMBER_MS,
  });
  const waiting = [...messagesOf(work.running), ...work.inbox.filter(isMessage)].map((message) => ({ id: message.id }));
  const messages = [...[...work.settled, ...settled].map(finished), ...waiting];
  await target.adopt(id, { messages, rememberMs: REMEMBER_MS, unfinished: isUnfinished(work), mark: MARK });
  return true;
}

async function copyThread(copy: Copy, id: string, { thread, branch }: Partial<Binding>): Promise<void> {
  const { target, home, rollouts } = copy;
  if (!thread || branch) return;
  const rollout = rollouts.get(thread.id);
  if (!rollout && thread.hadTurn) copy.threadsNotFound++;
  for (const name of rollout ? await withSources(home, rollout, rollouts) : []) {
    const bytes = linesFrom(join(home, name), 0);
    await target.rolloutsOf(id).append(thread.id, { name, offset: 0, bytes }, { only: true });
  }
}

/** A `Store` cannot list records, but their names are known. */
async function recordsOf(source: Records): Promise<{ records: Map<string, unknown>; work: Work }> {
  const records = new Map<string, unknown>();
  const read = async (name: string): Promise<boolean> => {
    const stored = await source.read(name, () => true);
    if (stored) records.set(name, stored.value);
    return stored !== undefined;
  };
  for (let page = 0; await read(`mirror-${page}`); page++);
  await read("binding");
  await read("work");
  const { work } = (records.get("work") ?? { work: NO_WORK }) as { work: Work };
  for (const part of Object.keys(work.archive)) await read(`outcomes-${part}`);
  return { records, work };
}
