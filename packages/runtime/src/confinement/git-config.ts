import { mkdirSync, readlinkSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { realPath } from "../sandbox/resolve.js";
import type { Checkout } from "./checkout.js";
import { entriesOf, entryAt, textOf } from "./files.js";

const USERINFO = /(?<=\b(?:https?|ftps?):\/\/)[^\s/"]*@|(?<=:\/\/)[^\s/":@]*:[^\s/"]*@/gi;
const SECRET_LINE =
  /^([ \t]*(?:\[.*\][ \t]*)?)(?:(?:extraheader|[\w-]*(?:token|secret|pass|password|api-?key))[ \t]*=|helper[ \t]*=.*password=)(?:.*\\\r?\n)*.*/gim;

/** The text of a git config without headers, passwords and helpers that print one. */
export const withoutCredentials = (config: string): string => config.replace(SECRET_LINE, "$1").replace(USERINFO, "");

export function holdsCredential(path: string): boolean {
  const text = textOf(path) ?? "";
  return withoutCredentials(text) !== text;
}

/** What lets git work though it cannot read a credential. */
export interface GitView {
  readable: string[];
  hidden: string[];
  variables: Record<string, string>;
  /** The folder of the cleaned copies, if there are any. */
  copies: string | undefined;
}

interface Places {
  /** Its config is left alone if absent. */
  checkout: Checkout | undefined;
  /** The user's settings are left out if absent. */
  home: string | undefined;
  /** A folder that commands cannot write. */
  copies: string;
}

/** A profile cannot put one file in another's place, and git dies of a config that it cannot read. So it is sent to copies. */
export function viewOfGit({ checkout, home, copies }: Places): GitView {
  const view: GitView = { readable: [], hidden: [], variables: {}, copies: undefined };
  const copy = (name: string, originals: string[]): string => {
    const text = originals.map((path) => withoutCredentials(textOf(path) ?? "")).join("\n");
    mkdirSync(join(copies, name), { recursive: true });
    if (textOf(join(copies, name, "config")) !== text) writeFileSync(join(copies, name, "config"), text);
    view.copies = copies;
    view.hidden.push(...originals.filter(holdsCredential).map(realPath));
    return join(copies, name);
  };

  if (holdsCredential("/etc/gitconfig"))
    view.variables.GIT_CONFIG_SYSTEM = join(copy("system", ["/etc/gitconfig"]), "config");
  if (home) {
    const global = [join(home, ".config/git/config"), join(home, ".gitconfig")].filter(entryAt);
    // The sandbox shows what a link leads to, but not the link.
    if (global.some((path) => realPath(path) !== path || holdsCredential(path)))
      view.variables.GIT_CONFIG_GLOBAL = join(copy("global", global), "config");
    else view.readable.push(...global);
    view.readable.push(...[join(home, ".config/git/ignore")].filter((path) => entryAt(path)?.isFile()));
  }
  if (!checkout) return view;

  const { commonDir } = checkout;
  // The variable holds for every repository that a command touches, so it is set only where it must be.
  if (holdsCredential(join(commonDir, "config"))) {
    view.variables.GIT_COMMON_DIR = copy("common", [join(commonDir, "config")]);
    linkEntries(commonDir, view.variables.GIT_COMMON_DIR);
  }
  const others = innerConfigs(commonDir).filter(holdsCredential);
  view.hidden.push(...others.map(realPath));
  // To see whether a submodule is dirty, git would read its config.
  if (others.length > 0) view.variables.GIT_CONFIG_PARAMETERS = "'diff.ignoreSubmodules=dirty'";
  return view;
}

function linkEntries(from: string, to: string): void {
  for (const { name } of entriesOf(from).filter((entry) => entry.name !== "config")) {
    const [target, link] = [join(from, name), join(to, name)];
    if (entryAt(link)?.isSymbolicLink() && readlinkSync(link) === target) continue;
    rmSync(link, { force: true });
    symlinkSync(target, link);
  }
}

/** The configs of a repository's submodules and worktrees. A submodule's name may hold slashes. */
export function innerConfigs(gitDir: string): string[] {
  const foldersIn = (folder: string): string[] =>
    entriesOf(folder).flatMap((entry) => (entry.isDirectory() ? join(folder, entry.name) : []));
  const ofModule = (folder: string): string[] =>
    entryAt(join(folder, "HEAD"))
      ? [join(folder, "config"), ...innerConfigs(folder)]
      : foldersIn(folder).flatMap(ofModule);
  const ofWorktrees = [gitDir, ...foldersIn(join(gitDir, "worktrees"))].map((folder) =>
    join(folder, "config.worktree"),
  );
  return [...ofWorktrees, ...foldersIn(join(gitDir, "modules")).flatMap(ofModule)];
}
