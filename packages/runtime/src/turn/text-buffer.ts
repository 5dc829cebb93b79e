const BATCH = 256;

/** Collects many small strings. `+=` would keep a node for each piece, which outweighs the text. */
export class TextBuffer {
  #joined = "";
  #pieces: string[] = [];

  add(piece: string): void {
    if (this.#pieces.push(piece) < BATCH) return;
    this.#joined += this.#pieces.join("");
    this.#pieces = [];
  }

  toString(): string {
    return this.#joined + this.#pieces.join("");
  }
}
