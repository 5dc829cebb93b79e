import type {
  CodexError,
  ThreadForkParams,
  ThreadResumeParams,
  ThreadStartParams,
  ThreadStartResponse,
} from "@codex-harness/protocol";
import type { Connection, RequestOptions, Server } from "@codex-harness/transport";
import { deferred, existingFolder } from "@codex-harness/transport/internal";
import { openingParams, type ThreadOptions } from "../thread/options.js";
import { Router } from "../thread/router.js";
import { takeOver } from "../thread/takeover.js";
import { Thread } from "../thread/thread.js";
import type { Link } from "./link.js";
import { requireLogin } from "./login.js";

type Opening = ThreadOptions<{ modelProvider?: string | null }>;
type Send = (params: ReturnType<typeof openingParams>, options: RequestOptions) => Promise<ThreadStartResponse>;

/** A connection to one Codex app-server, from `connect`. */
export class Codex implements AsyncDisposable {
  /** Absent when the handshake names none. */
  readonly version: string | undefined;
  readonly codexHome: string;
  /** Absent for a server that we did not start. */
  readonly pid: number | undefined;
  /** Resolves to the first cause of the end, once the server is gone. It never rejects. */
  readonly closed: Promise<CodexError>;
  /** Aborts with that cause as soon as the connection takes no more requests. */
  readonly signal: AbortSignal;

  readonly request: Connection["request"];
  readonly requestUnchecked: Connection["requestUnchecked"];
  readonly onNotification: Connection["onNotification"];
  readonly onAnyNotification: Connection["onAnyNotification"];
  readonly onRequest: Connection["onRequest"];

  readonly #link: Link;
  readonly #router: Router;
  #loggedIn = false;

  /** @internal */
  constructor(server: Server, link: Link) {
    const { connection } = server;
    this.version = server.version;
    this.codexHome = server.codexHome;
    this.pid = server.pid;
    this.closed = connection.closed;
    this.signal = connection.signal;
    this.request = connection.request.bind(connection);
    this.requestUnchecked = connection.requestUnchecked.bind(connection);
    this.onNotification = connection.onNotification.bind(connection);
    this.onAnyNotification = connection.onAnyNotification.bind(connection);
    this.onRequest = connection.onRequest.bind(connection);
    this.#link = link;
    this.#router = new Router(link);
  }

  startThread(options: ThreadOptions<ThreadStartParams> = {}): Promise<Thread> {
    const cwd = options.cwd ?? (this.#link.local ? process.cwd() : undefined);
    return this.#open({ ...options, cwd }, (params, how) => this.request("thread/start", params, how));
  }

  /** Fails with `thread_not_found` or `thread_held`, and never starts a new thread in its place. */
  async resumeThread(threadId: string, options: ThreadOptions<ThreadResumeParams> = {}): Promise<Thread> {
    const wasOpen = this.#router.has(threadId);
    // Opened ahead of the reply, since usage and waiting requests follow right behind it.
    const lane = this.#router.open(threadId);
    const stopped = deferred<string | undefined>();
    if (!wasOpen) lane.orphan = stopped.promise;
    try {
      return await this.#open(options, async (params, how) => {
        const opened = await this.request("thread/resume", { excludeTurns: true, ...params, threadId }, how);
        if (!wasOpen && opened.thread.status?.type === "active") stopped.resolve(await takeOver(lane));
        return opened;
      });
    } catch (error) {
      if (!wasOpen) this.#router.close(lane);
      throw error;
    } finally {
      stopped.resolve(undefined);
    }
  }

  /** Opens a new thread that starts with a copy of another's history. */
  forkThread(threadId: string, options: ThreadOptions<ThreadForkParams> = {}): Promise<Thread> {
    return this.#open(options, (params, how) =>
      this.request("thread/fork", { excludeTurns: true, ...params, threadId }, how),
    );
  }

  /** Ends a server that we started, with every process of its own. Turns that still run end as `lost`. */
  close(): Promise<void> {
    return this.#link.connection.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  async #open(options: Opening, send: Send): Promise<Thread> {
    const { signal, cwd } = options;
    const params = {
      ...openingParams(options),
      cwd: cwd !== undefined && this.#link.local ? existingFolder("cwd", cwd) : cwd,
    };
    // Codex reports on the home's provider only.
    if (!this.#loggedIn && !options.params?.modelProvider && !options.config?.model_provider) {
      await requireLogin(this, signal);
      this.#loggedIn = true;
    }
    return new Thread(this.#router, await send(params, { signal, needs: ["thread.id"] }), options);
  }
}
