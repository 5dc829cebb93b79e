import { existsSync, statSync } from "node:fs";
import { dirname, join } from "node:path";

/** The root of the git checkout that a folder is in. */
export function repositoryOf(folder: string): string | undefined {
  // In a worktree `.git` is a file. An empty folder of that name, which a sandbox can leave behind, is no checkout.
  const git = join(folder, ".git");
  if (existsSync(join(git, "HEAD")) || statSync(git, { throwIfNoEntry: false })?.isFile()) return folder;
  return dirname(folder) === folder ? undefined : repositoryOf(dirname(folder));
}
