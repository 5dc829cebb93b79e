import type { ParamsOf } from "@codex-harness/protocol";
import type { Notification } from "@codex-harness/transport";

/**
 * The running commands that have no process id, as under a guard on Codex 0.146.0. One that a script in code mode
 * began outlives an interrupt, and no request ends it: only loading the thread anew does.
 */
export class LooseCommands {
  readonly #ids = new Set<string>();

  get any(): boolean {
    return this.#ids.size > 0;
  }

  /** Gives the id of the turn, if it has just begun such a command. */
  hear({ method, params }: Notification): string | undefined {
    if (method !== "item/started" && method !== "item/completed") return undefined;
    const { item, turnId } = params as ParamsOf<typeof method>;
    if (item?.type !== "commandExecution") return undefined;
    if (method === "item/completed" || item.processId) return void this.#ids.delete(item.id);
    this.#ids.add(item.id);
    return turnId;
  }

  forget(): void {
    this.#ids.clear();
  }
}
