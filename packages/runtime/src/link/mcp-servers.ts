import type { ThreadItem } from "@codex-harness/protocol";
import type { Connection } from "@codex-harness/transport";

/** Each try at a server that hangs as it starts holds up a turn. */
const AFTER_TIMEOUT_MS = 60_000;

/**
 * Codex opens a new session with an HTTP server only after a 404, but many servers answer 400 to one that they have
 * forgotten. It counts such a server as sound, so only loading the thread anew helps.
 */
export const mayHaveLostSession = (item: ThreadItem | undefined): boolean =>
  item?.type === "mcpToolCall" && /Transport send error.*HTTP 4\d\d/.test(item.error?.message ?? "");

/** Codex never starts an MCP server again by itself, whether that crashed, was restarted elsewhere or did not start. */
export class McpServers {
  readonly #connection: Connection;
  #reviveAt = Infinity;

  constructor(connection: Connection) {
    this.#connection = connection;
    connection.onNotification("item/completed", ({ item }) => {
      if (item?.type === "mcpToolCall" && /transport/i.test(item.error?.message ?? "")) this.#reviveAt = 0;
    });
    connection.onNotification("mcpServer/startupStatus/updated", ({ status, error }) => {
      const at = /timed out/.test(error ?? "") ? performance.now() + AFTER_TIMEOUT_MS : 0;
      if (status === "failed") this.#reviveAt = Math.min(this.#reviveAt, at);
    });
  }

  /** Call before a turn. Codex keeps the servers that are sound, and starts the others with each thread's next turn. */
  async revive(): Promise<void> {
    if (performance.now() < this.#reviveAt) return;
    this.#reviveAt = Infinity;
    await this.#connection
      .request("config/mcpServer/reload", undefined, { needs: [] })
      .catch((error) => this.#connection.log.failure("Starting the MCP servers again", error));
  }
}
