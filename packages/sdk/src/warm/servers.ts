// The servers belong to the process and not to a `Codex`, which has no `close` and may be made anew for each request.
import { type Codex, type ConnectOptions, connect, createPool, type Pool } from "@codex-harness/runtime";

interface Entry {
  pool: Pool;
  users: number;
  /** While there are users it keeps the process alive, and afterwards it counts the idle time. */
  timer: NodeJS.Timeout;
}

const IDLE_MS = 30_000;
const MAX_IDLE = 4;

/** By the options that they start with. The least recently used comes first. */
const entries = new Map<string, Entry>();

/** Runs `work` on a server with these options. One `key` gets the same server for as long as that lives. */
export async function withServer(
  options: ConnectOptions,
  { key, signal }: { key: string; signal: AbortSignal },
  work: (codex: Codex) => Promise<void>,
): Promise<void> {
  const name = JSON.stringify(options, (_, value) => (typeof value === "bigint" ? `${value}n` : value));
  const entry = entries.get(name) ?? createEntry(name, options);
  entries.delete(name);
  entries.set(name, entry);
  entry.users++;
  entry.timer.ref();
  try {
    const lease = await entry.pool.lease(key, { signal });
    await work(lease.codex).finally(lease.release);
  } finally {
    if (--entry.users === 0) entry.timer.refresh().unref();
    for (const surplus of idleNames().slice(0, -MAX_IDLE)) retireIfIdle(surplus);
  }
}

function createEntry(name: string, options: ConnectOptions): Entry {
  if (entries.size === 0) process.on("beforeExit", retireAllIdle);
  // The pool's own idle timer would keep the process alive.
  const pool = createPool({ connect: (signal) => connect({ ...options, signal, unref: true }), idleMs: Infinity });
  return { pool, users: 0, timer: setInterval(() => retireIfIdle(name), IDLE_MS) };
}

const idleNames = (): string[] => [...entries].filter(([, { users }]) => users === 0).map(([name]) => name);

function retireAllIdle(): void {
  for (const name of idleNames()) retireIfIdle(name);
}

function retireIfIdle(name: string): void {
  const entry = entries.get(name);
  if (entry?.users !== 0) return;
  clearInterval(entry.timer);
  entries.delete(name);
  if (entries.size === 0) process.off("beforeExit", retireAllIdle);
  void entry.pool.close();
}
