import { AsyncLocalStorage } from "node:async_hooks";
import { abortError, after, checkOptions, deferred, unlessAborted } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import type { Codex } from "./codex.js";
import { isResponsive, isStale } from "./liveness.js";
import { warmUp } from "./warm-up.js";

export interface PoolOptions {
  /** Starts one server, as in `(signal) => connect({ signal })`. The signal aborts when the pool closes. */
  connect(signal: AbortSignal): Promise<Codex>;
  /** Keeps a server started ahead of the next lease. */
  prestart?: boolean;
  /** A server with no lease for this long is retired. Default: 600,000. */
  idleMs?: number;
  /** Codex keeps threads loaded long after use, so a server with this many is retired. Default: 200. */
  maxThreads?: number;
}

export interface Lease extends Disposable {
  readonly codex: Codex;
  release(): void;
}

interface Member {
  started: Promise<Codex>;
  /** Set once it has started. */
  codex?: Codex;
  warm?: Promise<void>;
  probe?: Promise<void>;
  /** Resolves once its process is gone, or failed to start. */
  gone: Promise<void>;
  ending: boolean;
  /** It takes no more work, and is retired when what it has is done. */
  stale: boolean;
  leases: number;
  releasedAt: number;
  keys: Set<string>;
  threads: Set<string>;
  /** The threads that run a turn, with or without a lease. */
  active: Set<string>;
  cancelIdle?: () => void;
}

const RECENT_MS = 30_000;

/** App-servers shared through leases. From `createPool`. */
export class Pool implements AsyncDisposable {
  readonly #options: Required<PoolOptions>;
  readonly #members = new Set<Member>();
  /** By key: the release of the last lease asked for. */
  readonly #lines = new Map<string | symbol, Promise<unknown>>();
  readonly #closing = new AbortController();
  /** A server serves everybody, so it must not keep the async context of whoever needed it first. */
  readonly #inOwnContext = AsyncLocalStorage.snapshot();

  /** @internal */
  constructor(options: PoolOptions) {
    checkOptions(
      options,
      { connect: "function", prestart: "boolean", idleMs: "limit", maxThreads: "limit" },
      "createPool",
    );
    const { connect, prestart = false, idleMs = 600_000, maxThreads = 200 } = options;
    this.#options = { connect, prestart, idleMs, maxThreads };
  }

  /** Resolves when a server is started and warmed up for the next new key. */
  async ready(): Promise<void> {
    const member = this.#withRoom();
    const codex = await member.started;
    // The warm-up only saves time, and what makes it fail shows again at the first real thread.
    member.warm ??= warmUp(codex).catch(() => {});
    await member.warm;
  }

