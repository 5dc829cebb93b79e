// Looks at the host's files before each turn. What cannot be read counts as missing: commands could not read it either.
import { type Dirent, lstatSync, readdirSync, readFileSync, type Stats, statSync } from "node:fs";
import { dirname } from "node:path";
import { holds } from "@codex-harness/internal";

/** What Codex's `:minimal` leaves readable as a whole. */
export const SYSTEM: string[] =
  process.platform === "darwin"
    ? ["/bin", "/sbin", "/usr/bin", "/usr/sbin", "/usr/lib", "/usr/libexec", "/private/etc", "/Applications"]
    : ["/bin", "/sbin", "/usr", "/etc", "/lib", "/lib64", "/nix/store", "/run/current-system/sw"];

const MAX_TEXT_BYTES = 1024 * 1024;

function attempt<Value>(look: () => Value): Value | undefined {
  try {
    return look();
  } catch {
    return undefined;
  }
}

/** Does not follow a link. */
export const entryAt = (path: string): Stats | undefined => attempt(() => lstatSync(path, { throwIfNoEntry: false }));

export const entriesOf = (folder: string): Dirent[] =>
  attempt(() => readdirSync(folder, { withFileTypes: true })) ?? [];

/** A pipe or a device in a file's place would never end. */
export function textOf(path: string): string | undefined {
  const found = attempt(() => statSync(path, { throwIfNoEntry: false }));
  return found?.isFile() && found.size <= MAX_TEXT_BYTES ? attempt(() => readFileSync(path, "utf8")) : undefined;
}

export const inAny = (folders: string[], path: string): boolean => folders.some((folder) => holds(folder, path));

/** The paths that lie in no other of them. */
export function outermost(paths: string[]): string[] {
  const all = new Set(paths);
  return [...all].filter((path) => !ancestry(path).some((above) => above !== path && all.has(above)));
}

/** The path and each folder above it, nearest first. */
export function ancestry(path: string): string[] {
  return dirname(path) === path ? [path] : [path, ...ancestry(dirname(path))];
}
