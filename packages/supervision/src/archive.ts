import { checkOptions, messageOf } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import type { Codex } from "@codex-harness/runtime";
import { descendantsOf } from "@codex-harness/runtime/internal";
import { readThread } from "./catalog.js";
import { activityOf, obstacle } from "./session.js";

export interface ArchiveOptions {
  /** Your word that no other process runs this thread or its descendants, which Codex cannot tell. */
  confirmNoOtherRunner: boolean;
  signal?: AbortSignal;
}

/** Throws if the host is using any of these threads. Otherwise it calls `archive`, and keeps them unused meanwhile. */
export type ArchiveGuard = (threadIds: string[], archive: () => Promise<void>) => Promise<void>;

/** Codex would archive a running thread and all below it without a word, so every doubt is a refusal. */
export async function archiveThread(
  codex: Codex,
  threadId: string,
  options: ArchiveOptions,
  guard: ArchiveGuard,
): Promise<string[]> {
  const refuse = (why: string, cause?: unknown): CodexError =>
    new CodexError("action_refused", `Thread ${threadId} was not archived. ${why}`, { cause });
  if (options?.confirmNoOtherRunner !== true) {
    throw refuse("Make sure that no other process is running it, and pass confirmNoOtherRunner.");
  }
  checkOptions(options, { confirmNoOtherRunner: "boolean", signal: "signal" }, "archive");
  const { signal } = options;

  async function familyAtRest(): Promise<string[]> {
    const checkTarget = async (): Promise<void> => {
      const why = obstacle(await readThread(codex, threadId, signal));
      if (why) throw refuse(why);
    };
    await checkTarget();
    const below = await descendantsOf(codex, threadId, signal).catch((error) => {
      throw signal?.aborted ? error : refuse(`Its descendants could not all be found. ${messageOf(error)}`, error);
    });
    const busy = below.find((thread) => activityOf(thread) === "active");
    if (busy) throw refuse(`Its descendant ${busy.id} is running a turn.`);
    // The search took a while.
    await checkTarget();
    return [threadId, ...below.map(({ id }) => id)];
  }

  const family = await familyAtRest();
  await guard(family, async () => {
    const now = await familyAtRest();
    if (now.some((id) => !family.includes(id))) throw refuse("It has just spawned another thread.");
    await codex.request("thread/archive", { threadId }, { signal });
  });
  return family;
}
