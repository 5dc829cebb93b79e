// Two servers must not hold one thread, so every `Thread` of this process with the same id shares one session.
import { inOrder } from "@codex-harness/internal";
import type { Codex, Thread } from "@codex-harness/runtime";
import type { Opening } from "../settings/thread.js";

export interface OpenThread {
  codex: Codex;
  thread: Thread;
  basis: string;
  profile: Opening["profile"];
  /** Codex gives these once, as it loads the thread. Under the SDK that is at every turn. */
  warnings: string[];
}

interface Wanted {
  /** All that `opening` is made from. While it stays the same, the thread stays open. */
  basis: string;
  opening(): Promise<Opening>;
  threadSource: string | undefined;
}

/** Each open thread keeps its MCP servers running. */
const MAX_IDLE = 16;

/** By thread id. The least recently used comes first. */
const sessions = new Map<string, Session>();
let lastKey = 0;

/** One thread's line of turns, and the server that has it open. */
export class Session {
  readonly key: string = String(++lastKey);
  readonly #inOrder = inOrder();
  #threadId: string | undefined;
  #open: OpenThread | undefined;
  #users = 0;

  /** Without an id, it is the session of a new thread. */
  static of(threadId: string | null): Session {
    const session = (threadId && sessions.get(threadId)) || new Session();
    if (threadId) session.#register(threadId);
    return session;
  }

  /** Closes the threads that have been idle longest. An exit must not cut that short, so a turn waits for it. */
  static async closeSurplus(): Promise<void> {
    const surplus = [...sessions.values()].filter((session) => session.#users === 0).slice(0, -MAX_IDLE);
    await Promise.all(surplus.map((session) => session.use(() => session.close())));
  }

  /** Runs `work` after all that was given earlier. */
  async use(work: () => Promise<void>): Promise<void> {
    this.#users++;
    try {
      await this.#inOrder(work);
    } finally {
      if (--this.#users === 0 && !this.#open && this.#threadId) sessions.delete(this.#threadId);
    }
  }

  /** The thread, open on this server with these options. */
  async open(
    codex: Codex,
    { basis, opening: toOpen, threadSource = "user" }: Wanted,
    signal: AbortSignal,
  ): Promise<OpenThread> {
    if (this.#open?.codex === codex && this.#open.basis === basis) return this.#open;
    await this.close();
    const { profile, ...opening } = await toOpen();
    const thread = this.#threadId
      ? await codex.resumeThread(this.#threadId, { ...opening, signal })
      : await codex.startThread({
          ...opening,
          signal,
          params: { ...opening.params, threadSource },
        });
    this.#register(thread.id);
    this.#open = { codex, thread, basis, profile, warnings: [] };
    return this.#open;
  }

  /** Ends what the thread has running, and frees it for any other server. */
  async close(): Promise<void> {
    if (!this.#open) return;
    const { codex, thread } = this.#open;
    this.#open = undefined;
    await thread.close({ unload: true });
    if (codex.signal.aborted) await codex.closed;
  }

  #register(threadId: string): void {
    if (this.#threadId) sessions.delete(this.#threadId);
    this.#threadId = threadId;
    sessions.set(threadId, this);
  }
}
