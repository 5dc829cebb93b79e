import { CodexError } from "@codex-harness/runtime";
import type { Git } from "./git.js";

export interface Selection {
  base?: string;
  /** With `base`. Default: "HEAD". */
  head?: string;
  commit?: string;
  staged?: boolean;
}

/** What is compared with what. */
export interface Range {
  /** Completes "Review …". */
  subject: string;
  /** A commit, or the empty tree. */
  from: string;
  /** A commit, or `""` for the index. Absent for the worktree. */
  to?: string;
  /** The commits that a report names. Before the first commit there are none. */
  base?: string;
  head?: string;
}

/** A branch against its base, one commit, what is staged, or else all that is not committed. */
export async function rangeOf(git: Git, { base: ref, head: tip, commit, staged }: Selection): Promise<Range> {
  if (tip !== undefined && ref === undefined) throw new CodexError("invalid_option", "--head needs --base.");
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
    const name = tip ?? "HEAD";
    const [base, head] = [await git.commit(ref), await git.commit(name)];
    const advice = `${name} and ${ref} have no common history here. In a shallow clone, run "git fetch --unshallow".`;
    const from = (await git.text(["merge-base", base, head], advice)).trim();
    return { subject: `the changes on ${name} since it left ${ref}`, from, to: head, base, head };
  }
  const head = await git.commit("HEAD").catch(() => undefined);
  const sides = { from: head ?? (await emptyTree()), base: head, head };
  return staged
    ? { subject: "the staged changes", to: "", ...sides }
    : { subject: "the uncommitted changes", ...sides };
}
