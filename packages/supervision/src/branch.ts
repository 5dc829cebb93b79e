import { randomUUID } from "node:crypto";
import { CodexError, type ThreadStartParams } from "@codex-harness/protocol";
import type { Codex, Thread, ThreadOptions } from "@codex-harness/runtime";
import { openingParams } from "@codex-harness/runtime/internal";
import { allThreads, readThread } from "./catalog.js";
import { type History, type HistoryMessage, type HistoryOptions, readHistory } from "./history.js";
import { obstacle } from "./session.js";

/** A branch that has not been started. It is plain JSON: store it before `startBranch`, and again at each `save`. */
export interface PendingBranch extends History {
  lastTurnId: string;
  /** Marks this branch's forks, so that one whose id was never saved can be told from anybody else's. */
  token: string;
  /** Whether a fork may have been made. */
  attempted?: boolean;
  /** A thread from an attempt that did not finish. */
  unfinishedThreadId?: string;
}

export interface StartBranchOptions {
  /** The host's own folder, policy and tools. The model and provider come from Codex. */
  thread: Omit<ThreadOptions<ThreadStartParams>, "model" | "effort">;
  /** Must have stored the branch when it resolves. */
  save(branch: PendingBranch): Promise<void>;
}

export interface StartedBranch {
  /** Store its id in place of the pending branch before its first turn. */
  thread: Thread;
  /** The model of the source's last turn, where that can be read. It may differ from the thread's. */
  sourceModel: string | undefined;
}

/** Takes a snapshot of a thread that nobody is known to be running. It starts nothing. */
export async function planBranch(codex: Codex, threadId: string, options: HistoryOptions = {}): Promise<PendingBranch> {
  const refuse = (why: string): CodexError =>
    new CodexError("action_refused", `Thread ${threadId} cannot be continued. ${why}`);
  const why = obstacle(await readThread(codex, threadId, options.signal));
  if (why) throw refuse(why);
  const { lastTurnId, ...history } = await readHistory(codex, threadId, options);
  if (!lastTurnId || history.messages.length === 0) throw refuse("None of its turns has ended.");
  return { ...history, lastTurnId, token: randomUUID() };
}

/**
 * Starts the branch's own thread, with the history in it. The source is never resumed. After a crash at any
 * point, call it again with what was last saved: it first clears away what the earlier attempt left.
 */
export async function startBranch(
  codex: Codex,
  branch: PendingBranch,
  { thread: options, save }: StartBranchOptions,
): Promise<StartedBranch> {
  const { signal } = options;
  const { threadId, lastTurnId, unfinishedThreadId } = branch;
  // This folder need not exist. It marks the fork in the catalog, and keeps it from loading a project's settings.
  const cwd = `${codex.codexHome}/codex-harness-branch-${branch.token}`;
  const archive = (id: string): Promise<unknown> => codex.request("thread/archive", { threadId: id }).catch(unlessGone);

  // An injection cannot be read back, so a thread that may have had one is not used.
  if (unfinishedThreadId)
    await codex.request("thread/delete", { threadId: unfinishedThreadId }, { signal }).catch(unlessGone);
  // Through the whole catalog, since some versions of Codex leave a fork out of their own list.
  if (branch.attempted) for await (const one of allThreads(codex, signal)) if (one.cwd === cwd) await archive(one.id);
  const attempt = { ...branch, attempted: true };
  await save(attempt);

  const params = { ...openingParams({}), threadId, lastTurnId, cwd, excludeTurns: true };
  const fork = await codex.request("thread/fork", params, { needs: ["thread.id", "model", "modelProvider"] });
  let thread: Thread | undefined;
  try {
    const { model, modelProvider } = fork;
    thread = await codex.startThread({ ...options, params: { ...options.params, model, modelProvider } });
    await save({ ...attempt, unfinishedThreadId: thread.id });
    await codex.request("thread/inject_items", { threadId: thread.id, items: branch.messages.map(toItem) }, { signal });
    await archive(fork.thread.id);
    return { thread, sourceModel: await lastModelOf(codex, threadId).catch(() => undefined) };
  } catch (error) {
    await Promise.allSettled([thread?.close(), archive(fork.thread.id)]);
    throw error;
  }
}

function toItem({ role, text }: HistoryMessage): object {
  if (role === "user") return { type: "message", role, content: [{ type: "input_text", text }] };
  return { type: "message", role, content: [{ type: "output_text", text }], phase: "final_answer" };
}

/** Only a resume would report it, so it is read from the thread's own record. */
async function lastModelOf(codex: Codex, threadId: string): Promise<string | undefined> {
  const { path } = await readThread(codex, threadId);
  if (!path) return undefined;
  const rollout = Buffer.from((await codex.request("fs/readFile", { path })).dataBase64, "base64");
  const at = rollout.lastIndexOf('"type":"turn_context"');
  if (at < 0) return undefined;
  return JSON.parse(rollout.toString("utf8", rollout.lastIndexOf("\n", at) + 1, rollout.indexOf("\n", at))).payload
    .model;
}

function unlessGone(error: CodexError): void {
  if (error.code !== "thread_not_found") throw error;
}
