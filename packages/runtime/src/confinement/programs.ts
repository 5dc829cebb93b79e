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
 * The variables that give commands this PATH. Codex looks for bwrap on a command's own, so that lacks the workspace's
 * folders. The shell adds them once it is inside the sandbox, from a file in `folder`.
 */
export function pathVariables(
  path: string,
  workspace: string[],
  folder: string,
): { PATH: string; BASH_ENV?: string; ZDOTDIR?: string } {
  const ofProject = projectFoldersOnPath();
  const isTheirs = (one: string): boolean => !isAbsolute(one) || leadsThrough(workspace, one);
  const wanted = path.split(":").filter((one) => isTheirs(one) || !ofProject.includes(one));
  const PATH = wanted.filter((one) => !isTheirs(one)).join(":") || "/usr/bin:/bin";
  if (!path || !wanted.some(isTheirs)) return { PATH };
  const file = join(folder, ".zshenv");
  const text = `unset BASH_ENV; export ZDOTDIR=/dev/null PATH=${quote(wanted.join(":"))}\n`;
  mkdirSync(folder, { recursive: true });
  if (textOf(file) !== text) writeFileSync(file, text);
  return { PATH, BASH_ENV: file, ZDOTDIR: folder };
}
