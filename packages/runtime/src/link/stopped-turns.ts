import { setTimeout as sleep } from "node:timers/promises";
import { backoffMs } from "@codex-harness/internal";
import type { ParamsOf } from "@codex-harness/protocol";
import type { Connection, Notification } from "@codex-harness/transport";

const MAX_REMEMBERED = 1000;
const MAX_ATTEMPTS = 5;

/** The turns that we have interrupted. A call that a script in code mode had begun goes on after the interrupt. */
export class StoppedTurns {
  readonly #connection: Connection;
  readonly #ids = new Set<string>();

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  add(turnId: string): void {
    const [oldest] = this.#ids.add(turnId);
    if (oldest !== undefined && this.#ids.size > MAX_REMEMBERED) this.#ids.delete(oldest);
  }

  has(turnId: string): boolean {
    return this.#ids.has(turnId);
  }

  /** Ends a command that such a turn starts late. */
  hear({ method, params }: Notification): void {
    if (method !== "item/started") return;
    const { threadId, turnId, item } = params as ParamsOf<typeof method>;
    if (item.type !== "commandExecution" || !item.processId || !this.has(turnId)) return;
    this.#terminate(threadId, item.processId).catch((error) => this.#connection.log.failure("Ending a command", error));
  }

  /** Codex announces a command a moment before it can find it. */
  async #terminate(threadId: string, processId: string): Promise<void> {
    for (let attempt = 0; attempt < MAX_ATTEMPTS && !this.#connection.signal.aborted; attempt++) {
      const reply = await this.#connection.request("thread/backgroundTerminals/terminate", { threadId, processId });
      if (reply.terminated) return;
      await sleep(backoffMs(attempt), undefined, { ref: false });
    }
  }
}
