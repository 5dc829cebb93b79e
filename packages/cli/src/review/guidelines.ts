import { posix } from "node:path";
import { CodexError } from "@codex-harness/runtime";
import type { Change } from "./change.js";

const MAX_CHARACTERS = 200_000;
const LINK = "120000";

/** The base's AGENTS.md files that govern the changed files, outermost first. The change cannot alter them. */
export async function guidelinesFor({ git, range: { base }, files }: Change): Promise<string[]> {
  const tree = base ? await git.list(["ls-tree", "-r", "-z", base]) : [];
  const governs = (folder: string): boolean =>
    folder === "." || [...files].some((file) => file.startsWith(`${folder}/`));
  const entries = tree
    .map((line) => ({ mode: line.slice(0, 6), path: line.slice(line.indexOf("\t") + 1) }))
    .filter(({ path }) => posix.basename(path) === "AGENTS.md" && governs(posix.dirname(path)))
    .sort((a, b) => a.path.length - b.path.length);
  const read = (path: string): Promise<string> => git.text(["cat-file", "blob", `${base}:${path}`]);
  const texts: string[] = [];
  for (const { mode, path } of entries) {
    const own = await read(path);
    const text = mode === LINK ? await read(posix.join(posix.dirname(path), own)).catch(() => "") : own;
    if (text.trim()) texts.push(`The project's guidelines, from ${path} before the change:\n\n${text.trim()}`);
  }
  if (texts.join().length <= MAX_CHARACTERS) return texts;
  throw new CodexError("input_too_large", `The base's AGENTS.md files hold over ${MAX_CHARACTERS} characters.`);
}