  /**
   * Leases of one key come one at a time and in order, and on the same server while that is sound.
   * A thread that is used under one key is therefore never loaded in two processes. Without a key, a
   * lease waits for no other.
   */
  async lease(key?: string, options: { signal?: AbortSignal } = {}): Promise<Lease> {
    checkOptions(options, { signal: "signal" }, "lease");
    const { signal } = options;
    const line = key ?? Symbol();
    const released = deferred();
    const earlier = this.#lines.get(line);
    const last = Promise.all([earlier, released.promise]).then(() => {
      if (this.#lines.get(line) === last) this.#lines.delete(line);
    });
    this.#lines.set(line, last);
    const wait = <Value>(work: Promise<Value>): Promise<Value> => unlessAborted("The lease", signal, work);

    let member: Member | undefined;
    const release = (): void => {
      if (member) member.releasedAt = performance.now();
      if (member && --member.leases === 0) this.#rest(member);
      member = undefined;
      released.resolve();
    };
    try {
      if (signal?.aborted) throw abortError("The lease", signal);
      if (earlier) await wait(earlier);
      for (;;) {
        while (this.#holderOf(key)?.ending) await wait(this.#holderOf(key)?.gone as Promise<void>);
        member = this.#holderOf(key) ?? this.#withRoom();
        member.cancelIdle?.();
        if (key !== undefined) member.keys.add(key);
        member.leases++;
        // Work without a key only reads, so a server that was in use just now is good enough for it.
        const codex = key !== undefined || performance.now() - member.releasedAt > RECENT_MS ? member.codex : undefined;
        if (codex) await wait(this.#retireIfFrozen(member, codex));
        if (member.codex && !member.ending && !member.stale && (await wait(isStale(member.codex)))) member.stale = true;
        if (!member.stale && (!codex || !member.ending))
          return { codex: await wait(member.started), release, [Symbol.dispose]: release };
        if (--member.leases === 0 && member.stale) this.#rest(member);
        if (!member.ending && key !== undefined) member.keys.delete(key);
        member = undefined;
      }
    } catch (error) {
      release();
      throw error;
    }
  }

  /** Ends every server, leased or not. */
  async close(): Promise<void> {
    this.#closing.abort();
    await Promise.all([...this.#members].map((member) => this.#retire(member)));
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #holderOf(key: string | undefined): Member | undefined {
    return [...this.#members].find(({ keys }) => key !== undefined && keys.has(key));
  }

  #isFull({ keys, threads }: Member): boolean {
    return Math.max(keys.size, threads.size) >= this.#options.maxThreads;
  }

  #withRoom(): Member {
    if (this.#closing.signal.aborted) throw new CodexError("connection_closed", "The pool was closed.");
    return (
      [...this.#members].find((member) => !member.ending && !member.stale && !this.#isFull(member)) ?? this.#start()
    );
  }

  #start(): Member {
    const started = this.#inOwnContext(this.#options.connect, this.#closing.signal);
    const follow = async (codex: Codex): Promise<void> => {
      member.codex = codex;
      codex.signal.addEventListener("abort", () => {
        member.ending = true;
      });
      codex.onNotification("thread/status/changed", ({ threadId, status }) => {
        if (status.type === "notLoaded") member.threads.delete(threadId);
        else member.threads.add(threadId);
        if (status.type === "active") member.active.add(threadId);
        else if (member.active.delete(threadId) && member.stale && member.leases === 0) this.#rest(member);
      });
      codex.link.beforeResume = (threadId) =>
        Promise.all([...this.#members].map((other) => other !== member && this.#takeFrom(other, threadId)));
      await codex.closed;
      // Only after some use, so that a server which dies at once is not started again and again.
      if (this.#options.prestart && member.keys.size > 0) this.ready().catch(() => {});
    };
    const forget = (): void => {
      member.cancelIdle?.();
      this.#members.delete(member);
    };
    const gone = started.then(follow).then(forget, forget);
    const member: Member = {
      started,
      gone,
      ending: false,
      stale: false,
      leases: 0,
      releasedAt: performance.now(),
      keys: new Set(),
      threads: new Set(),
      active: new Set(),
    };
    this.#members.add(member);
    if (!this.#options.prestart) this.#rest(member);
    return member;
  }

  /** Finding out before a lease means that no message is lost on a server that has stopped answering. */
  #retireIfFrozen(member: Member, codex: Codex): Promise<void> {
    member.probe ??= isResponsive(codex).then((responsive) => {
      member.probe = undefined;
      if (!responsive) void this.#retire(member);
    });
    return member.probe;
  }

  /** A stale server may live on for others' turns, and a thread must not be loaded in two. */
  async #takeFrom(member: Member, threadId: string): Promise<void> {
    if (!member.stale) return;
    if (!member.ending) await member.codex?.evict(threadId);
    if (member.ending) await member.gone;
  }

  #rest(member: Member): void {
    if (!this.#members.has(member)) return;
    member.cancelIdle?.();
    if (member.stale && member.active.size > 0) return;
    if (member.stale || this.#isFull(member)) void this.#retire(member);
    else member.cancelIdle = after(this.#options.idleMs, () => void this.#retire(member));
  }

  async #retire(member: Member): Promise<void> {
    member.ending = true;
    await (await member.started.catch(() => undefined))?.close();
    await member.gone;
  }
}

export function createPool(options: PoolOptions): Pool {
  const pool = new Pool(options);
  // A failure shows at the first lease.
  if (options.prestart) pool.ready().catch(() => {});
  return pool;
}
