import type { CodexError } from "@codex-harness/protocol";
import type { Codex, Thread } from "@codex-harness/runtime";
import { type PendingBranch, startBranch } from "@codex-harness/supervision";
import type { Transcript } from "../ledger/transcript.js";
import { known, seedFrom } from "../prompt/seed.js";
import { sentAtStart } from "../prompt/sync.js";
import { type Binding, type Branch, withThread } from "../state/binding.js";
import { hasOnlyHeader } from "../tools/rollout.js";
import type { Toolbox } from "../tools/toolbox.js";
import type { CodexParts, ThreadOwner } from "./parts.js";
import { isUnusable } from "./thread-faults.js";
import type { OpenOptions } from "./thread-setup.js";

export interface Opening extends ThreadOwner, Pick<CodexParts, "threads"> {
  codex: Codex;
  toolbox: Toolbox;
  options: OpenOptions;
  /** The id of a turn that has begun. */
  attachTo?: string;
}

/** Opens the bound thread, or else starts one and binds it. */
export async function openThread(opening: Opening): Promise<Thread> {
  const bound = await opening.binding.read();
  const { branch } = bound;
  const { codex, options, attachTo: turnId } = opening;
  if (turnId) return codex.resumeThread(bound.thread?.id ?? "", { ...options, runningTurn: "attach", turnId });
  if (branch?.pending) return startAsBranch(opening, { ...branch, pending: branch.pending });
  return (await resume(opening, bound)) ?? start(opening, bound);
}

/** It is one write, so the transcript has all of the history or none. A crash can come before it. */
export async function copyHistory(transcript: Transcript, { messages }: PendingBranch): Promise<void> {
  if ((await transcript.size()) === 0)
    await transcript.append(messages.map(({ role: type, text }) => ({ type, text })));
}

/** Resolves to nothing when a new thread is needed. */
async function resume(opening: Opening, bound: Binding): Promise<Thread | undefined> {
  const { codex, toolbox, options, calls, binding } = opening;
  const { thread, branch } = bound;
  if (!thread) return undefined;
  const about = { threadId: thread.id, replaced: !branch && opening.threads.replaceThreads };
  if (!(await toolbox.matches(thread, codex, options.signal))) {
    calls.notify({ type: "toolsChanged", ...about });
    if (about.replaced) return undefined;
  } else if (thread.tools !== toolbox.fingerprint) {
    await binding.update((now) => ({ thread: now.thread && { ...now.thread, tools: toolbox.fingerprint } }));
  }
  try {
    // A newer Codex lists turns from its index, which outlasts the file.
    const isCut = thread.hadTurn && (await hasOnlyHeader(codex, thread.id, options.signal));
    const resumed = await codex.resumeThread(thread.id, options);
    if (!thread.hadTurn || (!isCut && (await hasTurns(codex, thread.id)))) return resumed;
    // Codex resumes a rollout that has lost all but its first line.
    calls.notify({ type: "threadGone", ...about });
    return about.replaced ? void (await resumed.close()) : resumed;
  } catch (error) {
    const isHeldByOldOwner = (error as CodexError).code === "thread_held" && opening.rollouts && !branch;
    if (isHeldByOldOwner) return forkOf(opening, thread);
    if (!isUnusable(error)) throw error;
    // Codex saves a thread with its first turn, so one that had none is missing without any loss.
    if (!branch && !(await hasHadTurn(opening.transcript, bound))) return undefined;
    calls.notify({ type: "threadGone", ...about });
    if (about.replaced) return undefined;
    throw error;
  }
}

/** A frozen host stays subscribed, and Codex then keeps its hooks and limits in place of ours. */
async function forkOf({ codex, options, binding }: Opening, source: NonNullable<Binding["thread"]>): Promise<Thread> {
  const fork = await codex.forkThread(source.id, { cwd: options.cwd, isolate: false, signal: options.signal });
  await fork.close();
  await binding.update((old) => withThread(old, { ...source, id: fork.id }));
  return codex.resumeThread(fork.id, options);
}

async function hasTurns(codex: Codex, threadId: string): Promise<boolean> {
  const page = await codex
    .request("thread/turns/list", { threadId, limit: 1 }, { needs: ["data"] })
    .catch(() => undefined);
  return page?.data.length !== 0;
}

/** A binding from the first release does not say, but an answer in the transcript does. */
async function hasHadTurn(transcript: Transcript, { thread, seedFrom: from }: Binding): Promise<boolean> {
  if (thread?.hadTurn !== undefined) return thread.hadTurn;
  for await (const { type } of known(transcript.newestFirst(), from)) if (type !== "user") return true;
  return false;
}

async function start(opening: Opening, { seedFrom: from }: Binding): Promise<Thread> {
  const { codex, transcript, threads, calls, options } = opening;
  const seed = await seedFrom(transcript.newestFirst(), {
    from,
    maxBytes: threads.maxSeedBytes,
    redact: calls.log.redact,
  });
  const thread = await codex.startThread(withTools(opening));
  return bind(opening, thread, async () => {
    // The seed goes in as the user's text, so that old tool results gain no authority.
    const items = [{ type: "message", role: "user", content: [{ type: "input_text", text: seed }] }];
    if (seed) await codex.request("thread/inject_items", { threadId: thread.id, items }, { signal: options.signal });
    return {};
  });
}

async function startAsBranch(
  opening: Opening,
  { pending, ...branch }: Branch & { pending: PendingBranch },
): Promise<Thread> {
  await copyHistory(opening.transcript, pending);
  const save = (now: PendingBranch): Promise<void> =>
    opening.binding.update(() => ({ branch: { ...branch, pending: now } }));
  const { thread, sourceModel } = await startBranch(opening.codex, pending, { thread: withTools(opening), save });
  await bind(opening, thread, async () => ({ branch }));
  if (sourceModel && sourceModel !== thread.model)
    opening.calls.notify({ type: "modelChanged", from: sourceModel, to: thread.model });
  return thread;
}

function withTools({ options, toolbox, rollouts }: Opening) {
  // Every supported Codex reads a legacy rollout, whichever wrote it.
  const portable = rollouts && ({ historyMode: "legacy" } as const);
  return { ...options, params: { ...options.params, ...portable, dynamicTools: toolbox.specs } };
}

/** Binds a new thread once `finish` has readied it. A thread that could not be bound is let go. */
async function bind(
  { binding, toolbox, options }: Opening,
  thread: Thread,
  finish: () => Promise<Partial<Binding>>,
): Promise<Thread> {
  try {
    const changes = await finish();
    const bound = {
      id: thread.id,
      tools: toolbox.fingerprint,
      told: sentAtStart(options.params?.developerInstructions ?? ""),
      hadTurn: false,
    };
    await binding.update((old) => ({ ...withThread(old, bound), ...changes }));
    return thread;
  } catch (error) {
    await thread.close();
    throw error;
  }
}
