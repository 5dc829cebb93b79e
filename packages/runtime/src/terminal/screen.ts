import { stripVTControlCharacters } from "node:util";

// biome-ignore lint/suspicious/noControlCharactersInRegex: the sequence that sets a terminal's title
const TITLE = /\x1b\]0;([^\x07\x1b]*)(?:\x07|\x1b\\)/g;
// biome-ignore lint/suspicious/noControlCharactersInRegex: titles, and other messages to the terminal itself
const NOT_SHOWN = /\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)/g;
// Anchored to the end, which a folder's name cannot reach. With trust on offer, the first choice reads otherwise.
const OPEN_RESTRICTED = /› 1\. Open restricted 2\. [\w ]+ enter continue · esc \w+( · \^c quit)?$/;
const CLEAR_SCROLLBACK = "\x1b[3J";
const KEPT = 65_536;

/** Reads the UI's state from the terminal's title, which is set to "<run state> | <thread id>". */
export class Screen {
  /** The latest output, for a listener who comes late. */
  recent = "";
  /** `starting` lasts while a dialog, such as the one on hook trust, keeps the UI from opening its thread. */
  state: "starting" | "ready" | "working" = "starting";
  /** As much of it as the title shows. */
  threadId: string | undefined;
  /** Counts the changes to `working`, since a quick turn can begin and end within one read. */
  turnsSeen = 0;
  /** Goes up when the UI draws everything anew, as it does after a resize. */
  redraws = 0;
  #unparsed = "";

  add(data: string): void {
    if ((this.recent.slice(1 - CLEAR_SCROLLBACK.length) + data).includes(CLEAR_SCROLLBACK)) this.redraws++;
    this.recent = (this.recent + data).slice(-KEPT);
    const text = this.#unparsed + data;
    let parsedTo = 0;
    for (const match of text.matchAll(TITLE)) {
      parsedTo = match.index + match[0].length;
      const title = match[1] ?? "";
      const state = /^Ready \| ./.test(title) ? "ready" : /^(Ready|Starting|$)/.test(title) ? "starting" : "working";
      if (state === "working" && this.state !== "working") this.turnsSeen++;
      this.state = state;
      this.threadId = /\| ([\da-f-]+)/.exec(title)?.[1];
    }
    this.#unparsed = text.slice(parsedTo).slice(-512);
  }

  /** Whether Enter would open the folder as an untrusted one. That grants nothing and saves nothing. */
  get offersRestrictedFolder(): boolean {
    return this.state === "starting" && OPEN_RESTRICTED.test(this.text);
  }

  /** Roughly what a person would see last. */
  get text(): string {
    // biome-ignore lint/suspicious/noControlCharactersInRegex: the UI moves the cursor in place of spaces
    const spaced = this.recent.replace(NOT_SHOWN, "").replace(/\x1b\[[\d;]*H/g, " ");
    return stripVTControlCharacters(spaced)
      .replace(/[\s\p{Cc}]+/gu, " ")
      .trim()
      .slice(-400);
  }
}

/** The keystrokes that submit a prompt as text, whatever it holds. */
export function keystrokesFor(prompt: string): string {
  // A control character could end the paste early and type the rest.
  const text = prompt.replace(/\r\n?/g, "\n").replace(/[^\P{Cc}\n\t]/gu, "");
  // The UI runs "!…" in a shell outside the sandbox, and "/…" as its own command. It does not trim U+200B.
  const guarded = /^\s*[!/]/.test(text) ? `\u200b${text}` : text;
  // Without the space, Enter could pick a completion for a last word such as "@file".
  return `\x1b[200~${guarded} \x1b[201~\r`;
}
