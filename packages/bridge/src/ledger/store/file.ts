import { randomUUID } from "node:crypto";
import { mkdir, readFile, rename, rm } from "node:fs/promises";
import { join, resolve } from "node:path";
import { messageOf } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import type { Store, Stored } from "../../api/store.js";
import { type Folder, folderOf, idsIn } from "./folders.js";
import { own } from "./owner.js";
import { checkFormat } from "./records.js";
import { replaceFile } from "./replace-file.js";
import { damaged, describeRecord, STORE_FOLDER, storeFailure } from "./store.js";

/** The version of the envelope around each record. */
const FORMAT = 1;
const PRIVATE_FOLDER = { recursive: true, mode: 0o700 };
const ignore = (): undefined => {};
const rethrow = (cause: unknown): Promise<never> => Promise.reject(storeFailure(cause));

/**
 * A folder with a subfolder for each conversation and a JSON file for each record. One process owns it at a time,
 * from `open` or its first use until `close`. After that it can only be read, until the next `open`.
 */
export function fileStore(directory: string): Required<Store> {
  if (typeof directory !== "string") {
    throw new CodexError("invalid_option", `fileStore needs the path of a folder, not ${typeof directory}.`);
  }
  const root = resolve(directory);
  const [live, trash] = [join(root, "conversations"), join(root, "trash")];
  const busy = new Map<string, Promise<unknown>>();
  let claiming: Promise<() => Promise<void>> | undefined;
  let releasing: Promise<unknown> = Promise.resolve();
  /** Bridges that share this object each open and close it, and only the last to close ends its use. */
  let openers = 0;
  let closed = false;

  async function claim(): Promise<() => Promise<void>> {
    await mkdir(live, PRIVATE_FOLDER);
    const release = await own(root);
    // A kill can cut a write or a removal short. What it left is out of sight already, so a failure here can wait.
    await rm(trash, { recursive: true, force: true }).catch(ignore);
    return release;
  }

  async function owned(): Promise<void> {
    claiming ??= releasing.then(claim);
    const attempt = claiming;
    await attempt.catch((error) => {
      if (claiming === attempt) claiming = undefined;
      return rethrow(error);
    });
  }

  /** Files are replaced whole, so a closed store can read them without locking the folder again. */
  async function ready(access: "read" | "write"): Promise<void> {
    if (!closed) return owned();
    if (access === "write")
      throw new CodexError("store_failed", `The store in ${root} is closed. Open it to change it.`);
  }

  /** One operation at a time for each conversation makes compare-and-set hold. */
  async function exclusively<Value>(
    id: string,
    access: "read" | "write",
    work: (folder: Folder) => Promise<Value>,
  ): Promise<Value> {
    if (typeof id !== "string")
      throw new CodexError("invalid_option", `A conversation id is a string, not ${typeof id}.`);
    const before = busy.get(id);
    const result = Promise.all([ready(access), before]).then(async () => work(await folderOf(live, id)));
    const done: Promise<unknown> = Promise.allSettled([before, result]).then(
      () => busy.get(id) === done && busy.delete(id),
    );
    busy.set(id, done);
    return result.catch(rethrow);
  }

  return {
    ...{ [STORE_FOLDER]: root },
    async open() {
      closed = false;
      openers++;
      await owned().catch((error) => {
        openers = Math.max(0, openers - 1);
        throw error;
      });
    },
    get: (id, name) => exclusively(id, "read", (folder) => readRecord(folder, id, name)),
    async put(id, name, value, revision) {
      const text = envelope(id, name, { value, revision: revision + 1 });
      return exclusively(id, "write", (folder) =>
        replaceFile(fileOf(folder, name), text, {
          scratch: trash,
          async mayReplace() {
            if (((await readRecord(folder, id, name))?.revision ?? 0) !== revision) return false;
            if (revision === 0) await mkdir(folder.path, PRIVATE_FOLDER);
            return true;
          },
        }),
      );
    },
    remove: (id) =>
      exclusively(id, "write", async (folder) => {
        const doomed = join(trash, randomUUID());
        await mkdir(trash, PRIVATE_FOLDER);
        await rename(folder.path, doomed).catch(unlessMissing);
        await rm(doomed, { recursive: true, force: true });
      }),
    async ids() {
      await ready("read");
      return (await idsIn(live).catch(unlessMissing).catch(rethrow)) ?? [];
    },
    async close() {
      openers = Math.max(0, openers - 1);
      closed = openers === 0;
      releasing = Promise.all([claiming?.catch(ignore), releasing, ...busy.values()]).then(([release]) => release?.());
      claiming = undefined;
      await releasing;
    },
  };
}

function fileOf(folder: Folder, name: string): string {
  if (typeof name === "string" && /^[a-z0-9-]+$/.test(name)) return join(folder.path, `${name}.json`);
  throw new CodexError("invalid_option", `${JSON.stringify(name)} is not a record name: use a-z, 0-9 and hyphens.`);
}

function unlessMissing(error: NodeJS.ErrnoException): undefined {
  if (error.code !== "ENOENT") throw error;
}

function envelope(conversationId: string, name: string, { value, revision }: Stored): string {
  try {
    return JSON.stringify({ format: FORMAT, conversationId, revision, value });
  } catch (cause) {
    throw new CodexError("invalid_option", `The record "${name}" is not JSON: ${messageOf(cause)}`, { cause });
  }
}

async function readRecord(folder: Folder, id: string, name: string): Promise<Stored | undefined> {
  const file = fileOf(folder, name);
  if (folder.standIn) throw damaged(`Conversation "${id}" (${folder.path})`, "its real id can be read from no record");
  const what = `${describeRecord(id, name)} (${file})`;
  const text = await readFile(file, "utf8").catch((error: NodeJS.ErrnoException) => {
    if (error.code === "EISDIR" || error.code === "EIO") throw damaged(what, "it cannot be read", error);
    return unlessMissing(error);
  });
  if (text === undefined) return undefined;
  let record: Stored & { conversationId: string };
  try {
    record = JSON.parse(text);
  } catch (cause) {
    throw damaged(what, "it is not JSON", cause);
  }
  checkFormat(what, record, FORMAT);
  if (!(record.revision >= 1) || record.conversationId !== id) throw damaged(what, "a field is missing or wrong");
  return { value: record.value, revision: record.revision };
}
