import { CodexError } from "@codex-harness/protocol";
import type { ArchiveGuard, HistoryOptions } from "@codex-harness/supervision";
import { withServer } from "@codex-harness/supervision/internal";
import type { Actors } from "../conversation/actors.js";
import type { Binding } from "../conversation/binding.js";
import type { Shared } from "../conversation/scope.js";
import { fromStore } from "../store/records.js";
import { beginBranch, connectionName, supervisionPool } from "./branches.js";

/** The conversations whose binding fits. A damaged one is an error, since it might have fitted. */
async function conversationsWhere(
  { store }: Shared,
  actors: Actors,
  fits: (binding: Binding) => boolean,
): Promise<string[]> {
  const found: string[] = [];
  for (const id of await fromStore(() => store.ids())) {
    if (fits(await actors.with(id, ({ scope }) => scope.binding.read()))) found.push(id);
  }
  return found;
}

/** Resolves to the id of the thread's branch: the one that it has, or else a new one under `conversationId`. */
export function openBranch(
  shared: Shared,
  actors: Actors,
  ids: { threadId: string; conversationId: string },
  options: HistoryOptions,
): Promise<string> {
  const { threadId, conversationId } = ids;
  return withServer(supervisionPool(shared), options.signal, async (codex) => {
    const connection = connectionName(shared, codex);
    const [existing] = await conversationsWhere(
      shared,
      actors,
      ({ branch }) => branch?.sourceId === threadId && branch.connection === connection,
    );
    if (existing !== undefined) return existing;
    await actors.with(conversationId, (actor) =>
      actor.whileIdle(() => beginBranch(actor.scope, codex, threadId, options)),
    );
    return conversationId;
  });
}

/** Refuses while a conversation needs one of the threads, and otherwise holds the owners until the archive is done. */
export async function guardArchive(
  shared: Shared,
  actors: Actors,
  ...[threadIds, archive]: Parameters<ArchiveGuard>
): Promise<void> {
  const among = (id: string | undefined): boolean => threadIds.includes(id ?? "");
  const [waiting] = await conversationsWhere(shared, actors, ({ branch }) => among(branch?.pending && branch.sourceId));
  if (waiting !== undefined) {
    const message = `Conversation ${JSON.stringify(waiting)} has yet to branch from this thread. Send it a message, or forget it.`;
    throw new CodexError("action_refused", message);
  }
  const owners = await conversationsWhere(shared, actors, ({ thread }) => among(thread?.id));
  const holding = (work: () => Promise<void>, id: string) => () => actors.with(id, (actor) => actor.whileIdle(work));
  await owners.reduce(holding, archive)();
}
