import type { CodexError } from "@codex-harness/protocol";
import type { Codex, Thread } from "@codex-harness/runtime";
import { type PendingBranch, startBranch } from "@codex-harness/supervision";
import { newestFirst } from "../ledger/transcript.js";
import { known, seedFrom } from "../prompt/seed.js";
import type { Branch } from "../state/branch.js";
import { RUNGS } from "../state/ending.js";
import type { BoundThread } from "../state/state.js";
import { hasOnlyHeader } from "../tools/rollout.js";
import type { Toolbox } from "../tools/toolbox.js";
import { isUnusable } from "./faults.js";
import type { CodexAccess, OpenOptions, Owned } from "./plan.js";
import { restoreRollout } from "./rollout.js";

export interface Opening extends Owned, Pick<CodexAccess, "threads"> {
  codex: Codex;
  toolbox: Toolbox;
  options: OpenOptions;
}

/** Whether the store holds the thread. One in a user's home, or on a server that others share, stays where it is. */
export const travels = (codex: Codex, { ledger }: Owned): boolean => !ledger.state.branch && codex.pid !== undefined;

/** Opens the bound thread, or else starts one and binds it. */
export async function openThread(opening: Opening): Promise<Thread> {
  const { branch, thread, job } = opening.ledger.state;
  if (branch?.pending) return startAsBranch(opening, { ...branch, pending: branch.pending });
  if (thread) return (await resume(opening, thread)) ?? start(opening);
  if (!job?.trial) return start(opening);
  const { original } = job.trial;
  const rung = RUNGS[job.trial.rung] ?? 0;
  const before = original.failed?.from;
  if (rung !== "fork") return start(opening, { share: rung, before });
  if (travels(opening.codex, opening))
    await restoreRollout(opening.ledger, opening.codex, original, opening.options.signal);
  const noted = Math.min(original.noted ?? 0, before ?? Infinity);
  // The turns that are left out may have carried instructions.
  const shorter = { ...original, noted, failed: undefined, told: { turn: original.told?.turn && "unsure" } };
  return forkOf(opening, shorter, original.good?.turnId).catch((error: CodexError) =>
    isUnusable(error) || error.code === "rpc_error" ? start(opening, { share: 1, before }) : Promise.reject(error),
  );
}

/** Notes a thread as the conversation's, so that `forget` finds it. */
export function noteThread({ ledger }: Owned, codex: Codex, threadId: string): void {
  const value = { at: Date.now(), home: codex.pid === undefined ? undefined : codex.codexHome };
  if (!ledger.state.branch) ledger.stage({ records: [{ kind: "thread", name: threadId, index: 0, value }] });
}

/** Resolves to nothing when a new thread is needed. */
async function resume(opening: Opening, thread: BoundThread): Promise<Thread | undefined> {
  const { codex, toolbox, options, calls, ledger } = opening;
  const { branch } = ledger.state;
  const threadId = thread.id;
  const about = { threadId, replaced: !branch && opening.threads.replaceThreads };
  // The store has none of its first turn, which was cut. The home's copy would say that the user stopped that.
  if (travels(codex, opening) && thread.hadTurn === false && !thread.rollout) return undefined;
  if (travels(codex, opening)) await restoreRollout(ledger, codex, thread, options.signal);
  if (!(await toolbox.matches(thread, codex, options.signal))) {
    calls.notify({ type: "toolsChanged", ...about });
    if (about.replaced) return undefined;
  } else if (thread.tools !== toolbox.fingerprint) {
    ledger.apply({ type: "threadChanged", threadId, changes: { tools: toolbox.fingerprint } });
  }
  try {
    // A newer Codex lists turns from its index, which outlasts the file.
    const mayBeCut = thread.hadTurn && !thread.rollout;
    const isCut = mayBeCut && (await hasOnlyHeader(codex, threadId, options.signal));
    const resumed = await codex.resumeThread(threadId, options);
    noteThread(opening, codex, threadId);
    if (!mayBeCut || (!isCut && (await hasTurns(codex, threadId)))) return resumed;
    // Codex resumes a rollout that has lost all but its first line.
    calls.notify({ type: "threadGone", ...about });
    return about.replaced ? void (await resumed.close()) : resumed;
  } catch (error) {
    // A frozen host stays subscribed, and Codex then keeps its hooks and limits in place of ours.
    if ((error as CodexError).code === "thread_held" && ledger.store.isShared && !branch)
      return forkOf(opening, thread);
    if (!isUnusable(error)) throw error;
    // Codex saves a thread with its first turn, so one that had none is missing without any loss.
    if (!branch && !(await hasHadTurn(opening, thread))) return undefined;
    calls.notify({ type: "threadGone", ...about });
    if (about.replaced) return undefined;
    throw error;
  }
}

