import { deferred } from "@codex-harness/internal";
import type { Chunk } from "../ui-stream/chunks.js";

/** Deltas are joined up to this length. A reader's slice of a joined one copies it, so it must stay short. */
const JOINED_CHARACTERS = 4096;

/** A reply's chunks, which each reader follows from a place of its own. */
export class ChunkLog {
  readonly #chunks: Chunk[] = [];
  #changed = deferred();
  #ended = false;

  get length(): number {
    return this.#chunks.length;
  }

  add(chunks: Iterable<Chunk>): void {
    for (const chunk of chunks) {
      const last = this.#chunks.at(-1);
      const joins = last?.type === chunk.type && last.id === chunk.id && typeof last.delta === "string";
      if (joins && (last.delta as string).length < JOINED_CHARACTERS) last.delta += chunk.delta as string;
      else this.#chunks.push(chunk);
    }
    this.#wake();
  }

  end(): void {
    this.#ended = true;
    this.#wake();
  }

  async *from(start: number): AsyncGenerator<Chunk> {
    let [at, readCharacters] = [start, 0];
    for (;;) {
      const chunk = this.#chunks[at];
      const delta = typeof chunk?.delta === "string" ? chunk.delta : undefined;
      if (chunk && delta === undefined) {
        at++;
        yield chunk;
      } else if (chunk && delta && delta.length > readCharacters) {
        const unread = delta.slice(readCharacters);
        readCharacters = delta.length;
        yield { ...chunk, delta: unread };
      } else if (at + 1 < this.#chunks.length) [at, readCharacters] = [at + 1, 0];
      else if (this.#ended) return;
      else await this.#changed.promise;
    }
  }

  #wake(): void {
    this.#changed.resolve();
    this.#changed = deferred();
  }
}
