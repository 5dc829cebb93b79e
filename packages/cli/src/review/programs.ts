import { accessSync, constants, existsSync, realpathSync, statSync } from "node:fs";
import { delimiter, dirname, isAbsolute, join } from "node:path";
import { holds } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/runtime";

/** Where programs come from, so that the code under review supplies none. */
export interface Programs {
  /** An absolute path, since Windows looks for a bare name in the child's working folder first. */
  git: string;
  /** The host's `PATH`, less its relative entries and those in the checkout. */
  path: string;
}

export function programsOutside(cwd: string): Programs {
  const tops = [cwd, realpathSync(cwd)].map((folder) => topOf(folder) ?? folder);
  const isOutside = (path: string): boolean => !tops.some((top) => holds(top, path) || holds(top, realpathSync(path)));
  const folders = (process.env.PATH ?? "")
    .split(delimiter)
    .map((entry) => entry.replace(/^"(.*)"$/, "$1"))
    .filter((folder) => isAbsolute(folder) && existsSync(folder) && isOutside(folder));
  const name = process.platform === "win32" ? "git.exe" : "git";
  const git = folders.map((folder) => join(folder, name)).find((path) => isProgram(path) && isOutside(path));
  if (git) return { git, path: folders.join(delimiter) };
  throw new CodexError("invalid_option", "git is not installed, or is on PATH only inside the checkout.");
}

/** Git cannot be asked for this before it is found. */
function topOf(folder: string): string | undefined {
  if (existsSync(join(folder, ".git"))) return folder;
  return dirname(folder) === folder ? undefined : topOf(dirname(folder));
}

function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}
