import { existsSync, lstatSync } from "node:fs";
import { join } from "node:path";
import { CodexError } from "@codex-harness/runtime";
import { matcherFor } from "../exclude.js";
import { contentOf, linesOf, textOf } from "./content.js";
import { type Git, MAX_BYTES, tooLarge } from "./git.js";
import { type Range, rangeOf, type Selection } from "./selection.js";

// Each of these overrides a setting that could run a program, or hide a change.
const DIFF = [
  ...["diff", "--no-ext-diff", "--no-textconv", "--no-color", "--src-prefix=a/", "--dst-prefix=b/"],
  ...["--ignore-submodules=dirty", "--submodule=short", "--find-renames"],
];
const PATHS_AT_ONCE = 200;

interface Entry {
  /** Two for a rename, the new one last. */
  paths: string[];
  gitSaysBinary: boolean;
}

/** A change in which each file is shown, excluded by the user, behind a filter, or a true binary. Any other fails the reading. */
export class Change {
  readonly git: Git;
  readonly range: Range;
  /** One for each file. */
  readonly patches: string[] = [];
  readonly files = new Set<string>();
  readonly excluded = new Set<string>();
  readonly binaries = new Set<string>();
  /** Their state in the worktree is not shown: only the filter, which does not run, knows what git would commit. */
  readonly filtered = new Set<string>();
  readonly #matches: (path: string) => boolean;
  #bytes = 0;

  private constructor(git: Git, range: Range, matches: (path: string) => boolean) {
    this.git = git;
    this.range = range;
    this.#matches = matches;
  }

  static async read(git: Git, selection: Selection & { exclude?: string[] }): Promise<Change> {
    const change = new Change(git, await rangeOf(git, selection), matcherFor(selection.exclude ?? []));
    const { from, to } = change.range;
    if (to === undefined) await change.#addUncommitted();
    else await change.#addDiff(to ? [from, to] : ["--cached", from], to);
    return change;
  }

