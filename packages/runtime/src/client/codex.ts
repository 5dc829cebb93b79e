import { checkOptions, settlesWithin } from "@codex-harness/internal";
import {
  type Account,
  CodexError,
  type LoginAccountParams,
  type ParamsOf,
  type PinnedProtocol,
  type Protocol,
  type Turn as StoredTurn,
} from "@codex-harness/protocol";
import type { ConfigWarning, Connection, Server, TypedCalls } from "@codex-harness/transport";
import { scratchRemoved } from "../confinement/site.js";
import { Link, type LinkOptions } from "../link/link.js";
import { type ListMethod, paged, type RowOf } from "../link/pages.js";
import type { ResumeOptions, ThreadOptions } from "../thread/options.js";
import { storedTurns, type TurnsOptions } from "../thread/stored-turns.js";
import type { Thread } from "../thread/thread.js";
import { type Login, logIn, readAccount } from "./account.js";
import { Opener } from "./opener.js";

type Call = (method: string, params?: unknown, options?: object) => Promise<unknown>;

/** A connection to one Codex app-server, from `connect`. */
export class Codex<P extends Protocol = PinnedProtocol> implements AsyncDisposable {
  /** Absent when the handshake names none. */
  readonly version: string | undefined;
  readonly codexHome: string;
  /** What Codex has found wrong with its config and rules so far, and runs on without. */
  readonly configWarnings: readonly ConfigWarning[];
  /** Absent for a server that we did not start. */
  readonly pid: number | undefined;
  /** Resolves to the first cause of the end, once the server is gone. It never rejects. */
  readonly closed: Promise<CodexError>;
  /** Aborts with that cause as soon as the connection takes no more requests. */
  readonly signal: AbortSignal;

  readonly request: TypedCalls<P>["request"];
  readonly requestUnchecked: Connection["requestUnchecked"];
  readonly onNotification: TypedCalls<P>["onNotification"];
  readonly onAnyNotification: Connection["onAnyNotification"];
  readonly onRequest: TypedCalls<P>["onRequest"];
  /** Whether the server takes requests of this method. The method is not run. */
  readonly supports: Connection["supports"];

  readonly #link: Link;
  readonly #opener: Opener;

  /** @internal */
  constructor(server: Server, options: LinkOptions) {
    const link = new Link(server, options);
    const { connection } = server;
    this.version = server.version;
    this.codexHome = server.codexHome;
    this.configWarnings = server.configWarnings;
    this.pid = server.pid;
    this.closed = connection.closed;
    this.signal = connection.signal;
    const typed = connection.typedBy(connection.protocol as P);
    this.request = this.#watched(typed.request as Call) as TypedCalls<P>["request"];
    this.requestUnchecked = this.#watched(connection.requestUnchecked.bind(connection));
    this.onNotification = typed.onNotification;
    this.onAnyNotification = connection.onAnyNotification.bind(connection);
    this.onRequest = typed.onRequest;
    this.supports = connection.supports.bind(connection);
    this.#link = link;
    this.#opener = new Opener(link);
  }

  startThread(options?: ThreadOptions<ParamsOf<"thread/start", P>>): Promise<Thread<P>>;
  startThread(options: ThreadOptions = {}): Promise<unknown> {
    return this.#opener.start(options);
  }

  /** Fails with `thread_not_found` or `thread_held`, and never starts a new thread in its place. */
  resumeThread(threadId: string, options?: ResumeOptions<ParamsOf<"thread/resume", P>>): Promise<Thread<P>>;
  resumeThread(threadId: string, options: ThreadOptions = {}): Promise<unknown> {
    return this.#opener.resume(threadId, options);
  }

  /** Opens a new thread that starts with a copy of another's history. */
  forkThread(threadId: string, options?: ThreadOptions<ParamsOf<"thread/fork", P>>): Promise<Thread<P>>;
  forkThread(threadId: string, options: ThreadOptions = {}): Promise<unknown> {
    return this.#opener.fork(threadId, options);
  }

  /** A stored thread's turns with all their items, oldest first. Pages are fetched as you read. */
  async *turns(threadId: string, options: TurnsOptions = {}): AsyncGenerator<StoredTurn> {
    checkOptions(options, { beforeFinalize: "function", hookTimeoutMs: "limit", signal: "signal" }, "turns");
    const own = this.#opener.laneOf(threadId)?.answerCheck;
    const { beforeFinalize = own?.beforeFinalize, hookTimeoutMs = own?.hookTimeoutMs, signal } = options;
    yield* storedTurns(this.#link, threadId, { beforeFinalize, hookTimeoutMs, signal });
  }

  /** The rows of any paged method. Pages are fetched as you read. */
  list<Method extends ListMethod<P>>(
    method: Method,
    params: ParamsOf<Method, P>,
    options: { signal?: AbortSignal } = {},
  ): AsyncGenerator<RowOf<Method, P>> {
    return paged(async (cursor) => {
      const asked = { ...(params as object), ...(cursor && { cursor }) };
      const page = (await (this.request as Call)(method, asked, options)) as { data: RowOf<Method, P>[] };
      if (!Array.isArray(page?.data)) throw new CodexError("invalid_option", `${method} gives no list. Use request.`);
      return page;
    });
  }

  /**
   * Logs the Codex home in. With a key, that is done when this resolves. Otherwise show the person what it resolves
   * to, and wait for `completed`. The signal cancels either wait.
   */
  login<Params extends LoginAccountParams>(
    params: Params,
    options?: { signal?: AbortSignal },
  ): Promise<Login<Params["type"]>>;
  login(params: LoginAccountParams, { signal }: { signal?: AbortSignal } = {}): Promise<Login> {
    return logIn(this.#link.connection, params, signal);
  }

  async logout({ signal }: { signal?: AbortSignal } = {}): Promise<void> {
    await (this.request as Call)("account/logout", undefined, { signal, needs: [] });
  }

  /** Who is logged in, if anybody. */
  account({ signal }: { signal?: AbortSignal } = {}): Promise<Account | undefined> {
    return readAccount(this.#link.connection, signal);
  }

  /** Ends a server that we started, with every process of its own. Turns that still run end as `lost`. */
  async close(): Promise<void> {
    // An unload that is cut in half would leave its thread archived.
    if (this.#link.isChanging) await settlesWithin(this.#link.interruptGraceMs, this.#link.settled());
    if (!this.#link.local) {
      this.#opener.removeIdleScratches();
      await settlesWithin(this.#link.interruptGraceMs, scratchRemoved(this.#link));
    }
    await this.#link.connection.close();
    await scratchRemoved(this.#link);
  }

  /** @internal */
  evict(threadId: string): Promise<void> {
    return this.#opener.evict(threadId);
  }

  /** @internal */
  get link(): Link {
    return this.#link;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  /** Codex tells of these two only after its reply, and a turn that was sent in between would go wrong. */
  #watched(call: Call): Call {
    return (method, params, options) => {
      const reply = call(method, params, options);
      if (method === "account/logout") return reply.finally(() => this.#opener.doubtLogin());
      const { threadId = "", delivery } = (params ?? {}) as Partial<ParamsOf<"review/start">>;
      if (method === "review/start" && delivery !== "detached") this.#opener.laneOf(threadId)?.expectTurn(reply);
      return reply;
    };
  }
}
