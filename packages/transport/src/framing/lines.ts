import type { Frame } from "./channel.js";

export const NEWLINE = 0x0a;
const EDGE_BYTES = 512;

/** Splits bytes at line feeds and nowhere else, in linear time. */
export class LineSplitter {
  readonly #limit: number;
  #parts: Buffer[] = [];
  #size = 0;
  /** Set while the rest of an oversized frame is thrown away. */
  #head: string | undefined;

  constructor(limit: number) {
    this.#limit = limit;
  }

  push(bytes: Uint8Array): Frame[] {
    const chunk = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength);
    const frames: Frame[] = [];
    let start = 0;
    for (let end = chunk.indexOf(NEWLINE); end >= 0; end = chunk.indexOf(NEWLINE, start)) {
      if (this.#size === 0 && chunk.length <= this.#limit) {
        // Decoding all whole lines in one call is much cheaper than a call for each.
        end = chunk.lastIndexOf(NEWLINE);
        for (const line of chunk.toString("utf8", start, end).split("\n")) frames.push(line);
      } else {
        this.#keep(chunk.subarray(start, end));
        frames.push(this.#take());
      }
      start = end + 1;
    }
    if (start < chunk.length) this.#keep(chunk.subarray(start));
    return frames;
  }

  /** What is left at the end of the stream, which may be a frame without its line feed. */
  finish(): Frame[] {
    return this.#size > 0 ? [this.#take()] : [];
  }

  #keep(part: Buffer): void {
    this.#parts.push(part);
    this.#size += part.length;
    if (this.#size <= this.#limit) return;
    this.#head ??= Buffer.concat(this.#parts, Math.min(EDGE_BYTES, this.#size)).toString();
    const last = this.#parts.slice(-EDGE_BYTES).map((piece) => piece.subarray(-EDGE_BYTES));
    this.#parts = [Buffer.concat(last).subarray(-EDGE_BYTES)];
  }

  #take(): Frame {
    const [text, head] = [Buffer.concat(this.#parts).toString(), this.#head];
    this.#parts = [];
    this.#size = 0;
    this.#head = undefined;
    return head === undefined ? text : { head, tail: text, limit: this.#limit };
  }
}
