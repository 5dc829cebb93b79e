import { CodexError, type Thread, type ThreadListParams } from "@codex-harness/protocol";
import type { Codex } from "@codex-harness/runtime";
import { isArchived, paged } from "@codex-harness/runtime/internal";

/** Each of Codex's defaults here hides rows: other sources, other providers, and ties in the sort order. */
const EVERYTHING: ThreadListParams = {
  sourceKinds: [
    "cli",
    "vscode",
    "exec",
    "appServer",
    "subAgent",
    "subAgentReview",
    "subAgentCompact",
    "subAgentThreadSpawn",
    "subAgentOther",
    "unknown",
  ],
  modelProviders: [],
  sortKey: "recency_at",
  limit: 100,
};

const THREAD_ID = /^rollout-.*?([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})/;
const READS_AT_ONCE = 32;

/** Every thread that is not archived, once. It only reads. */
export async function* allThreads(codex: Codex, signal?: AbortSignal): AsyncGenerator<Thread> {
  const seen = new Set<string>();
  // From the index alone: otherwise Codex scans the rollouts again for every page.
  for await (const thread of paged((cursor) =>
    codex.request("thread/list", { ...EVERYTHING, useStateDbOnly: true, cursor }, { signal }),
  )) {
    if (seen.size < seen.add(thread.id).size) yield thread;
  }

  // No list has a thread that is not indexed yet, has no first message or a custom source, or moved
  // to the front while we paged. Their files are there, though.
  const unlisted = [...new Set(await idsOnDisk(codex, `${codex.codexHome}/sessions`, signal))].filter(
    (id) => !seen.has(id),
  );
  for (let at = 0; at < unlisted.length; at += READS_AT_ONCE) {
    const reads = unlisted
      .slice(at, at + READS_AT_ONCE)
      .map((threadId) => readThread(codex, threadId, signal).catch(unlessRefused));
    for (const thread of await Promise.all(reads)) if (thread && !isArchived(thread)) yield thread;
  }
}

/** A thread's metadata and its status now. Nothing is loaded. */
export async function readThread(codex: Codex, threadId: string, signal?: AbortSignal): Promise<Thread> {
  return (await codex.request("thread/read", { threadId }, { signal, needs: ["thread.id", "thread.status"] })).thread;
}

/** Through Codex, so that it holds for a server on another machine. Rollouts lie in year/month/day folders. */
async function idsOnDisk(codex: Codex, path: string, signal: AbortSignal | undefined, depth = 0): Promise<string[]> {
  const reply = await codex.request("fs/readDirectory", { path }, { signal }).catch(unlessRefused);
  const entries = (reply?.entries ?? []).sort((a, b) => (a.fileName < b.fileName ? 1 : -1));
  const folders = depth < 3 ? entries.filter(({ isDirectory }) => isDirectory) : [];
  const below = await Promise.all(
    folders.map(({ fileName }) => idsOnDisk(codex, `${path}/${fileName}`, signal, depth + 1)),
  );
  return [...entries.flatMap(({ fileName }) => THREAD_ID.exec(fileName)?.[1] ?? []), ...below.flat()];
}

/** A damaged rollout or a missing folder costs only itself. A dead connection must still be an error. */
function unlessRefused(error: unknown): undefined {
  if (!(error instanceof CodexError) || error.details.rpcCode === undefined || error.code === "overloaded") throw error;
}
