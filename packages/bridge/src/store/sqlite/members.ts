import { AsyncLocalStorage } from "node:async_hooks";
import { CodexError } from "@codex-harness/protocol";
import type { Adoption, Claim, Limits, Member, MemberListener, NewCommand, Wanted } from "../../api/store.js";
import { adoptInto } from "../sql/moving.js";
import { inboxOf } from "../sql/reads.js";
import { commitColumns, fromJson, toInteger } from "../sql/rows.js";
import { keyOf, PRUNE_EVERY_MS, prune } from "../sql/tables.js";
import type { Waiters } from "../sql/waiters.js";
import type { Database } from "./database.js";
import { type Posted, writeCommit, writePost } from "./writes.js";

/** The wall clock may be set, or the machine may sleep, so a long wait is made in steps. */
const LONGEST_WAIT_MS = 60_000;

interface Row {
  key: string;
  id: string;
  state: string | null;
}

interface Host {
  note?: unknown;
  /** Calls its listener soon, and outside the async context of whoever brought the news. */
  tell(news: (listener: MemberListener) => void): void;
}

/** The hosts of this process that have joined a database, and their claims. */
export class Members {
  readonly database: Database;
  readonly #waiters: Waiters;
  readonly #onErased: (conversationId: string) => void;
  readonly #hosts = new Set<Host>();
  /** By key. */
  readonly #claims = new Map<string, { host: Host; claim: Claim; over: AbortController }>();
  #epoch = 0;
  #alarm: { at: number; timer: NodeJS.Timeout } | undefined;
  #pruning: NodeJS.Timeout | undefined;

  constructor(database: Database, waiters: Waiters, onErased: (conversationId: string) => void) {
    this.database = database;
    this.#waiters = waiters;
    this.#onErased = onErased;
  }

  get isEmpty(): boolean {
    return this.#hosts.size === 0;
  }

