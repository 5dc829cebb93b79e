import { Readable } from "node:stream";
import { inOrder, onAbort, unlessAborted } from "@codex-harness/internal";
import type { ThreadEvent, Usage } from "./api/events.js";
import type { ThreadItem } from "./api/items.js";
import type { CodexOptions, Input, ThreadOptions, TurnOptions } from "./api/options.js";
import { runTurn } from "./turn.js";

export type RunResult = {
  /** The items that completed, in order. */
  items: ThreadItem[];
  /** The text of the last message. */
  finalResponse: string;
  usage: Usage | null;
};

export type RunStreamedResult = { events: AsyncGenerator<ThreadEvent> };

/** A conversation, from `Codex.startThread` or `Codex.resumeThread`. */
export class Thread {
  readonly #options: { codex: CodexOptions; thread: ThreadOptions };
  readonly #inOrder = inOrder();
  #id: string | null;

  /** @internal */
  constructor(codex: CodexOptions, thread: ThreadOptions, id: string | null) {
    this.#options = { codex, thread };
    this.#id = id;
  }

  /** For a new thread, `null` until the first event of its first turn. */
  get id(): string | null {
    return this.#id;
  }

  /** Runs a turn, and throws if it fails. */
  async run(input: Input, turnOptions: TurnOptions = {}): Promise<RunResult> {
    const result: RunResult = { items: [], finalResponse: "", usage: null };
    for await (const event of this.#stream(input, turnOptions)) {
      if (event.type === "turn.failed") throw new Error(event.error.message);
      if (event.type === "turn.completed") result.usage = event.usage;
      if (event.type === "item.completed") result.items.push(event.item);
    }
    result.finalResponse = result.items.findLast((item) => item.type === "agent_message")?.text ?? "";
    return result;
  }

  /** The turn starts when its events are first read, and stops when the loop over them is left. */
  async runStreamed(input: Input, turnOptions: TurnOptions = {}): Promise<RunStreamedResult> {
    return { events: this.#stream(input, turnOptions) };
  }

  async *#stream(input: Input, turn: TurnOptions): AsyncGenerator<ThreadEvent> {
    const { signal } = turn;
    const stop = new AbortController();
    const stopListening = onAbort(signal, () => stop.abort());
    const events = new Readable({ objectMode: true, read() {} });
    const emit = (event: ThreadEvent): void => {
      if (stop.signal.aborted) return;
      if (event.type === "thread.started") this.#id = event.thread_id;
      events.push(event);
    };
    const options = { ...this.#options, turn };
    // A turn that is sent during the first one must wait for the id.
    const running = this.#inOrder(() => runTurn({ threadId: this.#id, input, options, signal: stop.signal, emit }));
    // An abort throws at once. The thread's next turn still waits until Codex has stopped this one.
    const ended = unlessAborted("The turn", signal, running);
    const settled = ended.catch(() => {}).then(() => events.push(null));
    try {
      for await (const event of events as AsyncIterable<ThreadEvent>) yield event;
      await ended;
    } catch (error) {
      throw signal?.aborted ? abortErrorOf(signal) : error;
    } finally {
      stopListening();
      stop.abort();
      await settled;
    }
  }
}

/** Programs tell an abort by what Node throws for an aborted child process. */
function abortErrorOf(signal: AbortSignal): Error {
  const error = new Error("The operation was aborted", { cause: signal.reason });
  return Object.assign(error, { name: "AbortError", code: "ABORT_ERR" });
}
