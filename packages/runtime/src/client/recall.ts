import type { CodexError, Sandbox } from "@codex-harness/protocol";
import { isIsolated } from "../confinement/options.js";
import type { Link } from "../link/link.js";
import { detailOf } from "../sandbox/resolve.js";
import { readTold, type Told } from "../thread/briefing.js";
import type { Lane } from "../thread/lane.js";
import type { ThreadOptions } from "../thread/options.js";

/** What a resume or a fork takes over from the thread. */
export interface Recalled {
  cwd?: string;
  /** Of its rollout. */
  path?: string;
  told: Told;
}

const MISSING = ["thread_not_found", "thread_archived", "rpc_error"];

/** Why a thread cannot be read is for the resume or the fork to say. */
export async function recall(
  link: Link,
  threadId: string,
  open: Lane | undefined,
  signal?: AbortSignal,
): Promise<Recalled> {
  if (open?.told) return { cwd: open.cwd, path: open.rolloutPath, told: open.told };
  const read = await link.connection
    .request("thread/read", { threadId }, { signal, needs: [] })
    .catch((error: CodexError) => {
      if (!MISSING.includes(error.code)) throw error;
    });
  const { cwd, path } = read?.thread ?? {};
  return { cwd, path: path ?? undefined, told: path ? await readTold(link, path) : { notes: {} } };
}

/** Saying nothing lifts no limit on reads. */
export function withLimits({ sandbox, isolate }: Pick<ThreadOptions, "sandbox" | "isolate">, { notes }: Told): Sandbox {
  const given = detailOf(sandbox);
  // These roots widened an isolated thread, and would narrow any other.
  const keepsRoots = !notes.isolated || isIsolated({ isolate }, given);
  const { denyRead = notes.denyRead, readableRoots = keepsRoots ? notes.readableRoots : undefined } = given;
  return { ...given, denyRead, readableRoots } as Sandbox;
}
