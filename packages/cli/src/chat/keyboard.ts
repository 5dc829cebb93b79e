import { emitKeypressEvents, type Key } from "node:readline";
import { PassThrough } from "node:stream";

const { stdin, stdout } = process;
const BRACKETED_PASTE = { on: "\x1b[?2004h", off: "\x1b[?2004l", start: "\x1b[200~", end: "\x1b[201~" };

/**
 * The terminal's keys, as an input for readline. Readline would run each line of a paste, so it is given
 * a label in place of a pasted block, and `expand` puts the block back.
 */
export class Keyboard extends PassThrough {
  /** By label. They are kept, since the history can bring a line back. */
  readonly #blocks = new Map<string, string>();
  #pasting: string | undefined;

  constructor() {
    super();
    emitKeypressEvents(stdin);
    stdin.on("keypress", (text: string | undefined, key: Key) => this.#press(text, key));
    stdin.on("end", () => this.end()).on("error", (error) => this.destroy(error));
    this.on("pause", () => stdin.pause()).on("resume", () => stdin.resume());
  }

  /** Readline calls this whenever it takes the terminal or gives it back. */
  setRawMode(raw: boolean): void {
    stdin.setRawMode(raw);
    stdout.write(raw ? BRACKETED_PASTE.on : BRACKETED_PASTE.off);
  }

  expand(line: string): string {
    return line.replace(/\[paste \d+: \d+ lines?]/g, (label) => this.#blocks.get(label) ?? label);
  }

  #press(text: string | undefined, key: Key): void {
    const { sequence = "" } = key;
    if (this.#pasting === undefined) {
      if (sequence.endsWith(BRACKETED_PASTE.start)) this.#pasting = "";
      else this.emit("keypress", text, key);
    } else if (sequence.endsWith(BRACKETED_PASTE.end)) {
      const shown = this.#labelIfBlock(this.#pasting);
      this.#pasting = undefined;
      this.emit("keypress", shown, { sequence: shown });
    } else this.#pasting += sequence;
  }

  #labelIfBlock(pasted: string): string {
    if (!/[\p{Cc}\p{Zl}\p{Zp}]/u.test(pasted)) return pasted;
    // Terminals send a line break as a carriage return.
    const block = pasted.replace(/\r\n?/g, "\n");
    const count = block.trimEnd().split("\n").length;
    const label = `[paste ${this.#blocks.size + 1}: ${count} ${count === 1 ? "line" : "lines"}]`;
    this.#blocks.set(label, block);
    return label;
  }
}
