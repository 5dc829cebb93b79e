import { fingerprint, inOrder } from "@codex-harness/internal";
import type { CodexError, Turn as StoredTurn } from "@codex-harness/protocol";
import type { Codex } from "../client/codex.js";
import type { Approve } from "../decisions/approvals.js";
import type { Ask } from "../decisions/questions.js";
import type { ThreadHooks } from "../guards/hooks.js";
import type { ThreadOptions } from "../thread/options.js";
import { storedTurns, type TurnsOptions } from "../thread/stored-turns.js";
import type { Thread } from "../thread/thread.js";
import { clientIdFor } from "../turn/client-id.js";
import type { Chunk } from "../ui-stream/chunks.js";
import { storedContext } from "./context.js";
import { type ChatMessage, messageIdOf, messagesOf, userMessage } from "./messages.js";
import { type PostedMessage, Refusal, type Verdicts } from "./posted.js";
import { Reply } from "./reply.js";

export interface ChatThreadOptions extends Omit<ThreadOptions, "approve" | "ask" | "signal" | "history"> {
  /** With "page", the page's user decides, and can then run anything as the host. Default: each is declined. */
  approve?: Approve | "page";
  /** Who answers the model's questions. With false it is given no way to ask. Default: "page". */
  ask?: Ask | "page" | false;
}

/** What one chat has of its host. */
export interface ChatHost {
  codex: Codex;
  idleMs: number;
  options(): ChatThreadOptions | Promise<ChatThreadOptions>;
  getThreadId(): string | null | undefined | Promise<string | null | undefined>;
  setThreadId(threadId: string): unknown;
  errorText(error: CodexError): string;
  /** The chat holds nothing any more. */
  onGone(): void;
}

/** One user's chat: its thread while that is open, and its last reply. */
export class Chat {
  readonly #host: ChatHost;
  readonly #inOrder = inOrder();
  /** Stored answers that `beforeFinalize` has passed again, so that a reload need not ask once more. */
  readonly #passed = new Set<string>();
  #tasks = 0;
  #idle: ReturnType<typeof setTimeout> | undefined;
  #thread: Thread | undefined;
  #reply: Reply | undefined;
  /** Whether the last history left the reply out. It may end before the page asks for it. */
  #owesReply = false;

  constructor(host: ChatHost) {
    this.#host = host;
  }

  send(message: PostedMessage): Promise<AsyncGenerator<Chunk>> {
    return this.#task(async () => {
      // A request that is repeated gets the same answer.
      if (!message.replaces && this.#reply?.message.id === message.id) return this.#reply.replay();
      await this.#reply?.stop();
      let thread = await this.#open();
      if (message.replaces) thread = await this.#rewind(thread, message.id);
      const turn = thread.send(message.input, { params: { clientUserMessageId: clientIdFor(message.id) } });
      const reply = new Reply(message, turn, this.#host.errorText);
      [this.#reply, this.#owesReply] = [reply, false];
      void reply.ended.then(() => this.#reply === reply && this.#rest());
      return reply.replay();
    });
  }

  decide(verdicts: Verdicts): Promise<AsyncGenerator<Chunk>> {
    return this.#task(async () => {
      const rest = this.#reply?.decide(verdicts);
      if (!rest) throw new Refusal(409, "Nothing waits for that answer any more. Send a new message.");
      return rest;
    });
  }

  resume(): Promise<AsyncGenerator<Chunk> | undefined> {
    return this.#task(async () => {
      const reply = this.#reply;
      if (!reply || (reply.isOver && !this.#owesReply)) return undefined;
      if (reply.isOver) this.#owesReply = false;
      return reply.replay();
    });
  }

  messages(): Promise<ChatMessage[]> {
    return this.#task(async () => {
      const running = this.#reply?.isOver === false ? this.#reply.message : undefined;
      this.#owesReply = running !== undefined;
      const threadId = await this.#host.getThreadId();
      if (!threadId) return [];
      const { hooks, hookTimeoutMs } = await this.#host.options();
      const check = { beforeFinalize: hooks?.beforeFinalize && this.#remembering(hooks), hookTimeoutMs };
      const messages: ChatMessage[] = [];
      for await (const turn of this.#turns(threadId, check)) {
        if (messageIdOf(turn) === running?.id) break;
        messages.push(...messagesOf(threadId, turn));
      }
      const last = messages.at(-1)?.metadata;
      if (last) last.context = await storedContext(this.#host.codex.link, threadId);
      return running ? [...messages, userMessage(running.id, running.input)] : messages;
    });
  }

