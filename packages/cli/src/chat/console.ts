import { clearScreenDown, createInterface, cursorTo, type Interface, moveCursor } from "node:readline";
import { printable } from "@codex-harness/internal";
import { dim } from "../terminal/output.js";
import { Keyboard } from "./keyboard.js";

const PROMPT = "> ";
const { stdin, stdout } = process;

/** Output that streams above a line on which the user can go on typing. */
export class ChatConsole {
  readonly #live = Boolean(stdin.isTTY && stdout.isTTY);
  /** The unfinished last line of output. On a terminal it is drawn as part of the prompt. */
  #partial = "";
  #lines: Interface | undefined;
  #keyboard: Keyboard | undefined;

  /** Starts reading. Listen to the result at once, or lines are lost. */
  open(): Interface {
    if (!this.#live) return createInterface({ input: stdin });
    this.#keyboard = new Keyboard();
    const lines = createInterface({ input: this.#keyboard, output: stdout, prompt: PROMPT });
    this.#lines = lines;
    lines.on("close", () => {
      this.#lines = undefined;
      stdout.write("\n");
    });
    lines.on("line", () => {
      // Enter has left what was drawn on the screen.
      this.#partial = "";
      this.#draw("");
    });
    this.#draw("");
    return lines;
  }

  /** A line shows a label for each pasted block. This gives the text that it stands for. */
  expand(line: string): string {
    return this.#keyboard?.expand(line) ?? line;
  }

  stream(text: string): void {
    this.#draw(printable(text));
  }

  line(text: string): void {
    this.#draw(`${this.#partial && "\n"}${printable(text)}\n`);
  }

  note(text: string): void {
    this.#draw(`${this.#partial && "\n"}${dim(printable(text), stdout)}\n`);
  }

  #draw(text: string): void {
    const all = this.#partial + text;
    const finished = all.slice(0, all.lastIndexOf("\n") + 1);
    this.#partial = all.slice(finished.length);
    if (!this.#lines) return void stdout.write(text);
    if (text) {
      const { rows } = this.#lines.getCursorPos();
      moveCursor(stdout, 0, -rows);
      cursorTo(stdout, 0);
      clearScreenDown(stdout);
      // `prompt` first moves up by the rows that it drew last.
      stdout.write(finished + "\n".repeat(rows));
    }
    this.#lines.setPrompt(this.#partial ? `${this.#partial}\n${PROMPT}` : PROMPT);
    this.#lines.prompt(true);
  }
}
