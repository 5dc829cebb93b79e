import type { CodexError } from "@codex-harness/protocol";
import { scratchRemoved } from "../confinement/site.js";
import type { Lane } from "./lane.js";
import type { Router } from "./router.js";
import { unload } from "./unload.js";

/**
 * Stops a thread's turns and lets go of it. Only a thread that `isOurs` has its commands and MCP servers ended,
 * since on a shared server they may be another client's.
 */
export async function closeThread(
  router: Router,
  lane: Lane,
  { isOurs, unsaved, unload: always = false }: { isOurs: boolean; unsaved: boolean; unload?: boolean },
): Promise<void> {
  const { link, threadId } = lane;
  await Promise.all(lane.turns.map((turn) => turn.interrupt()));
  if (!router.isOpen(lane) || link.connection.signal.aborted) return;
  if (isOurs) await lane.stopLeftovers();
  router.close(lane);
  await release(lane, async () => {
    await scratchRemoved(link);
    await unsubscribe(lane, threadId);
    // Codex would keep them for up to half an hour.
    const hasLeftovers = always || router.warnings.hasMcpServers(threadId) || lane.stoppedSubAgents;
    if (!isOurs || !hasLeftovers || !lane.rolloutPath) return;
    await unload(link, threadId).catch((error: CodexError) => {
      if (error.code !== "thread_not_found" || !unsaved) throw error;
      return link.connection.request("thread/delete", { threadId }, { needs: [] });
    });
  });
}

/** Lets go of a thread and leaves all of it running. */
export async function detachThread(router: Router, lane: Lane): Promise<void> {
  await lane.detach();
  if (!router.isOpen(lane) || lane.link.connection.signal.aborted) return;
  const threadIds = [lane.threadId, ...(await router.subAgentsOf(lane)).keys()];
  await release(lane, () => Promise.all(threadIds.map((id) => unsubscribe(lane, id))));
  // The lane closes last. Once it has, we would refuse the thread's requests, which are for the next client to answer.
  router.close(lane);
}

function unsubscribe({ link }: Lane, threadId: string): Promise<unknown> {
  return link.connection.request("thread/unsubscribe", { threadId }, { needs: [], timeoutMs: link.interruptGraceMs });
}

async function release({ link, threadId }: Lane, steps: () => Promise<unknown>): Promise<void> {
  await link
    .changeThread(threadId, steps)
    .catch((error) => link.connection.log.failure("Letting go of a thread", error));
}
