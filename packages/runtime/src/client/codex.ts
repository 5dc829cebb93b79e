import { isDeepStrictEqual } from "node:util";
import { abortError, existingFolder, settlesWithin, unlessAborted } from "@codex-harness/internal";
import type {
  CodexError,
  ThreadForkParams,
  ThreadResumeParams,
  ThreadStartParams,
  ThreadStartResponse,
} from "@codex-harness/protocol";
import type { ConfigWarning, Connection, Server } from "@codex-harness/transport";
import type { Link } from "../link/link.js";
import { type Opening, resumable } from "../thread/opening.js";
import { openingParams, type ThreadOptions } from "../thread/options.js";
import { reopen } from "../thread/reopen.js";
import { Router } from "../thread/router.js";
import { Thread } from "../thread/thread.js";
import { requireLogin } from "./login.js";

type Options = ThreadOptions<{ modelProvider?: string | null }>;

const NEEDS_ID = { needs: ["thread.id"] };

/** A connection to one Codex app-server, from `connect`. */
export class Codex implements AsyncDisposable {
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
    this.configWarnings = server.configWarnings;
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

  async startThread(options: ThreadOptions<ThreadStartParams> = {}): Promise<Thread> {
    const cwd = options.cwd ?? (this.#link.local ? "." : undefined);
    const params = await this.#paramsFor({ ...options, cwd });
    return this.#adopt(this.request("thread/start", params, NEEDS_ID), params, options, true);
  }

  /** Fails with `thread_not_found` or `thread_held`, and never starts a new thread in its place. */
  async resumeThread(threadId: string, options: ThreadOptions<ThreadResumeParams> = {}): Promise<Thread> {
    const params = await this.#paramsFor(options);
    const wasOpen = this.#router.has(threadId);
    // Opened ahead of the reply, since usage and waiting requests follow right behind it.
    const lane = this.#router.open(threadId);
    const asksNothing = [options.cwd, options.config, options.instructions, options.params].every((one) => !one);
    const kept = asksNothing || isDeepStrictEqual(params, lane.loadedWith) ? lane.loadedWith : undefined;
    const opening = kept ?? params;
    // A turn of ours is left to finish. The new handle loads the thread anew before its own first turn.
    const resuming =
      kept || lane.turns.length > 0
        ? this.request("thread/resume", { excludeTurns: true, threadId }, NEEDS_ID).then((old) => ({
            ...old,
            cwd: opening.cwd ?? old.cwd,
          }))
        : reopen(lane, opening);
    try {
      const opened = await unlessAborted("Resuming the thread", options.signal, resuming);
      return new Thread(this.#router, { opened, opening, isNew: false }, options);
    } catch (error) {
      if (!wasOpen) {
        this.#router.close(lane);
        const leave = (): Promise<unknown> => this.request("thread/unsubscribe", { threadId }, { needs: [] });
        this.#link.changeThread(threadId, leave).catch(() => {});
      }
      throw error;
    }
  }

  /** Opens a new thread that starts with a copy of another's history. */
  async forkThread(threadId: string, options: ThreadOptions<ThreadForkParams> = {}): Promise<Thread> {
    const params = await this.#paramsFor(options);
    const forking = this.request("thread/fork", { excludeTurns: true, ...params, threadId }, NEEDS_ID);
    return this.#adopt(forking, params, options, false);
  }

  /** Ends a server that we started, with every process of its own. Turns that still run end as `lost`. */
  async close(): Promise<void> {
    // An unload that is cut in half would leave its thread archived.
    if (this.#link.isChanging) await settlesWithin(this.#link.interruptGraceMs, this.#link.settled());
    await this.#link.connection.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  async #paramsFor(options: Options): Promise<Opening> {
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
    if (signal?.aborted) throw abortError("Opening the thread", signal);
    return params;
  }

  /** Makes a handle of a new thread. One that comes after an abort is closed, so that it keeps nothing running. */
  async #adopt(
    reply: Promise<ThreadStartResponse>,
    params: Opening,
    options: Options,
    isNew: boolean,
  ): Promise<Thread> {
    const adopting = reply.then((opened) => {
      const opening = resumable(params);
      this.#router.open(opened.thread.id).loadedWith = opening;
      return new Thread(this.#router, { opened, opening, isNew }, options);
    });
    return unlessAborted("Opening the thread", options.signal, adopting).catch((error) => {
      adopting.then((thread) => thread.close()).catch(() => {});
      throw error;
    });
  }
}
