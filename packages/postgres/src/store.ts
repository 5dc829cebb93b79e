import { adoptInto, exportFrom, keyOf, readsOf, type Store } from "@codex-harness/bridge/internal";
import { Database, type PostgresOptions } from "./database.js";
import { Hub } from "./hub.js";
import { PostgresMember } from "./member.js";
import { post } from "./post.js";
import { checkTables, prepareTables } from "./tables.js";

/** A store that many hosts share. The first host creates its tables. */
export function postgresStore(options: PostgresOptions): Store {
  const database = new Database(options);
  const hub = new Hub(database);
  /** Bridges and readers may share this object, and only the last to go ends its connections. */
  let users = 0;

  async function close(): Promise<void> {
    users = Math.max(0, users - 1);
    if (users === 0) await database.end();
  }

  return {
    isShared: true,
    ...readsOf(database),
    async open() {
      users++;
      return { id: await checkTables(database).catch((error) => close().then(() => Promise.reject(error))) };
    },
    close,
    async join(listener) {
      const member = new PostgresMember(hub, close);
      users++;
      try {
        await prepareTables(database);
        await member.join(listener);
        return member;
      } catch (error) {
        await member.leave();
        throw error;
      }
    },
    post: (id, command, limits) => post(hub, id, command, limits),
    result: (id, token, signal) => hub.result(keyOf(id), JSON.stringify(token), signal),
    export: (id) => exportFrom(database, id),
    adopt: (id, adoption) => adoptInto(database, id, adoption),
  };
}
