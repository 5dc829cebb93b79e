import { CodexError } from "@codex-harness/runtime";
import type { Git } from "./git.js";

export interface Selection {
  base?: string;
  commit?: string;
}

/** What is compared with what. */
export interface Range {
  /** Completes "Review …". */
  subject: string;
  /** A commit, or the empty tree. */
  from: string;
  /** Absent for the worktree. */
  to?: string;
  /** The commits that a report names. Before the first commit there are none. */
  base?: string;
  head?: string;
}

/** A branch against its base, one commit, or else all that is not committed. */
export async function rangeOf(git: Git, { base: ref, commit }: Selection): Promise<Range> {
  const emptyTree = async (): Promise<string> => (await git.text(["hash-object", "-t", "tree", "--stdin"])).trim();
  if (commit !== undefined) {
    const head = await git.commit(commit);
    // A shallow clone hides a parent from all but the commit's own text.
    const base = /^tree \w+\nparent (\w+)/.exec(await git.text(["cat-file", "commit", head]))?.[1];
    if (base) {
      await git.commit(base).catch(() => {
        throw new CodexError(
          "invalid_option",
          `This shallow clone lacks the parent of ${commit}. Run "git fetch --deepen=1".`,
        );
      });
    }
    return { subject: `commit ${head}`, from: base ?? (await emptyTree()), to: head, base, head };
  }
  if (ref !== undefined) {
    const [base, head] = [await git.commit(ref), await git.commit("HEAD")];
    const advice = `HEAD and ${ref} have no common history here. In a shallow clone, run "git fetch --unshallow".`;
    const from = (await git.text(["merge-base", base, head], advice)).trim();
    return { subject: `the changes on HEAD since it left ${ref}`, from, to: head, base, head };
  }
  const head = await git.commit("HEAD").catch(() => undefined);
  return { subject: "the uncommitted changes", from: head ?? (await emptyTree()), base: head, head };
}
