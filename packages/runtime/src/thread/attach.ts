import type { ThreadResumeResponse, Turn } from "@codex-harness/protocol";
import { paged } from "../link/pages.js";
import { descendantsOf } from "./descendants.js";
import type { Lane } from "./lane.js";
import type { Opening } from "./opening.js";
import { resume } from "./reopen.js";
import type { Router } from "./router.js";
import { isReview, isShadowOf } from "./stored-turns.js";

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
  const isActive = opened.thread.status.type === "active";
  const found = listed && snapshot && runningOf(listed, snapshot, isActive);
  const running = found && (await router.catchUp(lane, opened.thread, found));

  if (running) {
    lane.markBusy(running.id);
    if (!lane.link.local) await joinSubAgents(router, lane);
  } else if (snapshot?.status === "inProgress" && snapshot.id !== wanted) lane.markBusy(snapshot.id);
  const unknown: Turn | undefined = turnId === undefined ? undefined : { id: turnId, items: [], status: "interrupted" };
  // Without an id, a turn that was over before we came could be any older one.
  const wasRunning = turnId !== undefined || isActive || Boolean(listed?.completedAt);
  return { opened, turn: running ?? (wasRunning ? (listed ?? unknown) : undefined) };
}

/** While a review runs, Codex can report its two turns as interrupted and as completed. */
function runningOf(listed: Turn, snapshot: Turn, isActive: boolean): Turn | undefined {
  if (listed.id !== snapshot.id)
    return isActive && !listed.completedAt && isShadowOf(listed, snapshot)
      ? { ...snapshot, status: "inProgress" }
      : undefined;
  const runs = listed.status === "inProgress" || (isActive && listed.status === "interrupted" && !listed.completedAt);
  return runs ? { ...listed, status: "inProgress", items: snapshot.items } : undefined;
}

/** For the shadow of a review that has ended, it is the review. */
async function findTurn({ link, threadId }: Lane, id: string): Promise<Turn | undefined> {
  const turns = paged((cursor) =>
    link.connection.request("thread/turns/list", { threadId, cursor, limit: 5, itemsView: "full" }),
  );
  let [found, newer]: (Turn | undefined)[] = [];
  for await (const turn of turns) {
    // Codex 0.146.0 lists the review before its shadow, and a newer one after it.
    if (found) return endedReviewOf(found, newer, turn) ?? found;
    if (turn.id !== id) newer = turn;
    else if (turn.completedAt) return turn;
    else found = turn;
  }
  return found && (endedReviewOf(found, newer) ?? found);
}

function endedReviewOf(turn: Turn, newer?: Turn, older?: Turn): Turn | undefined {
  // Where a review comes after its shadow, it also has a message.
  const isOwn = older && isReview(older) && !older.items.some(({ type }) => type === "agentMessage");
  return [newer, isOwn ? older : undefined].find((one) => one?.completedAt && isShadowOf(one, turn));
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
