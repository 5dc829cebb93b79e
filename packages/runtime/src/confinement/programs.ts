// Codex runs some programs outside the sandbox: git and bwrap from PATH, and its own binary. None may be the agent's.
import { mkdirSync, writeFileSync } from "node:fs";
import { isAbsolute, join } from "node:path";
import { holds, projectFoldersOnPath } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import { quote } from "shlex";
import { realPath } from "../sandbox/resolve.js";
import { ancestry, inAny, outermost, textOf } from "./files.js";
import type { Site } from "./site.js";

/** A link on the way can be replaced just as the folder itself can. */
const leadsThrough = (roots: string[], folder: string): boolean =>
  ancestry(folder).some((above) => inAny(roots, realPath(above)));

export function requireProgramsOutOfReach({ serverPath, homes }: Site, writable: string[]): void {
  // Whoever can write the user's home can write its shell profile too, so there is nothing left to protect.
  const roots = writable.filter((root) => !homes.some((home) => holds(root, home)));
  const folder = serverPath.find((one) => leadsThrough(roots, one));
  if (!folder) return;
  const message = `The turn could write ${folder}, which is on the PATH from which Codex runs git outside the sandbox. Take it off env.PATH. Commands can still have it, through the setting shell_environment_policy.set.PATH.`;
  throw new CodexError("containment_failed", message, { details: { path: folder } });
}

/** Codex's own files, where they lie in a writable folder, as in a project's node_modules. */
export const programsToProtect = ({ codexFiles }: Site, writable: string[]): string[] =>
  outermost(codexFiles).filter((path) => inAny(writable, path));

/**
 * Codex looks for bwrap on a command's own PATH, so `outer` lacks the workspace's folders. If there are any, the shell
 * changes to `inner` once it is inside the sandbox.
 */
export interface CommandPath {
  outer: string;
  inner?: string;
}

export function commandPath(path: string, workspace: string[]): CommandPath {
  const ofProject = projectFoldersOnPath();
  const isTheirs = (one: string): boolean => !isAbsolute(one) || leadsThrough(workspace, one);
  const wanted = path.split(":").filter((one) => isTheirs(one) || !ofProject.includes(one));
  const outer = wanted.filter((one) => !isTheirs(one)).join(":") || "/usr/bin:/bin";
  return { outer, inner: path && wanted.some(isTheirs) ? wanted.join(":") : undefined };
}

/** The variables that give commands that PATH. The shell's start-up file is put in `folder`. */
export function pathVariables(
  { outer, inner }: CommandPath,
  folder: string,
): { PATH: string; BASH_ENV?: string; ZDOTDIR?: string } {
  if (inner === undefined) return { PATH: outer };
  const file = join(folder, ".zshenv");
  const text = `unset BASH_ENV; export ZDOTDIR=/dev/null PATH=${quote(inner)}\n`;
  if (textOf(file) !== text) {
    mkdirSync(folder, { recursive: true });
    writeFileSync(file, text);
  }
  return { PATH: outer, BASH_ENV: file, ZDOTDIR: folder };
}
