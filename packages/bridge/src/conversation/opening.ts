import type { Codex, Thread } from "@codex-harness/runtime";
import { type PendingBranch, startBranch } from "@codex-harness/supervision";
import { mirrorHistory } from "../branches/branches.js";
import { project } from "../mirror/projection.js";
import { toldAtStart } from "../prompt/convey.js";
import { type Binding, type Branch, withThread } from "./binding.js";
import type { Scope } from "./scope.js";
import { isUnusable } from "./thread-faults.js";
import type { ThreadSetup } from "./thread-setup.js";

type Options = ThreadSetup["options"];

/** Opens the bound thread, or else starts one and binds it. */
export async function openThread(scope: Scope, codex: Codex, bound: Binding, options: Options): Promise<Thread> {
  const { branch } = bound;
  if (branch?.pending) return startAsBranch(scope, codex, { ...branch, pending: branch.pending }, options);
  return (await resume(scope, codex, bound, options)) ?? start(scope, codex, bound, options);
}

/** Resolves to nothing when a new thread is needed. */
async function resume(
  scope: Scope,
  codex: Codex,
  { thread, branch }: Binding,
  options: Options,
): Promise<Thread | undefined> {
  if (!thread) return undefined;
  const { toolbox, options: bridge } = scope.shared;
  const about = { threadId: thread.id, replaced: !branch && (bridge.replaceThreads ?? true) };
  if (!(await toolbox.matches(thread, codex, options.signal))) {
    scope.notify({ type: "toolsChanged", ...about });
    if (about.replaced) return undefined;
  } else if (thread.tools !== toolbox.fingerprint) {
    await scope.binding.update((now) => ({ thread: now.thread && { ...now.thread, tools: toolbox.fingerprint } }));
  }
  try {
    return await codex.resumeThread(thread.id, options);
  } catch (error) {
    if (!isUnusable(error)) throw error;
    // Codex saves a thread with its first turn, so one that had none is missing without any loss.
    if (!branch && !(await hasHadTurn(scope))) return undefined;
    scope.notify({ type: "threadGone", ...about });
    if (about.replaced) return undefined;
    throw error;
  }
}

async function hasHadTurn({ mirror, binding }: Scope): Promise<boolean> {
  const { seedFrom } = await binding.read();
  for await (const { index, type } of mirror.newestFirst())
    if (index < seedFrom || type !== "user") return index >= seedFrom;
  return false;
}

async function start(scope: Scope, codex: Codex, { seedFrom }: Binding, options: Options): Promise<Thread> {
  const { options: bridge, log } = scope.shared;
  const seed = await project(scope.mirror, {
    from: seedFrom,
    mostBytes: bridge.maxSeedBytes ?? 65_536,
    redact: log.redact,
  });
  const thread = await codex.startThread(withTools(scope, options));
  return bind(scope, thread, options, async () => {
    // As the user's text, so that old tool results gain no authority.
    const items = [{ type: "message", role: "user", content: [{ type: "input_text", text: seed }] }];
    if (seed) await codex.request("thread/inject_items", { threadId: thread.id, items }, { signal: options.signal });
    return {};
  });
}

async function startAsBranch(
  scope: Scope,
  codex: Codex,
  { pending, ...branch }: Branch & { pending: PendingBranch },
  options: Options,
): Promise<Thread> {
  await mirrorHistory(scope, pending);
  const save = (now: PendingBranch): Promise<void> =>
    scope.binding.update(() => ({ branch: { ...branch, pending: now } }));
  const { thread, sourceModel } = await startBranch(codex, pending, { thread: withTools(scope, options), save });
  await bind(scope, thread, options, async () => ({ branch }));
  if (sourceModel && sourceModel !== thread.model)
    scope.notify({ type: "modelChanged", from: sourceModel, to: thread.model });
  return thread;
}

function withTools({ shared }: Scope, options: Options) {
  return { ...options, params: { ...options.params, dynamicTools: shared.toolbox.specs } };
}

/** Binds a new thread once `finish` has readied it. A thread that could not be bound is let go. */
async function bind(
  scope: Scope,
  thread: Thread,
  options: Options,
  finish: () => Promise<Partial<Binding>>,
): Promise<Thread> {
  try {
    const changes = await finish();
    const bound = {
      id: thread.id,
      tools: scope.shared.toolbox.fingerprint,
      told: toldAtStart(options.instructions ?? ""),
    };
    await scope.binding.update((old) => ({ ...withThread(old, bound), ...changes }));
    return thread;
  } catch (error) {
    await thread.close();
    throw error;
  }
}
