import { execFile } from "node:child_process";
import { basename, dirname, isAbsolute, join, relative, resolve } from "node:path";
import { promisify } from "node:util";
import { holds, withoutProjectFolders } from "@codex-harness/internal";
import { realPath } from "../sandbox/resolve.js";
import { ancestry, entryAt, textOf } from "./files.js";

export interface Checkout {
  top: string;
  gitDir: string;
  /** Where the objects and the config are. In a worktree it is not `gitDir`. */
  commonDir: string;
}

/** The checkout around a folder. The model may have written its `.git`, so that counts only where git's data names it too. */
export function checkoutAround(cwd: string): Checkout | undefined {
  for (const top of ancestry(cwd)) {
    const dotGit = join(top, ".git");
    const entry = entryAt(dotGit);
    // Codex puts an empty .git into a writable folder while a command runs.
    if (entry?.isDirectory() && entryAt(join(dotGit, "HEAD"))) return { top, gitDir: dotGit, commonDir: dotGit };
    const named = entry?.isFile() && /^gitdir: (.+)/.exec(textOf(dotGit) ?? "")?.[1];
    if (named) return linkedCheckout(top, realPath(resolve(top, named.trim())));
  }
  return undefined;
}

function linkedCheckout(top: string, gitDir: string): Checkout | undefined {
  if (holds(top, gitDir) || !entryAt(join(gitDir, "HEAD"))) return undefined;
  const leadsTo = (text: string | undefined, path: string): boolean =>
    text !== undefined && realPath(resolve(gitDir, text.trim())) === path;
  const commonDir = dirname(dirname(gitDir));
  const isWorktree = basename(dirname(gitDir)) === "worktrees" && entryAt(join(commonDir, "objects"));
  if (isWorktree && leadsTo(textOf(join(gitDir, "gitdir")), join(top, ".git"))) return { top, gitDir, commonDir };
  const submodule = /^\s*worktree\s*=\s*"?([^"\n]+)/m.exec(textOf(join(gitDir, "config")) ?? "")?.[1];
  return entryAt(join(gitDir, "objects")) && leadsTo(submodule, top) ? { top, gitDir, commonDir: gitDir } : undefined;
}

/** Remembers which files git tracks until its index changes, since asking takes a process. */
export class TrackedFiles {
  #key = "";
  #tracked = new Set<string>();

  /** None, if git cannot say. `writable` are the folders from which no program may run. */
  async among(paths: string[], { top, gitDir }: Checkout, writable: string[]): Promise<Set<string>> {
    const names = paths.filter((path) => holds(top, path)).map((path) => relative(top, path));
    const index = entryAt(join(gitDir, "index"));
    if (names.length === 0 || !index) return new Set();
    const key = JSON.stringify([top, index.ino, index.ctimeMs, names]);
    if (key === this.#key) return this.#tracked;

    const isSafe = (folder: string): boolean =>
      isAbsolute(folder) && ![top, ...writable].some((root) => holds(root, folder) || holds(root, realPath(folder)));
    const env = {
      PATH:
        withoutProjectFolders(process.env.PATH ?? "")
          .split(":")
          .filter(isSafe)
          .join(":") || "/usr/bin",
    };
    const where = ["-C", top, `--git-dir=${gitDir}`, `--work-tree=${top}`];
    const args = [...where, "-c", "core.fsmonitor=false", "--literal-pathspecs", "ls-files", "-z", "--", ...names];
    const listed = await promisify(execFile)("git", args, { cwd: "/", env, timeout: 10_000 }).catch(() => undefined);
    if (!listed) return new Set();
    this.#key = key;
    this.#tracked = new Set(listed.stdout.split("\0").map((name) => join(top, name)));
    return this.#tracked;
  }
}
