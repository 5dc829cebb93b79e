import { resolve } from "node:path";
import { checkOptions } from "@codex-harness/internal";
import { CodexError, type Thread } from "@codex-harness/protocol";
import { type Codex, type ConnectOptions, connect, createPool, type Pool } from "@codex-harness/runtime";
import { CONNECT_OPTIONS } from "@codex-harness/runtime/internal";
import type { SocketOptions } from "@codex-harness/transport";
import { parseAddress, SOCKET_OPTIONS } from "@codex-harness/transport/internal";
import { type ArchiveGuard, type ArchiveOptions, archiveThread } from "./archive.js";
import { allThreads, readThread } from "./catalog.js";
import { type History, type HistoryOptions, readHistory } from "./history.js";
import { type Session, toSession } from "./session.js";

export interface Remote extends SocketOptions {
  name: string;
}

export interface SuperviseOptions extends ConnectOptions {
  /** A connection of yours, in place of the options for a new one. It stays open when the supervisor closes. */
  codex?: Codex;
  /** Further servers, whose threads are listed as metadata only. */
  remotes?: Remote[];
  /** For a host that runs threads of this home itself. The bridge has its own. */
  guardArchive?: ArchiveGuard;
}

export interface SessionQuery {
  /** Text in the name or the first message, in any case. A remote's first messages are not searched. */
  search?: string;
  /** Only local threads in exactly this folder. */
  cwd?: string;
  /** Hears of each remote that could not be listed whole. */
  onOffline?: (remoteName: string) => void;
  signal?: AbortSignal;
}

type Servers = Pick<Pool, "lease" | "close">;

/** A catalog of Codex threads. From `supervise`. */
export class Supervisor implements AsyncDisposable {
  readonly #local: Servers;
  readonly #remotes: { name: string; pool: Pool }[];
  readonly #guard: ArchiveGuard;

  constructor(
    local: Pick<Pool, "lease" | "close">,
    { remotes = [], guardArchive = (_, archive) => archive() }: SuperviseOptions,
  ) {
    for (const remote of remotes) {
      checkOptions(remote, { ...SOCKET_OPTIONS, name: "other" }, "a remote");
      const { name, url, allowInsecure } = remote;
      parseAddress(url, allowInsecure);
      if (name && remotes.filter((other) => other.name === name).length === 1) continue;
      throw new CodexError("invalid_option", "Each remote needs a name of its own.");
    }
    this.#local = local;
    this.#remotes = remotes.map(({ name, ...socket }) => ({
      name,
      pool: oneServer((signal) => connect({ ...socket, signal })),
    }));
    this.#guard = guardArchive;
  }

  /** Every thread that is not archived, once: local ones first, and roughly latest first. Pages are fetched as you read. */
  async *sessions(query: SessionQuery = {}): AsyncGenerator<Session> {
    checkOptions(query, { search: "string", cwd: "string", onOffline: "function", signal: "signal" }, "sessions");
    const { search, cwd, onOffline, signal } = query;
    const remotes = cwd === undefined ? this.#remotes : [];
    // All at once, so that those which are offline cost one time-out between them.
    const reachable = remotes.map(({ pool }) =>
      pool.ready().then(
        () => true,
        () => false,
      ),
    );
    const needle = search?.toLowerCase();
    const found = (...texts: (string | null | undefined)[]): boolean =>
      !needle || texts.some((text) => text?.toLowerCase().includes(needle));
    const folder = cwd === undefined ? undefined : resolve(cwd);

    for await (const thread of threadsOf(this.#local, signal)) {
      if (found(thread.name, thread.preview) && thread.cwd === (folder ?? thread.cwd)) yield toSession(thread);
    }
    for (const [at, { name, pool }] of remotes.entries()) {
      let whole = await reachable[at];
      try {
        if (whole)
          for await (const thread of threadsOf(pool, signal)) if (found(thread.name)) yield toSession(thread, name);
      } catch (error) {
        // The error itself may hold the remote's paths.
        if (signal?.aborted) throw error;
        whole = false;
      }
      if (!whole) onOffline?.(name);
    }
  }

  /** One local thread, as it is now. */
  session(threadId: string, { signal }: { signal?: AbortSignal } = {}): Promise<Session> {
    return withServer(this.#local, signal, async (codex) => toSession(await readThread(codex, threadId, signal)));
  }

  /** What was said in a local thread. */
  history(threadId: string, options: HistoryOptions = {}): Promise<History> {
    return withServer(this.#local, options.signal, (codex) => readHistory(codex, threadId, options));
  }

  /** Archives a local thread with all that it spawned, and resolves to their ids. Rejects with `action_refused` on any doubt. */
  archive(threadId: string, options: ArchiveOptions): Promise<string[]> {
    return withServer(this.#local, options?.signal, (codex) => archiveThread(codex, threadId, options, this.#guard));
  }

  async close(): Promise<void> {
    await Promise.all([this.#local, ...this.#remotes.map(({ pool }) => pool)].map((pool) => pool.close()));
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}

/** Connects to the user's Codex home, or to `url`. A connection that ends is made again on the next use. */
export async function supervise(options: SuperviseOptions = {}): Promise<Supervisor> {
  checkOptions(
    options,
    { ...CONNECT_OPTIONS, codex: "object", remotes: "array", guardArchive: "function" },
    "supervise",
  );
  const { codex, remotes, guardArchive, signal: _, ...server } = options;
  const [stray] = Object.entries(server).find(([, value]) => value !== undefined) ?? [];
  if (codex && stray)
    throw new CodexError("invalid_option", `${stray} is for a new connection, so it cannot go with codex.`);
  const local: Servers = codex
    ? { lease: async () => ({ codex, release() {}, [Symbol.dispose]() {} }), close: async () => {} }
    : oneServer((signal) => connect({ ...server, signal }));
  const supervisor = new Supervisor(local, options);
  await withServer(local, options.signal, async () => {}).catch(async (error) => {
    await supervisor.close();
    throw error;
  });
  return supervisor;
}

/** A pool that never has two servers, since only the one that runs a thread knows that it is active. */
export function oneServer(start: (signal: AbortSignal) => Promise<Codex>): Pool {
  return createPool({ connect: start, maxThreads: Infinity });
}

export async function withServer<Value>(
  pool: Servers,
  signal: AbortSignal | undefined,
  work: (codex: Codex) => Promise<Value>,
): Promise<Value> {
  const { codex, release } = await pool.lease(undefined, { signal });
  return work(codex).finally(release);
}

async function* threadsOf(pool: Servers, signal: AbortSignal | undefined): AsyncGenerator<Thread> {
  const { codex, release } = await pool.lease(undefined, { signal });
  try {
    yield* allThreads(codex, signal);
  } finally {
    release();
  }
}
