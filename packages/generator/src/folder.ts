import { mkdir, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { CodexError } from "@codex-harness/protocol";
import { type Files, NOTICE } from "./render.js";

/** Refuses a folder that holds the user's own work, before any of it can be overwritten. */
export async function requireOwnFolder(folder: string): Promise<void> {
  const isEmpty = (await namesIn(folder)).every((name) => name.startsWith("."));
  if (isEmpty || (await textOf(join(folder, "package.json")))?.includes(NOTICE)) return;
  const message = `${folder} holds files that were not generated. Name a folder that is new or empty.`;
  throw new CodexError("invalid_option", message, { details: { path: folder } });
}

/** The files that are missing, that differ, or that another version left behind. */
export async function staleFiles(folder: string, files: Files): Promise<string[]> {
  const stale: string[] = [];
  for (const [path, text] of files) if ((await textOf(join(folder, path))) !== text) stale.push(path);
  for (const name of await namesIn(join(folder, "validators"))) {
    const path = `validators/${name}`;
    if (name.endsWith(".js") && !files.has(path) && (await textOf(join(folder, path)))?.includes(NOTICE))
      stale.push(path);
  }
  return stale;
}

/** Brings the folder up to date, and lists the files that this changed. */
export async function writeFolder(folder: string, files: Files): Promise<string[]> {
  const stale = await staleFiles(folder, files);
  // Removed first, since a file system may take an old name and a new one for the same.
  for (const path of stale) if (!files.has(path)) await rm(join(folder, path));
  for (const [path, text] of files) {
    if (!stale.includes(path)) continue;
    await mkdir(dirname(join(folder, path)), { recursive: true });
    await writeFile(join(folder, path), text);
  }
  return stale;
}

/** A checkout on Windows may have changed the line ends, and an editor may have added a byte-order mark. */
async function textOf(path: string): Promise<string | undefined> {
  const bytes = await readFile(path).catch(unlessMissing);
  return bytes && new TextDecoder().decode(bytes).replaceAll("\r\n", "\n");
}

async function namesIn(folder: string): Promise<string[]> {
  return ((await readdir(folder).catch(unlessMissing)) ?? []).sort();
}

function unlessMissing(error: NodeJS.ErrnoException): undefined {
  if (error.code !== "ENOENT") throw error;
}
