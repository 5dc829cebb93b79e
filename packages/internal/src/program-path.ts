// A host that npm starts has its project's node_modules/.bin on PATH, where a writable turn can put a `git` of its own.
import { realpathSync } from "node:fs";
import { delimiter, dirname, isAbsolute } from "node:path";
import { findUserHome, holds } from "./folders.js";

/** A host may work in one of these, but it is no project. */
const SHARED = /^(\/(usr(\/local)?|opt)?|\w:\\(Windows.*|Program Files)?)$/i;

/** The folders on the host's PATH that belong to a project, so that no program may run from them outside a sandbox. */
export function projectFoldersOnPath(): string[] {
  const [project, home] = [real("."), real(findUserHome() ?? "/")];
  const isProject = isAbsolute(project) && !SHARED.test(project) && !holds(project, home);
  const inProject = (folder: string): boolean =>
    isProject && folder !== project && folder !== dirname(process.execPath) && holds(project, folder);
  return (process.env.PATH ?? "")
    .split(delimiter)
    .filter((folder) => !isAbsolute(folder) || /node_modules[\\/]\.bin[\\/]?$/.test(folder) || inProject(real(folder)));
}

/** A PATH without those folders. */
export function withoutProjectFolders(path: string): string {
  const left = new Set(projectFoldersOnPath());
  const kept = path.split(delimiter).filter((folder) => !left.has(folder));
  // An empty PATH means the working folder.
  return kept.join(delimiter) || (process.platform === "win32" ? "" : "/usr/bin:/bin");
}

function real(path: string): string {
  try {
    return realpathSync.native(path);
  } catch {
    return path;
  }
}
