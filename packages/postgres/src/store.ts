import type { Store } from "@codex-harness/bridge";
import { SHARED_LEDGER, type SharedStore } from "@codex-harness/bridge/internal";
import { CodexError } from "@codex-harness/protocol";
import { Database, keyOf, type PostgresOptions } from "./database.js";
import { PostgresLedger } from "./ledger.js";
import { type Access, recordsOf, rolloutsOf, toJson } from "./records.js";
import { ADOPT, OWN_ANYWAY } from "./statements.js";
import { prepareTables } from "./tables.js";
import { jointStatement, type Written } from "./writes.js";

/** A store that many hosts share. It creates its tables when it is first used. */
export function postgresStore(options: PostgresOptions): Required<Store> {
  const database = new Database(options);
  let preparing: Promise<void> | undefined;
  /** Bridges that share this object each open and close it, and only the last to close ends its connections. */
  let openers = 0;

  async function query<Row>(text: string, values?: unknown[]): Promise<Row[]> {
    await prepared();
    return database.query(text, values);
  }
  function prepared(): Promise<void> {
    preparing ??= prepareTables(database).catch((error) => {
      preparing = undefined;
      throw error;
    });
    return preparing;
  }

  /** Without a lease, as for a copy or a repair. A bridge writes through its leases. */
  function accessTo(id: string): Access {
    if (typeof id !== "string")
      throw new CodexError("invalid_option", `A conversation id is a string, not ${typeof id}.`);
    return {
      repeats: false,
      read: (text, values = []) => query(text, [keyOf(id), ...values]),
      async write(write) {
        const { text, values } = jointStatement({ text: OWN_ANYWAY, values: [JSON.stringify(id)] }, [write]);
        const [row] = await query<Written>(text, [keyOf(id), ...values]);
        return row?.changed[0] === true;
      },
    };
  }

  const store: SharedStore & Required<Store> = {
    ...recordsOf(accessTo),
    async ids() {
      const rows = await query<{ id: string }>(`
        SELECT id FROM @conversations AS c WHERE EXISTS (SELECT FROM @records WHERE key = c.key)
        OR EXISTS (SELECT FROM @commands WHERE key = c.key AND result IS NULL AND characters IS NOT NULL)`);
      return rows.map(({ id }) => JSON.parse(id));
    },
    async open() {
      openers++;
      await prepared();
    },
    async close() {
      openers = Math.max(0, openers - 1);
      if (openers === 0) await database.end();
    },
    rolloutsOf: (id) => rolloutsOf(accessTo(id)),
    async adopt(id, { messages, rememberMs, unfinished, mark }) {
      const rows = messages.map((message) => ({
        id_key: keyOf(message.id),
        id: JSON.stringify(message.id),
        result: message.result === undefined ? null : toJson(message.result),
        expires: message.expiresAt === undefined ? null : new Date(message.expiresAt),
      }));
      await query(ADOPT, [keyOf(id), JSON.stringify(rows), `${rememberMs} milliseconds`, unfinished, mark]);
    },
    [SHARED_LEDGER]: () => new PostgresLedger(database, store),
  };
  return store;
}
