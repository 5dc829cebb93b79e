import { after } from "@codex-harness/internal";
import pg from "pg";

const RECONNECT_MS = 1000;

/** Hears the notifications on a channel. They only save time: a pooler or an outage drops them, and polling goes on. */
export function listen(config: pg.ClientConfig, channel: string, onHint: (hint: string) => void): () => Promise<void> {
  let client: pg.Client | undefined;
  let cancelRetry: (() => void) | undefined;

  function connect(): void {
    // A pool hides its password from a spread.
    const own = new pg.Client({ ...config, password: config.password });
    const retry = (): void => {
      if (client !== own) return;
      client = undefined;
      own.end().catch(() => {});
      cancelRetry = after(RECONNECT_MS, connect);
    };
    client = own;
    own.on("error", retry).on("notification", ({ payload = "" }) => onHint(payload));
    own
      .connect()
      .then(() => own.query(`LISTEN ${pg.escapeIdentifier(channel)}`))
      .catch(retry);
  }

  connect();
  return async () => {
    const last = client;
    client = undefined;
    cancelRetry?.();
    await last?.end().catch(() => {});
  };
}