async function forkOf(opening: Opening, source: BoundThread, lastTurnId?: string): Promise<Thread> {
  const { codex, options } = opening;
  const { personality: _, ...params } = options.params ?? {};
  const fork = await codex.forkThread(source.id, { ...options, params: { ...params, lastTurnId } });
  return bind(opening, fork, { ...source, rollout: undefined });
}

async function hasTurns(codex: Codex, threadId: string): Promise<boolean> {
  const page = await codex
    .request("thread/turns/list", { threadId, limit: 1 }, { needs: ["data"] })
    .catch(() => undefined);
  return page?.data.length !== 0;
}

/** A thread from the first release does not say, but an answer in the transcript does. */
async function hasHadTurn({ ledger }: Owned, { hadTurn }: BoundThread): Promise<boolean> {
  if (hadTurn !== undefined) return hadTurn;
  for await (const { type } of known(newestFirst(ledger), ledger.state.seedFrom)) if (type !== "user") return true;
  return false;
}

async function start(opening: Opening, limits: { share?: number; before?: number } = {}): Promise<Thread> {
  const { codex, ledger, threads, calls, options } = opening;
  const { seedFrom: from, job, entries } = ledger.state;
  const { share = 1, before = job?.from ?? entries } = limits;
  const maxBytes = threads.maxSeedBytes * share;
  const seed =
    before > from && (await seedFrom(newestFirst(ledger), { from, before, maxBytes, redact: calls.log.redact }));
  // Every supported Codex reads a legacy rollout, whichever wrote it.
  const thread = await codex.startThread({ ...options, params: { ...options.params, historyMode: "legacy" } });
  try {
    // The seed goes in as the user's text, so that old tool results gain no authority.
    const items = [{ type: "message", role: "user", content: [{ type: "input_text", text: seed || "" }] }];
    if (seed) await codex.request("thread/inject_items", { threadId: thread.id, items }, { signal: options.signal });
  } catch (error) {
    await thread.close();
    throw error;
  }
  return bind(opening, thread, { noted: before });
}

async function startAsBranch(opening: Opening, { pending, ...branch }: Required<Branch>): Promise<Thread> {
  const { codex, ledger, options, calls } = opening;
  const save = (now: PendingBranch): Promise<void> => {
    ledger.apply({ type: "changed", changes: { branch: { ...branch, pending: now } } });
    return ledger.fence();
  };
  const { thread, sourceModel } = await startBranch(codex, pending, { thread: options, save });
  ledger.apply({ type: "changed", changes: { branch } });
  if (sourceModel && sourceModel !== thread.model)
    calls.notify({ type: "modelChanged", from: sourceModel, to: thread.model });
  return bind(opening, thread, {});
}

function bind(opening: Opening, thread: Thread, from: Partial<BoundThread>): Thread {
  const { ledger, codex, toolbox } = opening;
  ledger.apply({ type: "bound", thread: { tools: toolbox.fingerprint, hadTurn: false, ...from, id: thread.id } });
  noteThread(opening, codex, thread.id);
  return thread;
}
