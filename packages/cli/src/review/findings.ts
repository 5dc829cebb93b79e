import { createHash } from "node:crypto";
import { realpathSync } from "node:fs";
import { join, relative, resolve, sep } from "node:path";
import type { Change } from "./change.js";
import { contentOf, linesOf, textOf } from "./content.js";
import type { Finding } from "./prompt.js";

export type Place = Pick<Finding, "file" | "startLine" | "endLine">;

/** It has no place when the model named one that does not exist. */
export type CheckedFinding = Omit<Finding, keyof Place> &
  Partial<Place> & {
    /** Just past the end of the last line. */
    endColumn?: number;
    fingerprint: string;
  };

/** Checks each place against the code after the change. The most urgent finding comes first. */
export async function checkFindings(findings: Finding[], change: Change, root: string): Promise<CheckedFinding[]> {
  const files = new Map<string, Promise<string[]>>();
  const seen = new Map<string, number>();
  const checked: CheckedFinding[] = [];
  for (const { priority, title, body, ...given } of findings) {
    const file = relative(root, resolve(root, given.file)).replaceAll(sep, "/");
    if (!files.has(file))
      files.set(
        file,
        linesAfter(change, file).catch(() => []),
      );
    const lines = (await files.get(file)) ?? [];
    const startLine = Math.min(given.startLine, given.endLine);
    const endLine = Math.min(Math.max(given.startLine, given.endLine), lines.length);
    const endColumn = (lines[endLine - 1]?.replace(/\r$/, "").length ?? 0) + 1;
    const place = startLine <= lines.length ? { file, startLine, endLine, endColumn } : undefined;
    // The line's text and not its number, which moves.
    const identity = JSON.stringify([place?.file, lines[startLine - 1]?.trim(), title]);
    seen.set(identity, (seen.get(identity) ?? 0) + 1);
    const fingerprint = createHash("sha256")
      .update(`${identity}${seen.get(identity)}`)
      .digest("hex")
      .slice(0, 32);
    checked.push({ priority, title, body, ...place, fingerprint });
  }
  return checked.sort((a, b) => a.priority.localeCompare(b.priority));
}

async function linesAfter({ git, range, files }: Change, file: string): Promise<string[]> {
  if (/^(\.\.|\.git)(\/|$)/.test(file)) return [];
  const path = join(git.root, file);
  // A link in the worktree may lead out of it.
  if (range.to === undefined && !files.has(file) && realpathSync(path) !== path) return [];
  const bytes = await contentOf(git, range.to, file);
  return linesOf((bytes && textOf(file, bytes)) ?? "");
}