  add(listener: MemberListener, onLeft: () => void): Member {
    const [hosts, inOwnContext] = [this.#hosts, AsyncLocalStorage.snapshot()];
    const host: Host = { tell: (news) => inOwnContext(queueMicrotask, () => hosts.has(host) && news(listener)) };
    const others = (): Host[] => [...hosts].filter((other) => other !== host);
    const announce = (note: unknown): void => {
      host.note = note;
      for (const other of others()) other.tell((to) => to.onPeers());
    };
    hosts.add(host);
    this.#pruning ??= setInterval(() => this.#prune(), PRUNE_EVERY_MS).unref();
    // By then the caller has its member.
    setImmediate(() => this.#offerWork());
    return {
      get peers() {
        return others().flatMap(({ note }) => (note === undefined ? [] : [note]));
      },
      announce,
      claim: async (wanted) => (hosts.has(host) && this.#reporting(() => this.#claim(host, wanted))) || [],
      leave: async () => {
        if (!hosts.delete(host)) return;
        for (const [key, owned] of this.#claims) if (owned.host === host) this.#release(key, owned.claim);
        announce(undefined);
        if (this.isEmpty) this.#rest();
        onLeft();
      },
    };
  }

  post(id: string, command: NewCommand, limits: Limits): Posted {
    const key = keyOf(id);
    const posted = writePost(this.database, key, id, command, limits);
    if (posted !== "stored") return posted;
    const owned = this.#claims.get(key);
    if (owned) owned.host.tell((to) => to.onCommand(owned.claim));
    else this.#tellAll((to) => to.onWork());
    return posted;
  }

  async adopt(id: string, adoption: Adoption): Promise<boolean> {
    const adopted = await adoptInto(this.database, id, adoption);
    this.#offerWork();
    return adopted;
  }

  #claim(host: Host, { toRun, toDeliver, ids }: Wanted): Claim[] {
    const { database } = this;
    const now = Date.now();
    const select = (condition: string, values: unknown[]): Row[] =>
      database.all(`SELECT key, id, state FROM conversations AS c WHERE ${database.unowned} AND ${condition}`, values);
    const due = (column: string, count: number): Row[] =>
      count > 0 ? select(`${column} <= $1 ORDER BY ${column} LIMIT $2`, [now, toInteger(count)]) : [];
    const named = ids.flatMap((id) => select("key = $1 AND posted > seen", [keyOf(id)]));
    const rows = new Map(
      [...due("run_at", toRun), ...due("deliver_at", toDeliver), ...named].map((row) => [row.key, row]),
    );
    // All that can fail comes first, so that no claim is made and then not handed over.
    const read = [...rows].map(([key, { id, state }]) => ({ key, id: fromJson<string>(id), state: fromJson(state) }));
    const claims = read.map(({ key, id, state }) => this.#own(host, key, id, state));
    if (this.#alarm && claims.length > 0) this.#reporting(() => this.#setAlarm());
    return claims;
  }

  #own(host: Host, key: string, conversationId: string, state: unknown): Claim {
    const { database } = this;
    const over = new AbortController();
    const claim: Claim & { epoch: number } = {
      conversationId,
      state,
      epoch: this.#nextEpoch(),
      signal: over.signal,
      check: () => over.signal.throwIfAborted(),
      async inbox(after) {
        claim.check();
        return inboxOf(database, key, after);
      },
      commit: async (commit) => {
        claim.check();
        try {
          const [columns, epoch] = [commitColumns(commit), this.#nextEpoch()];
          writeCommit(database, key, epoch, columns);
          claim.epoch = epoch;
          if (commit.erase) this.#reporting(() => this.#onErased(conversationId));
          this.#waiters.tell(key, columns.results);
        } catch (error) {
          over.abort(error);
          throw error;
        }
      },
      release: async () => this.#release(key, claim),
    };
    database.run("INSERT INTO claimed VALUES ($1)", [key]);
    this.#claims.set(key, { host, claim, over });
    return claim;
  }

  #release(key: string, claim: Claim): void {
    const owned = this.#claims.get(key);
    if (owned?.claim !== claim) return;
    this.#reporting(() => {
      this.#claims.delete(key);
      this.database.run("DELETE FROM claimed WHERE key = $1", [key]);
      const text = "SELECT 1 FROM conversations WHERE key = $1 AND coalesce(run_at, deliver_at) IS NOT NULL";
      if (this.database.all(text, [key]).length > 0) this.#offerWork();
    });
    owned.over.abort(new CodexError("store_conflict", "This host has given the conversation up.", { retryable: true }));
  }

  /** By the clock, so that it also rises from one process to the next. */
  #nextEpoch(): number {
    this.#epoch = Math.max(this.#epoch + 1, Date.now() * 1000);
    return this.#epoch;
  }

  #offerWork(): void {
    if (this.isEmpty) return;
    this.#tellAll((to) => to.onWork());
    this.#reporting(() => this.#setAlarm());
  }

  /** For when the next conversation that nobody owns falls due. */
  #setAlarm(): void {
    const now = Date.now();
    if (this.#alarm && this.#alarm.at <= now) this.#tellAll((to) => to.onWork());
    clearTimeout(this.#alarm?.timer);
    const next = (column: string): string =>
      `(SELECT ${column} FROM conversations AS c WHERE ${column} > $1 AND ${this.database.unowned} ORDER BY 1 LIMIT 1)`;
    const text = `SELECT ${next("run_at")} AS run, ${next("deliver_at")} AS deliver`;
    const [row] = this.database.all<{ run: number | null; deliver: number | null }>(text, [now]);
    const at = Math.min(row?.run ?? Infinity, row?.deliver ?? Infinity);
    const ring = (): void => void this.#reporting(() => this.#setAlarm());
    this.#alarm = at < Infinity ? { at, timer: setTimeout(ring, Math.min(at - now, LONGEST_WAIT_MS)) } : undefined;
  }

  #prune(): void {
    void prune(this.database)
      .catch((error) => this.#tellAll((to) => to.onError(error)))
      .then(() => {
        this.database.checkpoint();
        // Work that a failure kept from being claimed gets another chance.
        this.#offerWork();
      });
  }

  #rest(): void {
    clearTimeout(this.#alarm?.timer);
    clearInterval(this.#pruning);
    this.#alarm = undefined;
    this.#pruning = undefined;
  }

  #reporting<Value>(work: () => Value): Value | undefined {
    try {
      return work();
    } catch (error) {
      this.#tellAll((to) => to.onError(error as Error));
      return undefined;
    }
  }

  #tellAll(news: (listener: MemberListener) => void): void {
    for (const host of this.#hosts) host.tell(news);
  }
}
