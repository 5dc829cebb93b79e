import { existsSync, mkdirSync } from "node:fs";
import { join, resolve } from "node:path";
import { inOrder } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import type { Store } from "../../api/store.js";
import { adoptOldFiles, hasOldFiles, migrateFiles, removeDamaged } from "../legacy/files.js";
import { exportFrom } from "../sql/moving.js";
import { readsOf } from "../sql/reads.js";
import { keyOf, type Reader } from "../sql/tables.js";
import { Waiters } from "../sql/waiters.js";
import { Database, storeFailure } from "./database.js";
import { lockDirectory } from "./lock.js";
import { Members } from "./members.js";

/** A database that is in use. */
interface Opened {
  database: Database;
  close(): void;
}

/** Where a store's database is. */
interface Place {
  directory?: string;
  toRead(): Promise<Opened>;
  toWrite(): Promise<Opened>;
}

/** Keeps nothing past the process, but a later bridge can use the same object. For tests, and for bots without a memory. */
export function memoryStore(): Store {
  let database: Database | undefined;
  const open = async (): Promise<Opened> => {
    database ??= Database.inMemory();
    return { database, close() {} };
  };
  return storeIn({ toRead: open, toWrite: open });
}

/** A SQLite database in a folder. One process owns it at a time, and others can read it meanwhile. */
export function fileStore(directory: string): Store {
  if (typeof directory !== "string")
    throw new CodexError("invalid_option", `fileStore needs the path of a folder, not ${typeof directory}.`);
  const root = resolve(directory);
  const file = join(root, "store.db");

  async function toRead(): Promise<Opened> {
    const isOld = hasOldFiles(root);
    if (!isOld && !existsSync(file)) throw new CodexError("store_failed", `There is no store in ${root}.`);
    const database = isOld ? Database.inMemory() : Database.toRead(file);
    if (isOld) await adoptOldFiles(root, database);
    return { database, close: () => database.close() };
  }

  async function toWrite(): Promise<Opened> {
    mkdirSync(root, { recursive: true, mode: 0o700 });
    const unlock = lockDirectory(root);
    if (!unlock) throw new CodexError("store_locked", `The store in ${root} is in use. ${adviceOnLock()}`);
    let database: Database | undefined;
    const close = (): void => {
      database?.closeAsOwner();
      unlock();
    };
    try {
      database = Database.toWrite(file);
      await migrateFiles(root, database);
      return { database, close };
    } catch (error) {
      close();
      throw error;
    }
  }

  return storeIn({ directory: root, toRead, toWrite });
}

function storeIn({ directory, toRead, toWrite }: Place): Store {
  const waiters = new Waiters();
  const inTurn = inOrder();
  const where = directory ?? "memory";
  const fail = (cause: unknown): Promise<never> => Promise.reject(storeFailure(where, cause));
  /** Present while a host of this process has joined. */
  let owned: { members: Members; close(): void } | undefined;
  let reader: Opened | undefined;
  let openers = 0;

  /** A store that nobody has opened or joined is opened for the one read. */
  function reading<Value>(read: (database: Database) => Value): Promise<Value> {
    return inTurn(async () => {
      if (owned) return read(owned.members.database);
      reader ??= await toRead();
      try {
        return read(reader.database);
      } finally {
        if (openers === 0) closeReader();
      }
    }).catch(fail);
  }

  function closeReader(): void {
    reader?.close();
    reader = undefined;
  }

  function members(): Members {
    if (owned) return owned.members;
    throw new CodexError("store_locked", `Only the bridge that owns the store in ${where} can change it.`);
  }

  function onLeft(): void {
    if (!owned?.members.isEmpty) return;
    owned.close();
    owned = undefined;
  }

  const sql: Reader = {
    query: (text, values) => owned?.members.database.query(text, values) ?? reading((from) => from.all(text, values)),
  };

  return {
    isShared: false,
    directory,
    ...readsOf(sql),
    async open() {
      openers++;
      return reading(({ id }) => ({ id })).catch((error) => {
        openers--;
        throw error;
      });
    },
    close: () =>
      inTurn(() => {
        openers = Math.max(0, openers - 1);
        if (openers === 0) closeReader();
      }),
    join: (listener) =>
      inTurn(async () => {
        if (!owned) {
          closeReader();
          const { database, close } = await toWrite();
          owned = { members: new Members(database, waiters, (id) => directory && removeDamaged(directory, id)), close };
        }
        return owned.members.add(listener, onLeft);
      }).catch(fail),
    post: async (id, command, limits) => members().post(id, command, limits),
    async result(id, token, signal) {
      const [key, json] = [keyOf(id), JSON.stringify(token)];
      const result = waiters.wait(key, json, signal);
      const text = "SELECT token, result FROM commands WHERE key = $1 AND token = $2 AND result IS NOT NULL";
      const stored = sql.query<{ token: string; result: string }>(text, [key, json]);
      return Promise.race([result, stored.then((rows) => waiters.tell(key, rows)).then(() => result)]);
    },
    export: (id) => exportFrom(sql, id),
    adopt: async (id, adoption) => members().adopt(id, adoption),
  };
}

function adviceOnLock(): string {
  if (process.env.NEXT_PHASE === "phase-production-build")
    return "Each worker of next build loads the routes, so open the bridge on the first request.";
  const onReload = "If this module was reloaded, as in next dev, keep the bridge's promise on globalThis.";
  return `Close its owner, or use another folder. ${onReload}`;
}
