import { CodexError, type Thread } from "@codex-harness/protocol";
import type { Connection } from "@codex-harness/transport";
import { paged } from "../link/pages.js";

const MAX_DESCENDANTS = 1000;

/**
 * Every thread that was spawned below one and is not archived, each freshly read. Codex's own query misses
 * a child that has no first message, so the loaded threads and the parents' turns are searched as well.
 * Rejects unless the list is known to be whole.
 */
export async function descendantsOf(
  server: Pick<Connection, "request">,
  rootId: string,
  signal?: AbortSignal,
): Promise<Thread[]> {
  const request = server.request.bind(server);
  const known = new Map<string, Thread | undefined>();
  const read = async (threadId: string): Promise<Thread | undefined> => {
    if (!known.has(threadId)) {
      const reply = await request("thread/read", { threadId }, { signal, needs: ["thread.status"] }).catch(unlessGone);
      known.set(threadId, reply?.thread);
    }
    return known.get(threadId);
  };
  const readAll = async (ids: AsyncIterable<string | { id: string }>): Promise<void> => {
    for await (const one of ids) await read(typeof one === "string" ? one : one.id);
  };
  await readAll(paged((cursor) => request("thread/loaded/list", { cursor }, { signal })));
  // With `sourceKinds` or `modelProviders`, even empty ones, this query finds nothing.
  await readAll(
    limited(paged((cursor) => request("thread/list", { ancestorThreadId: rootId, cursor, limit: 100 }, { signal }))),
  );
  await read(rootId);

  const family = new Set([rootId]);
  for (const threadId of family) {
    const turns = paged((cursor) =>
      request("thread/turns/list", { threadId, cursor, limit: 25, itemsView: "full" }, { signal }),
    );
    // A thread that was never saved has no turns to search.
    if (known.get(threadId)?.path) await readAll(agentsIn(turns)).catch(unlessGone);
    for (const [id, thread] of known) {
      if (thread?.parentThreadId !== threadId) continue;
      if (family.has(id)) throw new CodexError("invalid_reply", `Thread ${id} is its own ancestor.`);
      if (family.add(id).size > MAX_DESCENDANTS) throw tooMany();
    }
  }
  return [...family]
    .slice(1)
    .flatMap((id) => known.get(id) ?? [])
    .filter((thread) => !isArchived(thread));
}

/** Only its path shows it. */
export function isArchived({ path }: Thread): boolean {
  return /[\\/]archived_sessions[\\/][^\\/]+$/.test(path ?? "");
}

async function* agentsIn(turns: AsyncIterable<Thread["turns"][number]>): AsyncGenerator<string> {
  for await (const { items } of turns) {
    for (const item of items) {
      if (item.type === "subAgentActivity") yield item.agentThreadId;
      if (item.type === "collabAgentToolCall") yield* item.receiverThreadIds;
    }
  }
}

async function* limited<Row>(rows: AsyncIterable<Row>): AsyncGenerator<Row> {
  let count = 0;
  for await (const row of rows) {
    if (++count > MAX_DESCENDANTS) throw tooMany();
    yield row;
  }
}

const tooMany = (): CodexError =>
  new CodexError("input_too_large", `The thread has over ${MAX_DESCENDANTS} descendants.`);

function unlessGone(error: CodexError): undefined {
  if (error.code !== "thread_not_found") throw error;
}
