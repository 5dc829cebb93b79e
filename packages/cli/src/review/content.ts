import { createReadStream } from "node:fs";
import { lstat, readlink } from "node:fs/promises";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { type Git, MAX_BYTES } from "./git.js";

const SOURCE =
  /\.([cm]?[jt]sx?|py|rb|php|pl|lua|(ba|z)?sh|psm?1|bat|cmd|vbs|c|cc|cpp|h|hpp|cs|go|rs|java|kt|swift|sql|html?|css|ya?ml|json|toml|xml|svg|md|txt|vue|svelte|tf|gradle|cmake|mk|envrc|bashrc)$|(^|\/)(Make|Docker|Gem)file$/i;
/** Formats that may begin with much text. */
const ARCHIVE = /\.(pdf|tar|sqlite3?|db|a)$/i;
/** Formats that may hold lines of text further on. */
const MEDIA = /\.(png|jpe?g|gif|webp|tiff?|psd|mp[34]|wav|ogg|[ot]tf|woff2?|zip|jar|gz|exe|dll|bin)$/i;
const LINE_OF_TEXT = /\n[\t -~]{8,}\r?(\n|$)/;
const SAMPLE_CHARACTERS = 1000;

/** A file as it is in a commit, in the index (`""`) or else in the worktree. A link reads as its target's name. */
export async function contentOf(git: Git, revision: string | undefined, path: string): Promise<Buffer | undefined> {
  if (revision !== undefined) return git.bytes(["cat-file", "blob", `${revision}:./${path}`]).catch(() => undefined);
  const file = join(git.root, path);
  const kind = await lstat(file).catch(() => undefined);
  if (kind?.isSymbolicLink()) return readlink(file, "buffer");
  return kind?.isFile() ? buffer(createReadStream(file, { end: MAX_BYTES })) : undefined;
}

/**
 * Nothing for a true binary. Git calls a file binary for a single NUL, which does not stop a script from running.
 * Every file is read as UTF-8 without its NULs, which leaves the ASCII of any encoding as it is.
 */
export function textOf(path: string, bytes: Buffer): string | undefined {
  const text = bytes.toString();
  if (!text.includes("\0") && !text.includes("\ufffd")) return text;
  const shown = text.replaceAll("\0", "");
  if (SOURCE.test(path) || shown.startsWith("#!")) return shown;
  if (ARCHIVE.test(path)) return undefined;
  // Junk on the first line makes no binary of a script. A NUL there does, since bash then refuses the file.
  const isDeclared = MEDIA.test(path) || /^[^\n\0]*\0/.test(text);
  if (!isDeclared && (!text.includes("\0") || LINE_OF_TEXT.test(text))) return shown;
  // Text may begin with a mark of two bytes, and have a NUL beside each letter.
  const sample = text.slice(2, SAMPLE_CHARACTERS);
  const odd = sample.match(/\0(?=\0)|[^\P{Cc}\0\t\n\r\f]|\ufffd/gu)?.length ?? 0;
  return odd >= sample.length / 10 ? undefined : shown;
}

export const linesOf = (text: string): string[] => (text === "" ? [] : text.replace(/\n$/, "").split("\n"));
