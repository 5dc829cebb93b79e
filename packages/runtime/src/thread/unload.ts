import type { Link } from "../link/link.js";

/**
 * Has Codex drop a thread and its sub-agents from memory, with their MCP servers and scripts. Only an archive
 * does that at once, so each is archived and brought back.
 */
export async function unload({ connection }: Link, threadId: string): Promise<void> {
  const archived = new Set([threadId]);
  const stopListening = connection.onNotification("thread/archived", (params) => archived.add(params.threadId));
  const restore = (id: string): Promise<unknown> =>
    connection.request("thread/unarchive", { threadId: id }, { needs: [] });
  try {
    await connection.request("thread/archive", { threadId }, { needs: [] });
    await restore(threadId);
  } finally {
    stopListening();
  }
  archived.delete(threadId);
  const family = new Set([threadId]);
  // The announcements may also be of threads that somebody else archived meanwhile.
  const parents = new Map<string, string | null | undefined>();
  for (const id of archived) {
    parents.set(
      id,
      (await connection.request("thread/read", { threadId: id }, { needs: ["thread"] })).thread.parentThreadId,
    );
  }
  for (const member of family) for (const [id, parent] of parents) if (parent === member) family.add(id);
  // A newer Codex has brought them back with their parent, and refuses.
  await Promise.allSettled([...family].slice(1).map(restore));
}
