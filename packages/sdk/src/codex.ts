import type { CodexOptions, ThreadOptions } from "./api/options.js";
import { Thread } from "./thread.js";

/** Makes threads. The first turn starts a server, which later turns share and which needs no closing. */
export class Codex {
  readonly #options: CodexOptions;

  constructor(options: CodexOptions = {}) {
    this.#options = options;
  }

  startThread(options: ThreadOptions = {}): Thread {
    return new Thread(this.#options, options ?? {}, null);
  }

  /** Goes on with a stored thread. Its earlier options are not remembered, so give them again. */
  resumeThread(id: string, options: ThreadOptions = {}): Thread {
    return new Thread(this.#options, options ?? {}, id ?? null);
  }
}
