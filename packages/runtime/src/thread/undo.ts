import type { CodexError } from "@codex-harness/protocol";
import type { Connection } from "@codex-harness/transport";
import { paged } from "../link/pages.js";

/** How far back the last message of the user's may lie, behind heartbeats and compactions. */
const MAX_TURNS = 200;

/**
 * A stored thread that holds this one's history without the last turn of the user's. It is a fork, since a newer
 * Codex cannot roll a thread back. Nothing means that only a new thread will do.
 * `clientIds` name the message that began that turn and the one before, where they are known.
 */
export async function threadWithout(
  codex: Pick<Connection, "request"> & { codexHome: string },
  threadId: string,
  clientIds: { last: string | undefined; previous: string | undefined },
): Promise<{ id: string; path?: string | null } | undefined> {
  let [found, seen, newest] = [false, 0, ""];
  try {
    for await (const turn of paged((cursor) => codex.request("thread/turns/list", { threadId, cursor, limit: 10 }))) {
      const messages = turn.items.filter((item) => item.type === "userMessage");
      const has = (id: string | undefined): boolean => messages.some(({ clientId }) => id && clientId === id);
      newest ||= turn.id;
      // A turn that was lost or failed to start may not be in the thread at all.
      if (found || has(clientIds.previous)) {
        const idle = { cwd: codex.codexHome, sandbox: "read-only", config: { "features.goals": false } } as const;
        const lastTurnId = found ? turn.id : newest;
        const { thread } = await codex.request("thread/fork", { ...idle, threadId, lastTurnId, excludeTurns: true });
        await codex.request("thread/unsubscribe", { threadId: thread.id }, { needs: [] });
        return thread;
      }
      found = clientIds.last === undefined ? messages.length > 0 : has(clientIds.last);
      if (++seen > MAX_TURNS) break;
    }
  } catch (error) {
    // Codex refuses to fork at a turn that a crash left unfinished.
    if (!["rpc_error", "thread_not_found", "thread_archived"].includes((error as CodexError).code)) throw error;
  }
  return undefined;
}
