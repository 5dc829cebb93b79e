import { execFile } from "node:child_process";
import { CodexError } from "@codex-harness/runtime";

export interface Selection {
  base?: string;
  commit?: string;
}

export interface Change {
  /** The top of the checkout. Paths in the diff are relative to it. */
  root: string;
  /** Completes "Review …". */
  subject: string;
  diff: string;
}

// Leaves room within Codex's limit of 1,048,576 characters for a message.
const MOST_BYTES = 800_000;
// A checkout's attributes and settings must not get to run a program.
const DIFF_FLAGS = ["--no-ext-diff", "--no-textconv", "--no-color", "--src-prefix=a/", "--dst-prefix=b/"];
const GIT_FLAGS = ["--no-optional-locks", "-c", "core.fsmonitor=false", "-c", "core.quotePath=false"];

const tooLarge = (): CodexError =>
  new CodexError("input_too_large", `The diff is larger than ${MOST_BYTES} bytes. Review it a commit at a time.`);

/** Resolves to git's output. `advice` leads the message of a failure. */
function git(cwd: string, args: string[], advice: string, okCode = 0): Promise<string> {
  return new Promise((resolve, reject) => {
    const child = execFile("git", [...GIT_FLAGS, ...args], { cwd, maxBuffer: MOST_BYTES }, (error, stdout, stderr) => {
      if (!error || error.code === okCode) resolve(stdout);
      else if (error.code === "ERR_CHILD_PROCESS_STDIO_MAXBUFFER") reject(tooLarge());
      else if (error.code === "ENOENT") reject(new CodexError("invalid_option", "git is not installed."));
      else reject(new CodexError("invalid_option", `${advice} ${stderr}`.trim(), { cause: error }));
    });
    child.stdin?.end();
  });
}

async function resolveCommit(root: string, ref: string): Promise<string> {
  const advice = `${JSON.stringify(ref)} is not a commit in this checkout. Check the name, or fetch it.`;
  return (await git(root, ["rev-parse", "--verify", "--quiet", "--end-of-options", `${ref}^{commit}`], advice)).trim();
}

/** The change to review: a branch against its base, one commit, or else all that is not committed. */
export async function readChange(cwd: string, { base, commit }: Selection): Promise<Change> {
  const root = (await git(cwd, ["rev-parse", "--show-toplevel"], `${cwd} is not a git checkout.`)).replace(/\n$/, "");
  if (commit !== undefined) {
    const id = await resolveCommit(root, commit);
    const args = ["show", "--format=", "--no-show-signature", "--diff-merges=first-parent", ...DIFF_FLAGS, id, "--"];
    return { root, subject: `commit ${id}`, diff: await git(root, args, "git show failed.") };
  }
  if (base !== undefined) {
    const id = await resolveCommit(root, base);
    const advice = `HEAD and ${base} have no common history here. In a shallow clone, run "git fetch --unshallow".`;
    const diff = await git(root, ["diff", ...DIFF_FLAGS, `${id}...HEAD`, "--"], advice);
    return { root, subject: `the changes on HEAD since it left ${base}`, diff };
  }
  return { root, subject: "the uncommitted changes", diff: await uncommitted(root) };
}

async function uncommitted(root: string): Promise<string> {
  const failed = "git diff failed.";
  // Before the first commit, everything is compared with the empty tree.
  const from = await resolveCommit(root, "HEAD").catch(() =>
    git(root, ["hash-object", "-t", "tree", "--stdin"], failed),
  );
  let diff = await git(root, ["diff", ...DIFF_FLAGS, from.trim(), "--"], failed);
  const untracked = await git(root, ["ls-files", "--others", "--exclude-standard", "-z"], failed);
  for (const file of untracked.split("\0").filter(Boolean)) {
    diff += await git(root, ["diff", "--no-index", ...DIFF_FLAGS, "--", "/dev/null", `./${file}`], failed, 1);
    if (Buffer.byteLength(diff) > MOST_BYTES) throw tooLarge();
  }
  return diff;
}
