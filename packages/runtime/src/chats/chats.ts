import { checkOptions, messageOf, type Shape } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import type { Codex } from "../client/codex.js";
import type { Chunk } from "../ui-stream/chunks.js";
import { plainSentence, streamResponse } from "../ui-stream/response.js";
import { Chat, type ChatThreadOptions, unlessMissing } from "./chat.js";
import type { ChatMessage } from "./messages.js";
import { Refusal, readPosted } from "./posted.js";

/** Where the id of each chat's thread is kept. A key is the JSON of `[userId, chatId]`. A `Map` is one. */
export interface ThreadIds {
  get(key: string): string | null | undefined | Promise<string | null | undefined>;
  set(key: string, threadId: string): unknown;
  /** For `list`. It may leave out the keys of other users. */
  keys?(userId: string): Iterable<string> | AsyncIterable<string> | Promise<Iterable<string>>;
}

export interface ChatsOptions {
  codex: Codex;
  /** The options of a chat's thread. It is asked whenever the thread is opened or its history is read. */
  thread?: (userId: string, chatId: string) => ChatThreadOptions | Promise<ChatThreadOptions>;
  /** Default: a `Map`, so that a restart forgets the chats. */
  threads?: ThreadIds;
  /** The largest request that `respond` reads. Default: 16 MiB. */
  maxBodyBytes?: number;
  /** A chat's thread is closed after this long without use. Default: 600,000. */
  idleMs?: number;
  /** What the page is told of a failure. Default: a plain sentence and the code. */
  onError?: (error: CodexError) => string;
}

const OPTIONS: Shape<ChatsOptions> = {
  codex: "object",
  thread: "function",
  threads: "object",
  maxBodyBytes: "limit",
  idleMs: "limit",
  onError: "function",
};

export interface ChatSummary {
  id: string;
  /** The start of its first message. */
  title: string;
  /** As from `Date.now()`. */
  updatedAt: number;
}

/** The server's side of `useChat`, from `createChats`. `userId` comes from your own login, and never from the page. */
export class Chats implements AsyncDisposable {
  readonly #options: ChatsOptions;
  readonly #threads: ThreadIds;
  readonly #inUse = new Map<string, Chat>();

  /** @internal */
  constructor(options: ChatsOptions) {
    this.#options = options;
    this.#threads = options.threads ?? new Map();
  }

  /** Answers the POST: a message, an edit, a regeneration, or an answer to an approval or a question. */
  respond(userId: string, request: Request): Promise<Response> {
    return this.#answer(async () => {
      const { chatId, message, verdicts } = await readPosted(request, this.#options.maxBodyBytes ?? 16 * 1024 * 1024);
      const chat = this.#chat(userId, chatId);
      return message ? chat.send(message) : chat.decide(verdicts);
    });
  }

  /** Answers the GET with the reply that is under way, from its start, or with 204. */
  resume(userId: string, chatId: string): Promise<Response> {
    return this.#answer(() => this.#chat(userId, chatId).resume());
  }

  /** The chat so far, without a reply that is under way. `resume` gives that. */
  async messages(userId: string, chatId: string): Promise<ChatMessage[]> {
    return this.#chat(userId, chatId).messages();
  }

  /** Resolves when the chat's turn has stopped. A page that goes away stops nothing. */
  async stop(userId: string, chatId: string): Promise<void> {
    return this.#chat(userId, chatId).stop();
  }

  /** The user's chats, latest first. */
  async list(userId: string): Promise<ChatSummary[]> {
    if (!this.#threads.keys) throw new CodexError("invalid_option", "list needs threads to have the method keys.");
    const start = keyOf(userId, "").slice(0, -2);
    const chats: ChatSummary[] = [];
    for await (const key of await this.#threads.keys(userId)) {
      const threadId = key.startsWith(start) && (await this.#threads.get(key));
      const read = threadId && (await this.#options.codex.request("thread/read", { threadId }).catch(unlessMissing));
      if (!read) continue;
      const { name, preview, updatedAt } = read.thread;
      const title = [...(name || preview).slice(0, 400).replace(/\s+/g, " ").trim()].slice(0, 120).join("");
      chats.push({ id: JSON.parse(key)[1], title, updatedAt: updatedAt * 1000 });
    }
    return chats.reverse().sort((a, b) => b.updatedAt - a.updatedAt);
  }

  /** Stops every turn and closes every thread. The connection stays open. */
  async close(): Promise<void> {
    await Promise.all([...this.#inUse.values()].map((chat) => chat.close()));
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #chat(userId: string, chatId: string): Chat {
    const { codex, thread, idleMs = 600_000 } = this.#options;
    const key = keyOf(userId, chatId);
    const chat: Chat =
      this.#inUse.get(key) ??
      new Chat({
        ...{ codex, idleMs },
        options: () => thread?.(userId, chatId) ?? {},
        getThreadId: () => this.#threads.get(key),
        setThreadId: (threadId) => this.#threads.set(key, threadId),
        errorText: (error) => this.#errorText(error),
        onGone: () => this.#inUse.get(key) === chat && this.#inUse.delete(key),
      });
    this.#inUse.set(key, chat);
    return chat;
  }

  async #answer(work: () => Promise<AsyncIterable<Chunk> | undefined>): Promise<Response> {
    try {
      const chunks = await work();
      return chunks ? streamResponse(chunks) : new Response(null, { status: 204 });
    } catch (cause) {
      if (cause instanceof Refusal) return new Response(cause.message, { status: cause.status });
      const error = cause instanceof CodexError ? cause : new CodexError("host_failed", messageOf(cause), { cause });
      return new Response(this.#errorText(error), { status: 500 });
    }
  }

  /** The page is not told why, so the log is. */
  #errorText(error: CodexError): string {
    const { log } = this.#options.codex.link.connection;
    log.failure("A chat's turn", error);
    try {
      return (this.#options.onError ?? plainSentence)(error);
    } catch (thrown) {
      log.failure("onError", thrown);
      return plainSentence(error);
    }
  }
}

/** A login that gave no id must not make all such users one. */
function keyOf(userId: string, chatId: string): string {
  if (typeof userId !== "string" || !userId || typeof chatId !== "string")
    throw new CodexError("invalid_option", "userId and chatId must be strings, and userId cannot be empty.");
  return JSON.stringify([userId, chatId]);
}

export function createChats(options: ChatsOptions): Chats {
  checkOptions(options, OPTIONS, "createChats");
  if (!options.codex) throw new CodexError("invalid_option", "createChats needs codex, which connect gives.");
  return new Chats(options);
}
