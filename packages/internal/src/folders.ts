import { statSync } from "node:fs";
import { mkdtemp, realpath } from "node:fs/promises";
import { homedir, tmpdir } from "node:os";
import { isAbsolute, join, relative, resolve, sep } from "node:path";
import { CodexError } from "@codex-harness/protocol";
import { messageOf } from "./log.js";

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

/** Absent for a user with neither `HOME` nor an entry in `passwd`, as in many containers. */
export function findUserHome(): string | undefined {
  try {
    return homedir() || undefined;
  } catch {
    return undefined;
  }
}

/** `instead` says how to do without one. */
export function userHome(instead: string): string {
  const home = findUserHome();
  if (home) return home;
  throw new CodexError("folder_not_found", `This user has no home folder. Set HOME, or ${instead}.`);
}

/** Where the system has programs keep a user's files. The libraries for this throw on import where there is no home. */
export function userFolder(kind: "data" | "cache", instead: string): string {
  const { env, platform } = process;
  const inHome = (path: string): string => join(userHome(instead), path);
  const place = {
    data: { win32: "Data", darwin: "Library/Application Support", xdg: "XDG_DATA_HOME", other: ".local/share" },
    cache: { win32: "Cache", darwin: "Library/Caches", xdg: "XDG_CACHE_HOME", other: ".cache" },
  }[kind];
  if (platform === "win32") return join(env.LOCALAPPDATA || inHome("AppData/Local"), "codex-harness", place.win32);
  return join(platform === "darwin" ? inHome(place.darwin) : env[place.xdg] || inHome(place.other), "codex-harness");
}

/** Makes a private folder in the system's temporary one, and gives its real path. */
export async function temporaryFolder(prefix: string): Promise<string> {
  try {
    return await realpath(await mkdtemp(join(tmpdir(), prefix)));
  } catch (cause) {
    const message = `No temporary folder could be made (${messageOf(cause)}). Set TMPDIR to a writable folder.`;
    throw new CodexError("folder_not_found", message, { cause, details: { path: tmpdir() } });
  }
}
