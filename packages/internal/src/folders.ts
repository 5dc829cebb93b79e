import { statSync } from "node:fs";
import { isAbsolute, relative, resolve, sep } from "node:path";
import { CodexError } from "@codex-harness/protocol";

/** The absolute path of a folder that has to exist. `option` names the setting in the error. */
export function existingFolder(option: string, path: string): string {
  let absolute = path;
  let cause: unknown;
  try {
    // For a relative path this throws if the host's own folder has been removed.
    absolute = resolve(path);
    if (statSync(absolute).isDirectory()) return absolute;
  } catch (error) {
    cause = error;
  }
  const message = `${option} is ${absolute}, which is not a folder. Create it, or give another path.`;
  throw new CodexError("folder_not_found", message, { cause, details: { path: absolute } });
}

/** Whether a path is a folder or lies in it, going by their names alone. */
export function holds(folder: string, path: string): boolean {
  const inner = relative(folder, path);
  return inner.split(sep)[0] !== ".." && !isAbsolute(inner);
}
