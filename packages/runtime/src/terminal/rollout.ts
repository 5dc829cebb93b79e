import { createReadStream } from "node:fs";
import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";

const TURN_EVENT = /"type":"event_msg","payload":\{"type":"(task_started|task_complete|turn_aborted)"/g;

interface Place {
  threadId: string;
  path: string;
  readTo: number;
  turnOpen: boolean;
}

/** Follows the file in which Codex records the UI's thread. */
export class Rollout {
  readonly #folder: string;
  #place: Place | undefined;

  constructor(codexHome: string) {
    this.#folder = join(codexHome, "sessions");
  }

  /** Whether a turn has begun and not ended. `threadId` may be the start of an id, as the title cuts it short. */
  async hasOpenTurn(threadId: string): Promise<boolean> {
    if (this.#place?.threadId !== threadId) this.#place = await this.#find(threadId);
    const place = this.#place;
    if (!place) return false;
    const added = await buffer(createReadStream(place.path, { start: place.readTo }));
    const lines = added.subarray(0, added.lastIndexOf("\n") + 1);
    place.readTo += lines.length;
    for (const [, event] of lines.toString().matchAll(TURN_EVENT)) place.turnOpen = event === "task_started";
    return place.turnOpen;
  }

  async #find(threadId: string): Promise<Place | undefined> {
    const name = (await readdir(this.#folder, { recursive: true })).find((file) => file.includes(threadId));
    return name ? { threadId, path: join(this.#folder, name), readTo: 0, turnOpen: false } : undefined;
  }
}
