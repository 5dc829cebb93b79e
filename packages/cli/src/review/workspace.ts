import { rm } from "node:fs/promises";
import { temporaryFolder } from "@codex-harness/internal";
import type { Change } from "./change.js";

/**
 * The folder in which the reviewer reads the code around a change. It takes line numbers from there, so a commit that
 * is not checked out gets a worktree for the time of the review.
 */
export async function workspaceFor({ git, range: { to } }: Change): Promise<{ root: string } & AsyncDisposable> {
  if (!to || to === (await git.commit("HEAD").catch(() => undefined))) {
    return { root: git.root, [Symbol.asyncDispose]: async () => {} };
  }
  const root = await temporaryFolder("codex-harness-review-");
  const repository = git.withOwnIndex();
  const remove = async (): Promise<void> => {
    await rm(root, { recursive: true, force: true, maxRetries: 3 });
    // Git prunes an entry that stays, and the review's result matters more.
    await repository.bytes(["worktree", "remove", "--force", root]).catch(() => {});
  };
  try {
    await repository.bytes(["worktree", "add", "--quiet", "--detach", root, to], `${to} could not be checked out.`);
  } catch (error) {
    await remove();
    throw error;
  }
  return { root, [Symbol.asyncDispose]: remove };
}
