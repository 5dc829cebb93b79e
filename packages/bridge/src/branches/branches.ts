import { CodexError } from "@codex-harness/protocol";
import type { Codex, Pool } from "@codex-harness/runtime";
import { isArchived } from "@codex-harness/runtime/internal";
import { type HistoryOptions, type PendingBranch, planBranch } from "@codex-harness/supervision";
import { readThread, withServer } from "@codex-harness/supervision/internal";
import { parseAddress } from "@codex-harness/transport/internal";
import type { Binding, Branch } from "../conversation/binding.js";
import type { Scope, Shared } from "../conversation/scope.js";

/** A branch is served by the supervision connection or not at all. */
export function supervisionPool({ supervision }: Shared): Pool {
  if (supervision) return supervision;
  throw new CodexError("branch_unavailable", "Branches need the bridge's supervision option, which is off.");
}

/** Tells one Codex home, reached in one way, from any other. */
export function connectionName({ options }: Shared, codex: Codex): string {
  const { url, allowInsecure } = options.supervision ?? {};
  return `${codex.codexHome} over ${url === undefined ? "stdio" : parseAddress(url, allowInsecure).name}`;
}

export function checkConnection(shared: Shared, codex: Codex, branch: Branch): void {
  const now = connectionName(shared, codex);
  if (branch.connection === now) return;
  throw new CodexError(
    "branch_unavailable",
    `This branch lives in ${branch.connection}, but supervision now uses ${now}.`,
  );
}

/** Makes an unused conversation a pending branch of a thread. */
export async function beginBranch(
  scope: Scope,
  codex: Codex,
  sourceId: string,
  options: HistoryOptions,
): Promise<void> {
  const { thread, branch } = await scope.binding.read();
  if (thread || branch || (await scope.mirror.size()) > 0) {
    throw new CodexError(
      "action_refused",
      `Conversation ${JSON.stringify(scope.id)} is in use. Give the branch a new id.`,
    );
  }
  const pending = await planBranch(codex, sourceId, options);
  await scope.binding.update(() => ({
    branch: { sourceId, connection: connectionName(scope.shared, codex), pending },
  }));
  await mirrorHistory(scope, pending);
}

/** It is one write, so the mirror has all of the history or none. A crash can come before it. */
export async function mirrorHistory({ mirror }: Scope, { messages }: PendingBranch): Promise<void> {
  if ((await mirror.size()) === 0) await mirror.append(messages.map(({ role: type, text }) => ({ type, text })));
}

/** Refuses what would cut a branch from its thread or its model, until that thread is archived or deleted. */
export async function requireUnlocked(shared: Shared, { branch, thread }: Binding, what: string): Promise<void> {
  if (!branch) return;
  const released = async (codex: Codex): Promise<boolean> => {
    checkConnection(shared, codex, branch);
    if (!thread) return false;
    return readThread(codex, thread.id).then(
      isArchived,
      (error: CodexError) => error.code === "thread_not_found" || Promise.reject(error),
    );
  };
  if (await withServer(supervisionPool(shared), undefined, released)) return;
  const until = thread ? `until its thread ${thread.id} is archived` : "before its first message";
  throw new CodexError("branch_locked", `${what} is refused for a branch ${until}.`);
}
