import { execFileSync } from "node:child_process";
import { lstatSync } from "node:fs";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";

// Changelogs and changesets tell of the past, and tests name versions on purpose.
const HISTORY_AND_TESTS = /(^|\/)CHANGELOG\.md$|^\.changeset\/|^test\/|\.(test|fixture)\.ts$/;

/** Rewrites `@openai/codex@FROM` in each file that git does not ignore, and lists the files that changed. */
export async function moveInstallLines(root: string, from: string, to: string): Promise<string[]> {
  const args = ["ls-files", "-z", "--cached", "--others", "--exclude-standard"];
  const files = execFileSync("git", args, { cwd: root, encoding: "utf8" }).split("\0");
  // A longer version, such as FROM-linux-x64 in a lockfile, is another one.
  const pinned = new RegExp(`@openai/codex@${from.replaceAll(".", "\\.")}(?![.+-]?\\w)`, "g");
  const changed: string[] = [];
  for (const file of files.filter((name) => name && !HISTORY_AND_TESTS.test(name))) {
    const path = join(root, file);
    if (!lstatSync(path, { throwIfNoEntry: false })?.isFile()) continue;
    const text = await readFile(path, "utf8");
    const moved = text.replace(pinned, `@openai/codex@${to}`);
    if (moved === text) continue;
    await writeFile(path, moved);
    changed.push(file);
  }
  return changed;
}
