import { CodexError, type ThreadItem } from "@codex-harness/protocol";
import { type Deferred, deferred } from "@codex-harness/transport/internal";
import type { Lane } from "../thread/lane.js";
import { newClientId } from "../thread/takeover.js";
import { type Input, toUserInput } from "./input.js";
import type { Steered } from "./turn.js";

/** Sends messages into one turn, and tells of each whether it arrived. */
export class Steering {
  readonly #lane: Lane;
  readonly #running = deferred<string | undefined>();
  readonly #undelivered = new Map<string, Deferred<boolean>>();
  #ended = false;

  constructor(lane: Lane) {
    this.#lane = lane;
  }

  async steer(message: Input, clientUserMessageId: string = newClientId()): Promise<Steered> {
    const { connection, local } = this.#lane.link;
    const input = toUserInput(message, local);
    const expectedTurnId = await this.#running.promise;
    if (!expectedTurnId || this.#ended) {
      throw new CodexError("no_active_turn", "The turn has ended. Send the message as the next turn.");
    }
    const delivered = deferred<boolean>();
    this.#undelivered.set(clientUserMessageId, delivered);
    const params = { threadId: this.#lane.threadId, expectedTurnId, input, clientUserMessageId };
    await connection.request("turn/steer", params, { needs: [] });
    return { delivered: delivered.promise };
  }

  /** Codex refuses to steer a turn before `turn/started`. */
  open(turnId: string): void {
    this.#running.resolve(turnId);
  }

  see(item: ThreadItem): void {
    if (item.type === "userMessage" && item.clientId) this.#undelivered.get(item.clientId)?.resolve(true);
  }

  end(): void {
    this.#ended = true;
    this.#running.resolve(undefined);
    for (const delivered of this.#undelivered.values()) delivered.resolve(false);
  }
}
