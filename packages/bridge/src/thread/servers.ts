import { AsyncLocalStorage } from "node:async_hooks";
import { checkOptions, deferred, fingerprint, inOrder, type Logger, unlessAborted } from "@codex-harness/internal";
import {
  type Codex,
  CodexError,
  type ConnectOptions,
  connect,
  createPool,
  type Lease,
  type Pool,
  type Tracer,
} from "@codex-harness/runtime";
import { CONNECT_OPTIONS, relayOutOfReach } from "@codex-harness/runtime/internal";
import { oneServer } from "@codex-harness/supervision/internal";
import { parseAddress } from "@codex-harness/transport/internal";
import type { BridgeOptions } from "../api/options.js";
import { ownHome } from "../store/own-home.js";
import type { Trajectory } from "../telemetry/trajectory.js";
import type { Homes } from "./homes.js";

export interface ServerSettings {
  pool: BridgeOptions["pool"];
  /** Present when other hosts must be kept out of the homes in use. */
  homes: Homes | undefined;
  /** Whether hooks are relayed, for which a server must be on this machine. */
  hasHooks: boolean;
  logger: Logger | undefined;
  tracer: Tracer | undefined;
  trajectory: Trajectory | undefined;
}

type Starter = (signal: AbortSignal) => Promise<Codex>;

interface Group {
  pool: Pool;
  leases: number;
}

/** Tells one login and set of server settings from another. It is a hash, so that no key is kept longer than its server. */
export function serverKey({ logger, tracer, protocol, env = {}, ...options }: ConnectOptions): string {
  return fingerprint({ ...options, env: Object.entries(env).sort() });
}

/** A bridge's servers. Conversations with the same login and server settings share a pool. */
export class Servers {
  readonly #settings: ServerSettings;
  /** Least recently used first. */
  readonly #groups = new Map<string, Group>();
  readonly #closing = new Set<Promise<void>>();
  readonly #inOwnContext = AsyncLocalStorage.snapshot();
  /** A login that waits for room holds up later leases, or busy logins would keep it out for good. */
  readonly #inLine = inOrder();
  #released = deferred();
  #closed = false;

  constructor(settings: ServerSettings) {
    checkOptions(settings.pool ?? {}, {
      maxServers: "limit",
      idleMs: "limit",
      maxThreads: "limit",
      prestart: "boolean",
    });
    this.#settings = settings;
  }

  /** Refuses now what would fail every turn. */
  check(options: ConnectOptions): void {
    checkOptions(options, CONNECT_OPTIONS, "codex");
    const { url, allowInsecure, apiKey } = options;
    if (url === undefined) return;
    if (apiKey)
      throw new CodexError(
        "invalid_option",
        "apiKey would log in a server that others share. Log it in where it runs.",
      );
    if (!parseAddress(url, allowInsecure).onThisMachine && this.#settings.hasHooks) throw relayOutOfReach();
  }

  async prestart(options: ConnectOptions): Promise<void> {
    await (await this.#groupFor(options)).pool.ready();
  }

  async lease(options: ConnectOptions, key?: string, signal?: AbortSignal): Promise<Lease> {
    const joining = this.#inLine(() => this.#groupFor(options, signal, 1));
    const leaveGroup = (group: Group): void => {
      group.leases--;
      this.#released.resolve();
      this.#released = deferred();
    };
    // The signal may abort just as the lease is counted.
    const leave = (): void => void joining.then(leaveGroup, () => {});
    try {
      const { pool } = await unlessAborted("The lease", signal, joining);
      const lease = await pool.lease(key, { signal });
      const release = (): void => {
        lease.release();
        leave();
      };
      return { codex: lease.codex, release, [Symbol.dispose]: release };
    } catch (error) {
      leave();
      throw error;
    }
  }

  /** One server apart from the others. */
  single(options: ConnectOptions): Pool {
    return oneServer(this.#starter(options));
  }

  async close(): Promise<void> {
    this.#closed = true;
    this.#released.resolve();
    await Promise.all([...this.#closing, ...[...this.#groups.values()].map(({ pool }) => pool.close())]);
  }

  async #groupFor(options: ConnectOptions, signal?: AbortSignal, leases = 0): Promise<Group> {
    const { maxServers = 16, ...poolOptions } = this.#settings.pool ?? {};
    const key = serverKey(options);
    for (;;) {
      if (this.#closed) throw new CodexError("connection_closed", "The bridge was closed.");
      signal?.throwIfAborted();
      if (this.#groups.has(key) || this.#groups.size + this.#closing.size < maxServers) break;
      const idle = [...this.#groups].find(([, group]) => group.leases === 0);
      if (idle) this.#retire(...idle);
      await unlessAborted("The lease", signal, Promise.race([this.#released.promise, ...this.#closing]));
    }
    const group = this.#groups.get(key) ?? {
      pool: createPool({ ...poolOptions, connect: this.#starterInHome(options) }),
      leases: 0,
    };
    group.leases += leases;
    this.#groups.delete(key);
    this.#groups.set(key, group);
    return group;
  }

  #retire(key: string, { pool }: Group): void {
    this.#groups.delete(key);
    const closing: Promise<void> = pool.close().then(() => void this.#closing.delete(closing));
    this.#closing.add(closing);
  }

  /** A server that we start holds its home while it lives. */
  #starterInHome(options: ConnectOptions): Starter {
    if (options.url !== undefined) return this.#starter(options);
    const codexHome = options.codexHome ?? ownHome();
    const start = this.#starter({ ...options, codexHome });
    const { homes } = this.#settings;
    if (!homes) return start;
    return async (signal) => {
      const release = homes.hold(codexHome);
      const starting = start(signal);
      void starting.then(({ closed }) => closed).then(release, release);
      return starting;
    };
  }

  #starter(options: ConnectOptions): Starter {
    const { logger, tracer, trajectory } = this.#settings;
    this.check(options);
    // A pool's servers outlive whoever needed them first, so they start in the bridge's own async context.
    return (signal) =>
      this.#inOwnContext(() =>
        // Approvals, questions and tools each have a deadline of their own.
        connect({
          logger,
          ...options,
          tracer: options.tracer ?? tracer,
          onTraffic: both(trajectory?.tap(), options.onTraffic),
          signal,
          answerTimeoutMs: Infinity,
        }),
      );
  }
}

type Tap = ConnectOptions["onTraffic"];

function both(ours: Tap, theirs: Tap): Tap {
  if (!ours || !theirs) return ours ?? theirs;
  return (traffic) => {
    ours(traffic);
    return theirs(traffic);
  };
}
