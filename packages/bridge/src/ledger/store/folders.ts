// Which folder of a file store belongs to which conversation.
import { createHash } from "node:crypto";
import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";

const FOLDER_NAME = /^[0-9a-f]{64}$/;
const STAND_IN_PREFIX = "damaged:";
const ID_FIELD = /"conversationId"\s*:\s*("[^"\\]*(?:\\.[^"\\]*)*")/g;
/** Failures that concern one file. Others, such as too many open files, say nothing about it. */
const UNREADABLE = ["EISDIR", "ENOTDIR", "EIO", "EACCES"];

export interface Folder {
  path: string;
  /** The id that led here only stands in for one that is lost. */
  standIn: boolean;
}

const hash = (text: string): string => createHash("sha256").update(text).digest("hex");

export async function folderOf(parent: string, id: string): Promise<Folder> {
  const name = id.slice(STAND_IN_PREFIX.length);
  // Any string is an id, so one that looks like a stand-in must not reach a whole conversation.
  if (id.startsWith(STAND_IN_PREFIX) && FOLDER_NAME.test(name) && (await idIn(parent, name)) === id) {
    return { path: join(parent, name), standIn: true };
  }
  // The id is hashed as JSON, since UTF-8 would make all lone surrogates alike.
  return { path: join(parent, hash(JSON.stringify(id))), standIn: false };
}

export async function idsIn(parent: string): Promise<string[]> {
  const ids: string[] = [];
  for (const name of await readdir(parent)) {
    const id = FOLDER_NAME.test(name) ? await idIn(parent, name) : undefined;
    if (id !== undefined) ids.push(id);
  }
  return ids;
}

/** The id that any record in a folder gives, or else a stand-in. A folder without records has neither. */
async function idIn(parent: string, name: string): Promise<string | undefined> {
  let standIn: string | undefined;
  const noteFailure = (error: NodeJS.ErrnoException): undefined => {
    if (UNREADABLE.includes(error.code ?? "")) standIn = STAND_IN_PREFIX + name;
    else if (error.code !== "ENOENT") throw error;
  };
  for (const file of (await readdir(join(parent, name)).catch(noteFailure)) ?? []) {
    const text = file.endsWith(".json")
      ? await readFile(join(parent, name, file), "utf8").catch(noteFailure)
      : undefined;
    if (text === undefined) continue;
    // A search finds the id in a file that is cut short too, and the folder's name proves it right.
    for (const [, json = ""] of text.matchAll(ID_FIELD)) if (hash(json) === name) return JSON.parse(json);
    standIn = STAND_IN_PREFIX + name;
  }
  return standIn;
}
