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
  /** Binary files, whose content is not in the diff. */
  notShown: string[];
}

// Leaves room within Codex's limit of 1,048,576 characters for a message.
const MOST_BYTES = 800_000;
// A checkout's attributes and settings must not get to run a program.
const DIFF_FLAGS = ["--no-ext-diff", "--no-textconv", "--no-color", "--src-prefix=a/", "--dst-prefix=b/"];
const GIT_FLAGS = [
  "--no-optional-locks",
  "--literal-pathspecs",
  "-c",
  "core.fsmonitor=false",
  "-c",
  "core.quotePath=false",
];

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
export async function readChange(cwd: string, selection: Selection): Promise<Change> {
  const root = (await git(cwd, ["rev-parse", "--show-toplevel"], `${cwd} is not a git checkout.`)).replace(/\n$/, "");
  const { subject, differs } = await choose(root, selection);
  const change: Change = { root, subject, diff: "", notShown: [] };
  const add = (text: string): void => {
    change.diff += text;
    if (Buffer.byteLength(change.diff) > MOST_BYTES) throw tooLarge();
  };
  for (const differ of differs) {
    const diff = await differ([]);
    add(diff);
    if (!/^Binary files /m.test(diff)) continue;
    // The change's own .gitattributes can have git call any file binary, so git is asked again.
    const counts = await differ(["--numstat", "-z", "--no-renames"]);
    for (const [, file = ""] of counts.matchAll(/(?:^|\0)-\t-\t(?:\0[^\0]*\0(?:\.\/)?)?([^\0]+)/g)) {
      const text = await differ(["--text"], file).catch((error) =>
        error.code === "input_too_large" ? "\0" : Promise.reject(error),
      );
      if (text.includes("\0")) change.notShown.push(file);
      else add(text);
    }
  }
  return change;
}

/** Runs one diff with further flags, for one of its files or for all. */
type Differ = (flags: string[], file?: string) => Promise<string>;

async function choose(root: string, { base, commit }: Selection): Promise<{ subject: string; differs: Differ[] }> {
  const failed = "git diff failed.";
  const differ =
    (args: string[], advice = failed): Differ =>
    (flags, file) =>
      git(root, [...args, ...DIFF_FLAGS, ...flags, "--", ...(file ? [file] : [])], advice);
  if (commit !== undefined) {
    const id = await resolveCommit(root, commit);
    return {
      subject: `commit ${id}`,
      differs: [differ(["show", id, "--format=", "--no-show-signature", "--diff-merges=first-parent"])],
    };
  }
  if (base !== undefined) {
    const advice = `HEAD and ${base} have no common history here. In a shallow clone, run "git fetch --unshallow".`;
    return {
      subject: `the changes on HEAD since it left ${base}`,
      differs: [differ(["diff", `${await resolveCommit(root, base)}...HEAD`], advice)],
    };
  }
  // Before the first commit, everything is compared with the empty tree.
  const from = await resolveCommit(root, "HEAD").catch(() =>
    git(root, ["hash-object", "-t", "tree", "--stdin"], failed),
  );
  const untracked = (await git(root, ["ls-files", "--others", "--exclude-standard", "-z"], failed))
    .split("\0")
    .filter(Boolean);
  const asNew =
    (file: string): Differ =>
    (flags) =>
      git(root, ["diff", "--no-index", ...DIFF_FLAGS, ...flags, "--", "/dev/null", `./${file}`], failed, 1);
  return { subject: "the uncommitted changes", differs: [differ(["diff", from.trim()]), ...untracked.map(asNew)] };
}
