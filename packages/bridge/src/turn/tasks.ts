// The jobs that need a conversation to themselves, and not the model. Each is safe to do again after a crash.
import { CodexError } from "@codex-harness/protocol";
import { internalsOf, threadWithout } from "@codex-harness/runtime/internal";
import type { Undone } from "../api/conversation.js";
import { ALL, newestFirst } from "../ledger/transcript.js";
import type { TurnProfile } from "../profile/profiles.js";
import { known } from "../prompt/seed.js";
import type { Command } from "../state/commands.js";
import type { BoundThread } from "../state/state.js";
import { ownHome } from "../store/own-home.js";
import { type Erasure, eraseFrom, removeFiles } from "../thread/erasures.js";
import { noteThread, travels } from "../thread/opening.js";
import { RolloutKeeper, restoreRollout } from "../thread/rollout.js";
import type { Workbench } from "./services.js";
import { lastRecordsOf } from "./tool-calls.js";

export const LOCKED_FOR_BRANCHES = { reseed: "A new thread", reset: "A reset", forget: "Forgetting", undo: "Undoing" };

const profileOf = ({ services, calls, ledger }: Workbench): Promise<TurnProfile> =>
  services.profiles.resolve(calls, [ledger.state.settings]);

/** Resolves to the command's value. `held` is the work of a `hold`, which only its poster has. */
export async function runTask(
  bench: Workbench,
  command: Command,
  held: (() => Promise<void>) | undefined,
): Promise<unknown> {
  const { ledger, thread, services } = bench;
  const { type } = command;
  // A branch may have got its thread since the task was posted. One that has none can only be forgotten.
  if (type in LOCKED_FOR_BRANCHES && (type !== "forget" || ledger.state.thread))
    await services.supervised.requireUnlocked(
      ledger.state,
      LOCKED_FOR_BRANCHES[type as keyof typeof LOCKED_FOR_BRANCHES],
    );
  switch (command.type) {
    case "stop":
      return thread.current && internalsOf(thread.current.thread).stopLeftovers();
    case "hold":
      if (!held) throw new CodexError("action_refused", "The conversation is held by another host.");
      await thread.letGo();
      return held();
    case "branch": {
      const { thread: bound, branch, entries } = ledger.state;
      if (bound || branch || entries > 0)
        throw new CodexError("action_refused", "The conversation is in use. Give the branch a new id.");
      ledger.apply({ type: "changed", changes: { branch: command.branch } });
      const history = command.branch.pending.messages.map(({ role, text }) => ({ type: role, text }));
      return void ledger.apply({ type: "recorded", entries: history });
    }
    case "undo":
      return undo(bench);
    case "forget":
      return forget(bench);
    default:
      await leaveThread(bench);
      ledger.apply({ type: "bound", thread: undefined });
      ledger.apply({
        type: "changed",
        changes: { branch: undefined, ...(type === "reset" && { seedFrom: ledger.state.entries }) },
      });
      if (type === "reset") ledger.stage({ remove: [{ kind: "allowed" }] });
      return undefined;
  }
}

/** Stops a turn that runs on a shared server with nobody to follow it. If that fails, the thread's next resume does it. */
export async function sweep(bench: Workbench): Promise<void> {
  const { ledger, thread, calls } = bench;
  await ledger.fence();
  await profileOf(bench)
    .then((profile) => thread.sweep(profile, ledger.state.mayRunOn?.turnId))
    .catch((error) => calls.log.failure("Stopping a turn that was cut", error));
  ledger.apply({ type: "changed", changes: { mayRunOn: undefined } });
}

/** Lets go of the thread for good, and of all that it left running. */
async function leaveThread(bench: Workbench): Promise<void> {
  await bench.thread.letGo({ forGood: true });
  await lastRecordsOf(bench);
}

async function forget(bench: Workbench): Promise<void> {
  const { ledger, thread, calls, services } = bench;
  await leaveThread(bench);
  const threads = await ledger.records({ kind: "thread", limit: ALL });
  const erasure: Erasure = {
    folder: ledger.state.folder,
    threads: threads.map(({ name, value }) => ({ id: name, ...(value as object) })),
  };
  const eraseHere = async (): Promise<void> => {
    const profile = await profileOf(bench);
    const { url, codexHome = url === undefined ? ownHome() : undefined } = profile.server;
    if (codexHome)
      await removeFiles(codexHome, { ...erasure, threads: services.places.count > 0 ? [] : erasure.threads });
    if (services.places.count === 0) return;
    const { codex, release } = await thread.lease(profile);
    await eraseFrom(codex, erasure).finally(release);
  };
  // The store's note of the erasure has each host do what fails here.
  if (erasure.folder || threads.length > 0)
    await eraseHere().catch((error) => calls.log.failure("Erasing a thread", error));
  await ledger.fence();
  ledger.apply({ type: "forgotten", threads });
  await ledger.commit();
}

/** Takes out the last turn that had a message of the user's, and whatever came after it. */
async function undo(bench: Workbench): Promise<Undone> {
  const { ledger } = bench;
  let last: { turn: string | undefined; index: number } | undefined;
  let previous: string | undefined;
  for await (const { type, turn, index } of known(newestFirst(ledger), ledger.state.seedFrom)) {
    if (type === "note") continue;
    // The first release marked no turns, and there one begins at the last message.
    if (last && (turn === undefined || last.turn === undefined || (turn !== last.turn && type === "user"))) {
      previous = turn;
      break;
    }
    if (last ? turn === last.turn : type === "user") last = { turn, index };
  }
  if (!last) return { undone: false, text: "There is no turn to undo." };

  await leaveThread(bench);
  const { thread } = ledger.state;
  const fork = thread && (await forkWithout(bench, thread, { last: last.turn, previous, from: last.index }));
  // From here to the task's result nothing waits, so that one commit holds it all.
  ledger.apply({ type: "bound", thread: fork });
  const text = "The last turn is undone. Files that it changed, and anything that its tools did, stay as they are.";
  ledger.apply({ type: "recorded", entries: [{ type: "undo", from: last.index, text }] });
  return { undone: true, text };
}

async function forkWithout(
  bench: Workbench,
  source: BoundThread,
  { from, ...turns }: { last: string | undefined; previous: string | undefined; from: number },
): Promise<BoundThread | undefined> {
  const { ledger } = bench;
  const { codex, release } = await bench.thread.lease(await profileOf(bench));
  try {
    if (travels(codex, bench)) await restoreRollout(ledger, codex, source);
    const fork = await threadWithout(codex, source.id, turns);
    if (!fork) return undefined;
    noteThread(bench, codex, fork.id);
    // The turn may have carried instructions, so the next one must assume nothing.
    const told = { turn: source.told?.turn && "unsure" };
    const bound = { id: fork.id, tools: source.tools, hadTurn: true, told, noted: Math.min(source.noted ?? 0, from) };
    if (!fork.path || !travels(codex, bench)) return bound;
    const keeper = await RolloutKeeper.of(ledger, codex.codexHome, bound, fork.path);
    await keeper.catchUp();
    return { ...bound, rollout: keeper.files };
  } finally {
    release();
  }
}
