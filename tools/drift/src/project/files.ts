import { execFile } from "node:child_process";
import { lstat, mkdtemp, realpath, rm, stat } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, posix } from "node:path";
import { promisify } from "node:util";
import { holds, messageOf } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";

export interface Listed {
  path: string;
  /** Why it cannot be read, worded to follow its path. */
  unread?: string;
}

const LIST = ["ls-files", "-z", "--cached", "--others", "--exclude-standard", "--exclude=node_modules"];
const MAX_LIST_BYTES = 256 * 1024 * 1024;

/** The project's files that git does not ignore, outside `node_modules`, as sorted paths from `root`. */
export async function filesOf(root: string, signal: AbortSignal | undefined): Promise<Listed[]> {
  const files: Listed[] = [];
  for (const path of new Set(await listed(root, signal))) {
    if (path.split("/").includes("node_modules")) continue;
    // A tracked file may have been deleted. A folder in the list is a link, or a repository of its own.
    const whole = join(root, path);
    const kind = await stat(whole).catch(() => undefined);
    if (kind?.isFile()) files.push({ path });
    if (!kind && path.includes("\ufffd")) files.push({ path, unread: "has a name that is not UTF-8" });
    if (!kind?.isDirectory() || /^\.\/?$/.test(path)) continue;
    if (!(await lstat(whole)).isSymbolicLink()) {
      for (const inner of await filesOf(whole, signal)) files.push({ ...inner, path: posix.join(path, inner.path) });
    } else if (!holds(await realpath(root), await realpath(whole))) {
      files.push({ path, unread: "is a link to a folder outside the project" });
    }
  }
  return files.sort((a, b) => (a.path < b.path ? -1 : 1));
}

async function listed(cwd: string, signal: AbortSignal | undefined): Promise<string[]> {
  const git = async (...args: string[]): Promise<string[]> => {
    const options = { cwd, signal, maxBuffer: MAX_LIST_BYTES };
    const { stdout } = await promisify(execFile)("git", ["-c", "core.fsmonitor=false", ...args], options);
    return stdout.split("\0").slice(0, -1);
  };
  const inCheckout = await git(...LIST).catch(() => []);
  if (inCheckout.some((path) => !/^\.\/?$/.test(path))) return inCheckout;
  // The project is no checkout, or an outer one ignores it. With an empty repository, git still reads its .gitignore files.
  const empty = await mkdtemp(join(tmpdir(), "codex-harness-git-"));
  try {
    await git("init", "--quiet", "--bare", empty);
    return await git("--git-dir", empty, "--work-tree", ".", ...LIST);
  } catch (cause) {
    const message = `Listing the files of ${cwd} needs git, which failed: ${messageOf(cause)}`;
    throw new CodexError(signal?.aborted ? "aborted" : "invalid_option", message, { cause });
  } finally {
    await rm(empty, { recursive: true, force: true });
  }
}
