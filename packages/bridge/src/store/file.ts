import { createHash, randomUUID } from "node:crypto";
import { mkdir, readdir, readFile, rename, rm } from "node:fs/promises";
import { join, resolve } from "node:path";
import { CodexError } from "@codex-harness/protocol";
import writeFileAtomic from "write-file-atomic";
import { own } from "./owner.js";
import { checkFormat } from "./records.js";
import { damaged, type Store, type Stored } from "./store.js";

/** The version of the envelope around each record. */
const FORMAT = 1;
const PRIVATE_FOLDER = { recursive: true, mode: 0o700 };

interface Envelope extends Stored {
  conversationId: string;
}

/** A folder with a subfolder for each conversation and a JSON file for each record. One process owns it at a time. */
export function fileStore(directory: string): Required<Store> {
  const root = resolve(directory);
  const [live, trash] = [join(root, "conversations"), join(root, "trash")];
  const busy = new Map<string, Promise<unknown>>();
  let opening: Promise<() => Promise<void>> | undefined;

  async function claim(): Promise<() => Promise<void>> {
    await mkdir(live, PRIVATE_FOLDER);
    const release = await own(root);
    // A kill can cut a removal short. What it left is out of sight already, so a failure here can wait.
    await rm(trash, { recursive: true, force: true }).catch(() => {});
    return release;
  }

  async function open(): Promise<void> {
    opening ??= claim();
    await opening.catch((error) => {
      opening = undefined;
      throw error;
    });
  }

  /** One operation at a time for each conversation makes compare-and-set hold. */
  function exclusively<Value>(id: string, work: (folder: string) => Promise<Value>): Promise<Value> {
    // As JSON, half a surrogate pair keeps its identity.
    const folder = join(live, createHash("sha256").update(JSON.stringify(id)).digest("hex"));
    const result = (busy.get(id) ?? Promise.resolve()).then(open).then(() => work(folder));
    const done: Promise<unknown> = result.catch(() => {}).then(() => busy.get(id) === done && busy.delete(id));
    busy.set(id, done);
    return result;
  }

  return {
    open,
    get: (id, name) =>
      exclusively(id, async (folder) => {
        const envelope = await readEnvelope(fileOf(folder, name));
        return envelope && { value: envelope.value, revision: envelope.revision };
      }),
    async put(conversationId, name, value, revision) {
      const text = JSON.stringify({ format: FORMAT, conversationId, revision: revision + 1, value });
      return exclusively(conversationId, async (folder) => {
        const file = fileOf(folder, name);
        if (((await readEnvelope(file))?.revision ?? 0) !== revision) return false;
        if (revision === 0) await mkdir(folder, PRIVATE_FOLDER);
        await writeFileAtomic(file, text, { mode: 0o600 });
        return true;
      });
    },
    remove: (id) =>
      exclusively(id, async (folder) => {
        const doomed = join(trash, randomUUID());
        await mkdir(trash, PRIVATE_FOLDER);
        await rename(folder, doomed).catch(unlessMissing);
        await rm(doomed, { recursive: true, force: true });
      }),
    async ids() {
      await open();
      const ids: string[] = [];
      for (const folder of (await readdir(live)).filter((name) => /^[0-9a-f]{64}$/.test(name))) {
        const first = (await readdir(join(live, folder)).catch(unlessMissing))?.find((name) => name.endsWith(".json"));
        const envelope = first && (await readEnvelope(join(live, folder, first)));
        if (envelope) ids.push(envelope.conversationId);
      }
      return ids;
    },
    async close() {
      await Promise.all(busy.values());
      const opened = opening;
      opening = undefined;
      await (await opened?.catch(() => undefined))?.();
    },
  };
}

function fileOf(folder: string, name: string): string {
  if (/^[a-z0-9-]+$/.test(name)) return join(folder, `${name}.json`);
  throw new CodexError("invalid_option", `${JSON.stringify(name)} is not a record name: use a-z, 0-9 and hyphens.`);
}

function unlessMissing(error: NodeJS.ErrnoException): undefined {
  if (error.code !== "ENOENT") throw error;
}

async function readEnvelope(file: string): Promise<Envelope | undefined> {
  const text = await readFile(file, "utf8").catch(unlessMissing);
  if (text === undefined) return undefined;
  let envelope: Envelope;
  try {
    envelope = JSON.parse(text);
  } catch (cause) {
    throw damaged(file, "it is not JSON", cause);
  }
  checkFormat(file, envelope, FORMAT);
  if (!(envelope.revision >= 1) || typeof envelope.conversationId !== "string")
    throw damaged(file, "a field is missing");
  return envelope;
}
