import type { ThreadResumeResponse, Turn } from "@codex-harness/protocol";
import { paged } from "../link/pages.js";
import { descendantsOf } from "./descendants.js";
import type { Lane } from "./lane.js";
import type { Opening } from "./opening.js";
import { resume } from "./reopen.js";
import type { Router } from "./router.js";

// Only the resume's own reply has the items that are still open, which an approval refers to.
const LAST_TURN = { initialTurnsPage: { limit: 1, itemsView: "full" } } as const;

/** Resumes a thread without disturbing it, and finds the turn with this id, or else the one that runs. */
export async function attach(
  router: Router,
  lane: Lane,
  { opening, turnId }: { opening: Opening; turnId: string | undefined },
): Promise<{ opened: ThreadResumeResponse; turn: Turn | undefined }> {
  const opened = await lane.link.changeThread(lane.threadId, () => resume(lane, { ...opening, ...LAST_TURN }));
  const snapshot = opened.initialTurnsPage?.data[0];
  const wanted =
    turnId ?? (snapshot && (snapshot.status === "inProgress" || !snapshot.completedAt) ? snapshot.id : undefined);
  // A resume that races the end of a turn can misreport it, and the list does not.
  const listed = wanted === undefined ? undefined : await findTurn(lane, wanted);
  const running =
    listed?.status === "inProgress" && snapshot?.id === listed.id
      ? await router.catchUp(lane, opened.thread, { ...listed, items: snapshot.items })
      : undefined;

  if (running) {
    lane.markBusy(running.id);
    if (!lane.link.local) await joinSubAgents(router, lane);
  } else if (snapshot?.status === "inProgress" && snapshot.id !== wanted) lane.markBusy(snapshot.id);
  const unknown: Turn | undefined = turnId === undefined ? undefined : { id: turnId, items: [], status: "interrupted" };
  // Without an id, a turn that was over before we came could be any older one.
  const wasRunning = turnId !== undefined || opened.thread.status.type === "active" || Boolean(listed?.completedAt);
  return { opened, turn: running ?? (wasRunning ? (listed ?? unknown) : undefined) };
}

async function findTurn({ link, threadId }: Lane, id: string): Promise<Turn | undefined> {
  const turns = paged((cursor) =>
    link.connection.request("thread/turns/list", { threadId, cursor, limit: 5, itemsView: "full" }),
  );
  for await (const turn of turns) if (turn.id === id) return turn;
  return undefined;
}

/** A sub-agent's events and requests come only to a client that has resumed it. */
async function joinSubAgents(router: Router, lane: Lane): Promise<void> {
  const { connection } = lane.link;
  try {
    for (const { id: threadId, path, status } of await descendantsOf(connection, lane.threadId)) {
      if (status.type !== "active") continue;
      const turn = (await connection.request("thread/resume", { threadId, excludeTurns: true, ...LAST_TURN }))
        .initialTurnsPage?.data[0];
      if (turn?.status === "inProgress") await router.catchUp(lane, { id: threadId, path }, turn);
    }
  } catch (error) {
    connection.log.failure("Attaching to the thread's sub-agents", error);
  }
}
