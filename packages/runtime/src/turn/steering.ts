import { type Deferred, deferred } from "@codex-harness/internal";
import { CodexError, type ThreadItem, type UserInput } from "@codex-harness/protocol";
import { type Input, toUserInput } from "../input/input.js";
import { newClientId } from "./client-id.js";
import { userTextsOfTurn } from "./history.js";
import type { Track } from "./track.js";
import type { Steered } from "./turn.js";

export interface SentMessage {
  clientId: string;
  input: UserInput[];
}

/** Sends messages into one turn, and tells of each whether it arrived. */
export class Steering {
  readonly #track: Track;
  #running = deferred<string | undefined>();
  readonly #sent = new Map<string, { input: UserInput[]; seen: boolean; delivered: Deferred<boolean> }>();
  #ended = false;

  constructor(track: Track) {
    this.#track = track;
  }

  async steer(message: Input, clientId: string = newClientId()): Promise<Steered> {
    const { connection, local } = this.#track.link;
    const input = toUserInput(message, local);
    const expectedTurnId = await this.#running.promise;
    if (!expectedTurnId || this.#ended) {
      throw new CodexError("no_active_turn", "The turn has ended. Send the message as the next turn.");
    }
    const delivered = this.track({ clientId, input });
    const params = { threadId: this.#track.threadId, expectedTurnId, input, clientUserMessageId: clientId };
    await connection.request("turn/steer", params, { needs: [] });
    return { delivered };
  }

  /** Resolves to whether the message entered the thread. */
  track({ clientId, input }: SentMessage): Promise<boolean> {
    const delivered = deferred<boolean>();
    this.#sent.set(clientId, { input, seen: false, delivered });
    return delivered.promise;
  }

  /** Codex refuses to steer a turn before `turn/started`. */
  open(turnId: string): void {
    this.#running.resolve(turnId);
  }

  /** Holds further messages until Codex runs the turn's next part. */
  awaitNextPart(): void {
    this.#running = deferred();
  }

  see(item: ThreadItem): void {
    const message = item.type === "userMessage" && item.clientId ? this.#sent.get(item.clientId) : undefined;
    if (message) message.seen = true;
    message?.delivered.resolve(true);
  }

  /** Takes no more messages. */
  close(): void {
    this.#ended = true;
    this.#running.resolve(undefined);
  }

  /** The items that Codex owes for messages which are in the history though it never said so. */
  async unannounced(turnId: string): Promise<ThreadItem[]> {
    const { link, rolloutPath } = this.#track;
    const sent = [...this.#sent];
    if (!rolloutPath || sent.every(([, { seen }]) => seen)) return [];
    const history = await userTextsOfTurn(link, rolloutPath, turnId).catch((error) =>
      link.connection.log.failure("Reading the thread's history", error),
    );
    return sent.flatMap(([clientId, { input, seen }]) => {
      // In doubt a message counts as arrived, since sending it again could run it twice.
      const arrived = !history || takeMatch(history, input);
      return arrived && !seen ? { type: "userMessage", id: clientId, clientId, content: input } : [];
    });
  }

  end(): void {
    for (const { delivered } of this.#sent.values()) delivered.resolve(false);
  }
}

/** Removes the entry of the history that holds this input, so that an equal message needs one of its own. */
function takeMatch(history: string[][], input: UserInput[]): boolean {
  const texts = input.flatMap((part) => (part.type === "text" ? Buffer.from(part.text).toString() : []));
  const at = history.findIndex((parts) => texts.every((text) => parts.includes(text)));
  return at >= 0 && history.splice(at, 1).length > 0;
}
