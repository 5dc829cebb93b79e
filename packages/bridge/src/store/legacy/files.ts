// A file store of format 1: a folder for each conversation, and a JSON file for each record.
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { CodexError } from "@codex-harness/protocol";
import { adoptInto } from "../sql/moving.js";
import type { Sql } from "../sql/tables.js";
import { convert, damaged, parseRecord } from "./conversation.js";
import { OWNER_SOCKET, refuseLiveOwner } from "./owner.js";
import { type OldConversation, UNFINISHED_ID } from "./shapes.js";

const LIVE = "conversations";
/** Where the old folders are while they are read. */
const MOVED = "conversations-1";
const TRASH = "trash";
const DAMAGED = "damaged";
const NOTICE =
  "The conversations are in store.db. This file keeps older releases of codex-harness from writing here.\n";

const STAND_IN = "damaged:";
const FOLDER_NAME = /^[0-9a-f]{64}$/;
const ID_FIELD = /"conversationId"\s*:\s*("[^"\\]*(?:\\.[^"\\]*)*")/g;

const hash = (text: string): string => createHash("sha256").update(text).digest("hex");
const isFolder = (path: string): boolean => statSync(path, { throwIfNoEntry: false })?.isDirectory() === true;
const oldFolderIn = (root: string): string | undefined => [join(root, MOVED), join(root, LIVE)].find(isFolder);

export const hasOldFiles = (root: string): boolean => oldFolderIn(root) !== undefined;

/** Changes no file. Resolves to the names of the folders that are damaged. */
export async function adoptOldFiles(root: string, sql: Sql): Promise<string[]> {
  const parent = oldFolderIn(root) ?? "";
  const damagedFolders: string[] = [];
  for (const folder of (await readdir(parent)).filter((name) => FOLDER_NAME.test(name))) {
    const old = await readFolder(parent, folder);
    if (!old || old.id === UNFINISHED_ID) continue;
    const adoption = await convert(old);
    if (old.id === STAND_IN + folder) adoption.state.damage = "No record gives the conversation's real id.";
    if (adoption.state.damage) {
      adoption.state.damage += ` Its files are kept in ${join(DAMAGED, folder)}.`;
      damagedFolders.push(folder);
    }
    await adoptInto(sql, old.id, adoption);
  }
  return damagedFolders;
}

/**
 * Call it with the folder's lock. The old release is shut out before anything is read, and its files go only after one
 * transaction has stored them all. After a kill, the next start goes on.
 */
export async function migrateFiles(
  root: string,
  database: Sql & { alone(work: () => Promise<void>): Promise<void> },
): Promise<void> {
  const [live, moved, trash] = [join(root, LIVE), join(root, MOVED), join(root, TRASH)];
  const wasEmpty = (await database.query("SELECT 1 FROM @conversations LIMIT 1")).length === 0;
  if (isFolder(live)) {
    await refuseLiveOwner(root);
    if (readdirSync(live).length === 0) rmSync(live, { recursive: true });
    else if (wasEmpty && !existsSync(moved)) renameSync(live, moved);
    else {
      const message = `${root} holds two stores: an older release has written ${live} since the upgrade.`;
      throw new CodexError("store_conflict", `${message} Move that folder into another store's folder.`);
    }
  }
  let damagedFolders: string[] = [];
  try {
    if (!existsSync(live)) writeFileSync(live, NOTICE, { mode: 0o600 });
    if (isFolder(moved)) {
      // One may have started just before the folder was moved.
      await refuseLiveOwner(root);
      await database.alone(async () => {
        damagedFolders = await adoptOldFiles(root, database);
      });
    }
  } catch (error) {
    // The old release can go on.
    if (wasEmpty && isFolder(moved)) {
      rmSync(live, { force: true });
      renameSync(moved, live);
    }
    throw error;
  }
  for (const folder of damagedFolders) {
    mkdirSync(join(root, DAMAGED), { recursive: true, mode: 0o700 });
    renameSync(join(moved, folder), join(root, DAMAGED, folder));
  }
  rmSync(trash, { recursive: true, force: true });
  // Half a removal must not look like a store.
  if (isFolder(moved)) renameSync(moved, trash);
  for (const name of [TRASH, ...readdirSync(root).filter((one) => OWNER_SOCKET.test(one))])
    rmSync(join(root, name), { recursive: true, force: true });
}

/** Removes what was kept of a conversation that could not be read. */
export function removeDamaged(root: string, id: string): void {
  const named = id.slice(STAND_IN.length);
  const folder = id.startsWith(STAND_IN) && FOLDER_NAME.test(named) ? named : hash(JSON.stringify(id));
  rmSync(join(root, DAMAGED, folder), { recursive: true, force: true });
}

/** Nothing for a folder without records. */
async function readFolder(parent: string, folder: string): Promise<(OldConversation & { id: string }) | undefined> {
  // Other failures, such as too many open files or a missing permission, can be mended, and so stop the migration.
  const asDamage = (error: NodeJS.ErrnoException): string => {
    if (["EISDIR", "ENOTDIR", "EIO"].includes(error.code ?? "")) return "";
    throw error;
  };
  const files = await readdir(join(parent, folder)).catch((error) => [`binding.json${asDamage(error)}`]);
  const texts = new Map<string, string>();
  for (const file of files.filter((name) => name.endsWith(".json")))
    texts.set(file.slice(0, -".json".length), await readFile(join(parent, folder, file), "utf8").catch(asDamage));
  if (texts.size === 0) return undefined;

  // A search finds the id in a file that is cut short too, and the folder's name proves it right.
  const ids = [...texts.values()].flatMap((text) => Array.from(text.matchAll(ID_FIELD), ([, json = ""]) => json));
  const json = ids.find((one) => hash(one) === folder);
  const id: string = json ? JSON.parse(json) : STAND_IN + folder;
  return {
    id,
    names: [...texts.keys()],
    async get(name) {
      const text = texts.get(name);
      if (text === undefined) return undefined;
      const envelope = parseRecord(name, text) as { format?: number; conversationId?: string; value?: unknown } | null;
      if (envelope?.format === 1 && envelope.conversationId === id) return envelope.value ?? null;
      throw damaged(name, "a field is missing or wrong");
    },
  };
}
