import type { CodexError, ThreadForkParams, ThreadForkResponse } from "@codex-harness/protocol";
import { paged } from "../link/pages.js";
import { type Opening, type Requests, requestOpening } from "./opening.js";

/** How far back the last message of the user's may lie, behind heartbeats and compactions. */
const MAX_TURNS = 200;

/** With `beforeTurnId` it rewinds. Each Codex has its own method for doing that in place, for one history mode. */
export function requestFork(
  connection: Requests,
  params: ThreadForkParams & Pick<Opening, "newer">,
): Promise<ThreadForkResponse> {
  return requestOpening(connection, "thread/fork", { excludeTurns: true, ...params });
}

/**
 * A stored thread that holds this one's history without the last turn of the user's. Nothing means that only a new thread will do.
 * `clientIds` name the message that began that turn and the one before, where they are known.
 */
export async function threadWithout(
  codex: Requests & { codexHome: string },
  threadId: string,
  clientIds: { last: string | undefined; previous: string | undefined },
): Promise<{ id: string; path?: string | null } | undefined> {
  let beforeTurnId: string | undefined;
  let seen = 0;
  try {
    for await (const turn of paged((cursor) => codex.request("thread/turns/list", { threadId, cursor, limit: 10 }))) {
      const messages = turn.items.filter((item) => item.type === "userMessage");
      const has = (id: string | undefined): boolean => messages.some(({ clientId }) => id && clientId === id);
      // A turn that was lost or failed to start may not be in the thread at all.
      if (beforeTurnId || has(clientIds.previous)) {
        const idle = { cwd: codex.codexHome, sandbox: "read-only", config: { "features.goals": false } } as const;
        const { thread } = await requestFork(codex, { ...idle, threadId, beforeTurnId });
        await codex.request("thread/unsubscribe", { threadId: thread.id }, { needs: [] });
        return thread;
      }
      if (clientIds.last === undefined ? messages.length > 0 : has(clientIds.last)) beforeTurnId = turn.id;
      if (++seen > MAX_TURNS) break;
    }
  } catch (error) {
    // Codex refuses to fork at a turn that a crash left unfinished.
    if (!["rpc_error", "thread_not_found", "thread_archived"].includes((error as CodexError).code)) throw error;
  }
  return undefined;
}
