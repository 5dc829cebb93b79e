import type { CodexError } from "@codex-harness/protocol";
import type { Codex } from "@codex-harness/runtime";
import { paged } from "@codex-harness/runtime/internal";
import { isUnusable } from "./thread-faults.js";

/** How far back the last message of the user's may lie, behind heartbeats and compactions. */
const MAX_TURNS = 200;

/**
 * The id of a thread that holds this one's history without the last turn of the user's. It is a fork, since a newer
 * Codex cannot roll a thread back. Nothing means that only a new thread will do.
 * `clientIds` name the message that began that turn and the one before, where they are known.
 */
export async function threadWithout(
  codex: Codex,
  threadId: string,
  clientIds: { last: string | undefined; previous: string | undefined },
  cwd: string,
): Promise<string | undefined> {
  let [found, seen] = [false, 0];
  try {
    for await (const turn of paged((cursor) => codex.request("thread/turns/list", { threadId, cursor, limit: 10 }))) {
      const messages = turn.items.filter((item) => item.type === "userMessage");
      const has = (id: string | undefined): boolean => messages.some(({ clientId }) => id && clientId === id);
      // A turn that was lost or failed to start may not be in the thread at all.
      if (found || has(clientIds.previous)) {
        const fork = await codex.forkThread(threadId, { cwd, isolate: false, params: { lastTurnId: turn.id } });
        await fork.close();
        return fork.id;
      }
      found = clientIds.last === undefined ? messages.length > 0 : has(clientIds.last);
      if (++seen > MAX_TURNS) break;
    }
  } catch (error) {
    // Codex refuses to fork at a turn that a crash left unfinished.
    if (!isUnusable(error) && (error as CodexError).code !== "rpc_error") throw error;
  }
  return undefined;
}