  stop(): Promise<void> {
    // At once, since a long history may be loading, and in order, since a message may be on its way to Codex.
    void this.#reply?.stop();
    return this.#task(async () => (this.#thread ? this.#reply?.stop() : this.#stopOrphan()));
  }

  close(): Promise<void> {
    return this.#task(async () => {
      const thread = this.#thread;
      [this.#thread, this.#reply] = [undefined, undefined];
      await thread?.close();
    });
  }

  async #task<Value>(work: () => Promise<Value>): Promise<Value> {
    this.#tasks++;
    clearTimeout(this.#idle);
    try {
      return await this.#inOrder(work);
    } finally {
      this.#tasks--;
      this.#rest();
    }
  }

  #rest(): void {
    if (this.#tasks > 0 || this.#reply?.isOver === false) return;
    clearTimeout(this.#idle);
    if (!this.#thread && this.#passed.size === 0) return this.#host.onGone();
    const expire = (): void => {
      this.#passed.clear();
      void this.close();
    };
    this.#idle = setTimeout(expire, Math.min(this.#host.idleMs, 2 ** 31 - 1)).unref();
  }

  /** On a shared server, the turn of a connection that dropped runs on until its thread is resumed. */
  async #stopOrphan(): Promise<void> {
    const { codex } = this.#host;
    const threadId = !codex.link.local && (await this.#host.getThreadId());
    const read = threadId && (await codex.request("thread/read", { threadId }).catch(unlessMissing));
    if (read && read.thread.status.type === "active") await this.#open();
  }

  async #open(): Promise<Thread> {
    if (this.#thread) return this.#thread;
    const { codex } = this.#host;
    const options = this.#withPage(await this.#host.options());
    const threadId = await this.#host.getThreadId();
    // Codex has saved nothing of a thread whose first turn never began.
    this.#thread = threadId ? await codex.resumeThread(threadId, options).catch(unlessMissing) : undefined;
    return this.#thread ?? this.#use(await codex.startThread({ ...options, history: "full" }));
  }

  /** A message that Codex never had leaves nothing to rewind. */
  async #rewind(thread: Thread, messageId: string): Promise<Thread> {
    for await (const turn of this.#turns(thread.id, {})) {
      if (messageIdOf(turn) !== messageId) continue;
      const earlier = await this.#use(await thread.rewind(turn.id));
      await thread.close();
      return earlier;
    }
    return thread;
  }

  async #use(thread: Thread): Promise<Thread> {
    try {
      await this.#host.setThreadId(thread.id);
    } catch (error) {
      await thread.close();
      throw error;
    }
    this.#thread = thread;
    return thread;
  }

  async *#turns(threadId: string, options: TurnsOptions): AsyncGenerator<StoredTurn> {
    try {
      yield* storedTurns(this.#host.codex.link, threadId, options);
    } catch (error) {
      unlessMissing(error as CodexError);
    }
  }

  #withPage({ approve, ask = "page", ...options }: ChatThreadOptions): ThreadOptions {
    return {
      ...options,
      approve: approve === "page" ? (request, { signal }) => this.#reply?.approve(request, signal) : approve,
      ask: ask === "page" ? (question, { signal }) => this.#reply?.ask(question, signal) : ask || undefined,
    };
  }

  #remembering(hooks: ThreadHooks): ThreadHooks["beforeFinalize"] {
    return async (draft, context) => {
      const key = fingerprint([draft.text]);
      if (this.#passed.has(key)) return undefined;
      const objection = await hooks.beforeFinalize?.(draft, context);
      if (!objection) this.#passed.add(key);
      return objection;
    };
  }
}

export function unlessMissing(error: CodexError): undefined {
  if (error.code !== "thread_not_found") throw error;
}