  async #addUncommitted(): Promise<void> {
    const { git, range } = this;
    const untracked = await git.list(["ls-files", "--others", "--exclude-standard", "-z"]);
    const changed = (await this.#entries([range.from])).flatMap(({ paths }) => paths);
    const isFile = (path: string): boolean =>
      existsSync(join(git.root, path)) && lstatSync(join(git.root, path)).isFile();
    for (const path of await git.behindFilter([...changed, ...untracked])) {
      if (isFile(path) && this.#includes(path)) this.filtered.add(path);
    }
    await this.#addDiff([range.from], undefined);
    // What is staged gets committed, whatever the worktree has made of it since.
    const restaged = new Set((await this.#entries([])).flatMap(({ paths }) => paths));
    await this.#addDiff(["--cached", range.from], "", ({ paths }) =>
      paths.some((path) => restaged.has(path) || this.filtered.has(path)),
    );

    for (const path of untracked) {
      if (this.filtered.has(path) || !this.#includes(path.replace(/\/$/, ""))) continue;
      if (path.endsWith("/")) throw unseen(path, "is a repository of its own");
      const bytes = await contentOf(git, undefined, path).catch(() => undefined);
      if (!bytes) throw unseen(path, "cannot be read");
      this.#addWhole(path, bytes, lstatSync(join(git.root, path)).isSymbolicLink() ? "new symbolic link" : "new file");
    }
    for (const line of await git.list(["ls-files", "--stage", "-z"])) {
      const path = /^160000 [^\t]*\t(.*)$/s.exec(line)?.[1];
      if (!path || !existsSync(join(git.root, path, ".git"))) continue;
      const { files, filtered } = await Change.read(await git.submodule(path), {});
      if (files.size > filtered.size && this.#includes(path))
        throw unseen(path, "is a submodule with uncommitted changes");
    }
  }

  async #addDiff(sides: string[], revision: string | undefined, wanted = (_: Entry) => true): Promise<void> {
    const isShown = (path: string): boolean =>
      this.#includes(path) && (revision !== undefined || !this.filtered.has(path));
    const entries = (await this.#entries(sides))
      .filter(wanted)
      .map((entry) => ({ ...entry, paths: entry.paths.filter(isShown) }))
      .filter(({ paths }) => paths.length > 0);
    const addPatches = async (paths: string[], flags: string[] = []): Promise<void> => {
      // The path of a file that has become a folder would select all in that folder.
      const within = [...this.excluded, ...(revision === undefined ? this.filtered : [])].filter((hidden) =>
        paths.some((path) => hidden.startsWith(`${path}/`)),
      );
      const specs = [...paths.map((path) => `:(literal)${path}`), ...within.map((path) => `:(literal,exclude)${path}`)];
      const diff = await this.git.text([...DIFF, ...flags, ...sides, "--", ...specs]);
      for (const patch of diff.split(/(?<=\n)(?=diff --git )/))
        this.#add(revision === "" ? `As staged: ${patch}` : patch);
    };
    const plain = entries.filter(({ gitSaysBinary }) => !gitSaysBinary);
    for (let at = 0; at < plain.length; at += PATHS_AT_ONCE) {
      await addPatches(plain.slice(at, at + PATHS_AT_ONCE).flatMap(({ paths }) => paths));
    }
    for (const { paths } of entries.filter(({ gitSaysBinary }) => gitSaysBinary)) {
      const path = paths.at(-1) as string;
      const bytes = await contentOf(this.git, revision, path);
      // The change's own .gitattributes can have git call any file binary.
      if (bytes && textOf(path, bytes) === bytes.toString()) await addPatches(paths, ["--text"]);
      else if (bytes) this.#addWhole(path, bytes, "the whole file, after the change");
      else await addPatches(paths);
    }
  }

  async #entries(sides: string[]): Promise<Entry[]> {
    const fields = (await this.git.list([...DIFF, "--numstat", "-z", ...sides, "--"])).values();
    const entries: Entry[] = [];
    for (const field of fields) {
      const path = field.replace(/^[^\t]*\t[^\t]*\t/, "");
      const paths = path ? [path] : [fields.next().value ?? "", fields.next().value ?? ""];
      entries.push({ paths, gitSaysBinary: field.startsWith("-") });
    }
    return entries;
  }

  #includes(path: string): boolean {
    const isExcluded = this.#matches(path);
    // Such a name cannot be passed back to git, which would then show nothing of the file.
    if (!isExcluded && path.includes("\ufffd")) throw unseen(path, "has a name that is not UTF-8");
    (isExcluded ? this.excluded : this.files).add(path);
    return !isExcluded;
  }

  #addWhole(path: string, bytes: Buffer, what: string): void {
    const text = textOf(path, bytes);
    const [old, now] = ["a", "b"].map((side) =>
      /[\p{Cc}"\\]/u.test(path) ? JSON.stringify(`${side}/${path}`) : `${side}/${path}`,
    );
    const lossy = text === undefined || text === bytes.toString() ? "" : ", without its NUL bytes, and read as UTF-8";
    const header = `diff --git ${old} ${now}\n${what}${lossy}\n`;
    if (text === undefined) {
      this.binaries.add(path);
      return this.#add(`${header}Binary file, not shown\n`);
    }
    if (bytes.length > MAX_BYTES) throw tooLarge();
    const lines = linesOf(text);
    this.#add(
      `${header}--- /dev/null\n+++ ${now}\n@@ -0,0 +1,${lines.length} @@\n${lines.map((line) => `+${line}\n`).join("")}`,
    );
  }

  #add(patch: string): void {
    this.#bytes += Buffer.byteLength(patch);
    if (this.#bytes > MAX_BYTES) throw tooLarge();
    if (patch) this.patches.push(patch);
  }
}

function unseen(path: string, why: string): CodexError {
  return new CodexError(
    "invalid_option",
    `${JSON.stringify(path)} ${why}, and cannot be shown to the reviewer. Pass it to --exclude.`,
  );
}
