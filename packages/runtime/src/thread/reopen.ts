import { setTimeout as sleep } from "node:timers/promises";
import { backoffMs, deferred } from "@codex-harness/internal";
import { CodexError, type ThreadResumeParams, type ThreadResumeResponse } from "@codex-harness/protocol";
import { requireProfile } from "../confinement/profile.js";
import { paged } from "../link/pages.js";
import type { Lane } from "./lane.js";
import { type Opening, requestOpening } from "./opening.js";
import { lacksProvider, withHomeProvider } from "./provider.js";
import { takeOver } from "./takeover.js";
import { unload } from "./unload.js";

/** A process that was killed, or a socket that dropped, takes Codex a moment to notice. */
const PATIENCE_MS = 3000;

/**
 * Resumes a thread so that `opening` is really in force. Codex ignores it, without a word, for a thread that it has
 * loaded and that has a subscriber, runs a turn or has failed one. Loading anew also ends the thread's scripts.
 */
export function reopen(lane: Lane, opening: Opening): Promise<ThreadResumeResponse> {
  lane.loadedWith = undefined;
  return lane.link.changeThread(lane.threadId, async () => {
    const stopped = deferred<string | undefined>();
    lane.orphan = stopped.promise;
    try {
      if (lane.stoppedSubAgents && lane.link.local) await unload(lane.link, lane.threadId);
      lane.stoppedSubAgents = false;
      const opened = await resumeUntilLoaded(lane, opening, stopped.resolve);
      requireProfile(opening.permissions, opened);
      lane.loadedWith = opening;
      lane.workspaceRoots = [];
      return opened;
    } finally {
      stopped.resolve(undefined);
    }
  });
}

async function resumeUntilLoaded(
  lane: Lane,
  opening: Opening,
  onTakenOver: (turnId: string | undefined) => void,
): Promise<ThreadResumeResponse> {
  const { link, threadId } = lane;
  const giveUpAt = performance.now() + PATIENCE_MS;
  for (let attempt = 0; ; attempt++) {
    const unloadsBefore = lane.unloads;
    const wasLoaded = await isLoaded(lane);
    const opened = await resume(lane, opening, giveUpAt);
    const status = opened.thread.status?.type;
    if (status === "active") {
      const stoppedTurn = await takeOver(lane);
      onTakenOver(stoppedTurn);
      // Somebody else's turn, or one that a goal began as the thread loaded.
      if (lane.busy) return wasLoaded ? keptByOthers(lane, opening, opened) : opened;
    } else if (!wasLoaded || lane.unloads > unloadsBefore) return opened;

    const patient = link.local || mustApply(opening, opened);
    if (attempt > 1 && (!patient || performance.now() > giveUpAt)) return keptByOthers(lane, opening, opened);
    if (status === "systemError" || (link.local && attempt > 0)) await unload(link, threadId);
    else {
      await link.connection.request("thread/unsubscribe", { threadId }, { needs: [] });
      if (attempt > 0) await sleep(backoffMs(attempt - 1));
    }
  }
}

export async function isLoaded({ link, threadId }: Pick<Lane, "link" | "threadId">): Promise<boolean> {
  for await (const id of paged((cursor) => link.connection.request("thread/loaded/list", { cursor }))) {
    if (id === threadId) return true;
  }
  return false;
}

/** One resume, whose `opening` Codex may ignore. */
export async function resume(
  lane: Lane,
  opening: Opening,
  giveUpAt = performance.now() + PATIENCE_MS,
): Promise<ThreadResumeResponse> {
  const { connection } = lane.link;
  let params: ThreadResumeParams = { excludeTurns: true, ...opening, threadId: lane.threadId };
  for (let attempt = 0; ; attempt++) {
    try {
      return await requestOpening(connection, "thread/resume", params);
    } catch (error) {
      if (!(error instanceof CodexError)) throw error;
      if (error.code === "thread_held" && performance.now() < giveUpAt) await sleep(backoffMs(Math.min(attempt, 2)));
      else if (lacksProvider(error) && !params.modelProvider) {
        params = await withHomeProvider(connection, params, error);
        connection.log.write("warn", `${error.message} It goes on with the home's provider.`);
      } else throw error;
    }
  }
}

/** Whether running on under the thread's old settings would be unsafe. */
function mustApply({ config, cwd, permissions }: Opening, opened: ThreadResumeResponse): boolean {
  const guarded = Object.keys(config ?? {}).some((key) => /^hooks\b/.test(key));
  return guarded || Boolean(permissions) || (typeof cwd === "string" && cwd !== opened.cwd);
}

function keptByOthers(lane: Lane, opening: Opening, opened: ThreadResumeResponse): ThreadResumeResponse {
  const why = `Another client has thread ${lane.threadId} open, so Codex keeps the thread's old settings`;
  if (mustApply(opening, opened)) {
    const message = `${why}, and would ignore this host's hooks, folder and limits on reads. Close it there, or fork it.`;
    throw new CodexError("thread_held", message, { retryable: true });
  }
  lane.link.connection.log.write("warn", `${why}.`);
  return opened;
}
