import { setTimeout as sleep } from "node:timers/promises";
import type { Log } from "@codex-harness/internal";
import { hasVariable, listProcesses, type ProcessEntry, pidsInProc } from "./table.js";

const RECORD_EVERY_MS = 2000;
const POLITE_MS = 500;
const GIVE_UP_MS = 3000;

/**
 * The processes that stem from one server. Codex gives commands and MCP servers groups of their own,
 * and they lose their parent when it dies, so they have to be recorded while it lives.
 */
export class Descendants {
  /** Set in the server's environment. It finds a daemon that left both its parent and its session. */
  readonly marker: string = `CODEX_HARNESS_SERVER_${process.pid}_${Math.random().toString(36).slice(2)}`;
  readonly #log: Log;
  readonly #unrelated = pidsInProc() ?? new Set<number>();
  #known = new Map<number, Partial<ProcessEntry>>();
  #recording: Promise<void> = Promise.resolve();
  #timer: NodeJS.Timeout | undefined;

  /** Make it before the spawn, so that what runs already is known to be unrelated. */
  constructor(log: Log) {
    this.#log = log;
  }

  /** The server must lead a session of its own. */
  follow(pid: number): void {
    if (process.platform === "win32") return;
    this.#known.set(pid, {});
    void this.record();
    this.#timer = setInterval(() => this.record(), RECORD_EVERY_MS);
    this.#timer.unref();
  }

  record(): Promise<void> {
    this.#recording = this.#recording
      .then(async () => (this.#timer ? this.#update(await listProcesses(this.#unrelated)) : undefined))
      .catch((error) => {
        this.#log.failure("Listing the server's descendants", error);
        this.#known.clear();
        this.#stop();
      });
    return this.#recording;
  }

  /** Ends all that are left, and waits until they are gone. */
  async end(): Promise<void> {
    const started = performance.now();
    const asked = new Set<number>();
    for (await this.record(); this.#known.size > 0; await this.record()) {
      const waited = performance.now() - started;
      if (waited > GIVE_UP_MS) {
        this.#log.write("error", `Could not end these processes: ${[...this.#known.keys()].join(", ")}.`);
        break;
      }
      for (const pid of this.#known.keys()) {
        if (waited > POLITE_MS || !asked.has(pid)) signal(pid, waited > POLITE_MS ? "SIGKILL" : "SIGTERM");
        asked.add(pid);
      }
      await sleep(10);
    }
    this.#stop();
  }

  #stop(): void {
    clearInterval(this.#timer);
    this.#timer = undefined;
  }

  #update(table: ProcessEntry[]): void {
    const family = new Set<number>();
    for (const [pid, { leader = pid }] of this.#known) family.add(pid).add(leader);
    for (const { pid, startedAt } of table) {
      // The pid has passed to a stranger.
      if ((this.#known.get(pid)?.startedAt ?? startedAt) !== startedAt) family.delete(pid);
    }
    for (const { pid } of table) if (!family.has(pid) && hasVariable(pid, this.marker)) family.add(pid);

    const found = new Map<number, ProcessEntry>();
    for (let before = -1; found.size > before; ) {
      before = found.size;
      for (const entry of table) {
        if (!family.has(entry.pid) && !family.has(entry.parent) && !family.has(entry.leader)) continue;
        family.add(entry.pid);
        // A session counts only if one of ours began it. Any other may hold strangers, or the host.
        found.set(entry.pid, { ...entry, leader: family.has(entry.leader) ? entry.leader : entry.pid });
      }
    }
    for (const { pid } of table) if (!found.has(pid)) this.#unrelated.add(pid);
    this.#known = found;
  }
}

function signal(pid: number, name: NodeJS.Signals): void {
  try {
    process.kill(pid, name);
  } catch {
    // The process has gone already, or is not ours to end; the next look tells which.
  }
}
