import type { Undone } from "../api/conversation.js";
import type { Session } from "../codex/session.js";
import type { Supervised } from "../codex/supervised.js";
import { threadWithout } from "../codex/undo.js";
import type { Approvals } from "../decisions/approvals.js";
import type { Claim } from "../ledger/claim.js";
import type { TurnProfile } from "../profile/profiles.js";
import { known } from "../prompt/seed.js";
import { withThread } from "../state/binding.js";
import type { HostCalls } from "../telemetry/host-calls.js";
import type { ToolCalls } from "./live-turn.js";
import type { WorkCell } from "./work-cell.js";

export interface TaskParts {
  cell: WorkCell;
  claim: Claim;
  calls: HostCalls;
  session: Session;
  supervised: Supervised;
  approvals: Approvals;
  toolCalls: ToolCalls;
  profile(): Promise<TurnProfile>;
}

const WHAT = { reseed: "A new thread", reset: "A reset", forget: "Forgetting", undo: "Undoing" };

/** Refuses a task that would cut a branch from its thread. */
export async function requireAllowed(
  { claim, supervised }: Pick<TaskParts, "claim" | "supervised">,
  type: keyof typeof WHAT,
): Promise<void> {
  // Forgetting is the way out of a damaged binding, and of a branch that has no thread to archive.
  const bound = await claim.binding
    .read()
    .catch((error) => (type === "forget" && error.code === "store_damaged" ? undefined : Promise.reject(error)));
  if (bound && (type !== "forget" || bound.thread)) await supervised.requireUnlocked(bound, WHAT[type]);
}

/** Lets go of the thread for good, and of all that it left running. */
async function leaveThread(parts: TaskParts, type: keyof typeof WHAT): Promise<void> {
  const { session, calls, toolCalls, claim, profile } = parts;
  // A branch may have got its thread since the task was posted.
  await requireAllowed(parts, type);
  if (!session.isOpen) await session.sweep(profile).catch((error) => calls.log.failure("Stopping a lost turn", error));
  await session.letGo({ forGood: true });
  await toolCalls.end();
  await claim.transcribed();
}

export async function reseed(parts: TaskParts): Promise<void> {
  await leaveThread(parts, "reseed");
  await parts.claim.binding.update((old) => ({ ...withThread(old, undefined), branch: undefined }));
}

export async function reset(parts: TaskParts): Promise<void> {
  const { claim, approvals, calls } = parts;
  await leaveThread(parts, "reset");
  approvals.forget(calls.conversationId);
  const seedFrom = await claim.transcript.size();
  await claim.binding.update((old) => ({ ...withThread(old, undefined), branch: undefined, seedFrom }));
}

export async function forget(parts: TaskParts): Promise<void> {
  const { claim, cell, approvals, calls } = parts;
  await leaveThread(parts, "forget");
  approvals.forget(calls.conversationId);
  await Promise.all([claim.erase(), cell.apply({ type: "forgotten" }).committed]);
}

/** Takes out the last turn that had a message of the user's, and whatever came after it. */
export async function undo(parts: TaskParts): Promise<Undone> {
  const { claim, cell, session } = parts;
  await requireAllowed(parts, "undo");
  await claim.transcribed();
  const jobId = cell.work.running?.job.id;
  // An earlier owner may have done it, and ended before it could say so.
  const [latest] = (await claim.transcript.page({ limit: 1 })).entries;
  if (latest?.type === "undo" && latest.turn === jobId) return { undone: true, text: latest.text };
  const bound = await claim.binding.read();
  let last: { turn: string | undefined; index: number } | undefined;
  let previous: string | undefined;
  for await (const { type, turn, index } of known(claim.transcript.newestFirst(), bound.seedFrom)) {
    // The first release marked no turns, and there one begins at the last message.
    if (last && (turn === undefined || last.turn === undefined || (turn !== last.turn && type === "user"))) {
      previous = turn;
      break;
    }
    if (last ? turn === last.turn : type === "user") last = { turn, index };
  }
  if (!last) return { undone: false, text: "There is no turn to undo." };

  await leaveThread(parts, "undo");
  const { thread } = bound;
  let id: string | undefined;
  if (thread) {
    const profile = await parts.profile();
    const { codex, release } = await session.lease(profile, bound);
    try {
      await session.travelling(codex, thread.id, bound)?.restore();
      id = await threadWithout(codex, thread.id, { last: last.turn, previous }, profile.cwd);
      // The old thread is still the bound one.
      await session.travelling(codex, id, bound)?.save({ keepOthers: true });
    } finally {
      release();
    }
  }
  // The turn may have carried instructions, so the next one must assume nothing.
  const fork =
    thread && id ? { ...thread, id, told: { thread: "unsure", turn: thread.told?.turn && "unsure" } } : undefined;
  await claim.binding.update((old) => withThread(old, fork));
  const text = "The last turn is undone. Files that it changed, and anything that its tools did, stay as they are.";
  cell.apply({ type: "recorded", entries: [{ type: "undo", from: last.index, text, turn: jobId }] });
  await claim.transcribed();
  return { undone: true, text };
}
