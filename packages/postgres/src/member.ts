import { AsyncLocalStorage } from "node:async_hooks";
import {
  type Claim,
  fromJson,
  keyOf,
  type Member,
  type MemberListener,
  PRUNE_EVERY_MS,
  prune,
  toInteger,
  type Wanted,
} from "@codex-harness/bridge/internal";
import { inOrder } from "@codex-harness/internal";
import { type ClaimedRow, PostgresClaim } from "./claim.js";
import { type Hub, POLL_MS } from "./hub.js";
import { Lease } from "./lease.js";
import { CLAIM, POLL, RELEASE } from "./statements.js";

interface Polled {
  peers: string[];
  /** A key, an epoch and a position each. */
  owned: string[];
  has_work: boolean | null;
}

/** One host: keeps its lease, claims conversations, and polls for all that a hint may fail to bring. */
export class PostgresMember implements Member {
  peers: readonly unknown[] = [];
  readonly #hub: Hub;
  readonly #onLeft: () => Promise<void>;
  /** By key. */
  readonly #claims = new Map<string, PostgresClaim>();
  /** A poll compares the claims with the database's, so none may be on its way meanwhile. */
  readonly #inOrder = inOrder();
  readonly #inOwnContext = AsyncLocalStorage.snapshot();
  readonly #stops: (() => unknown)[] = [];
  #listener: MemberListener | undefined;
  #lease: Lease | undefined;
  #note: string | null = null;
  #leaving: Promise<void> | undefined;

  constructor(hub: Hub, onLeft: () => Promise<void>) {
    this.#hub = hub;
    this.#onLeft = onLeft;
  }

  async join(listener: MemberListener): Promise<void> {
    const hub = this.#hub;
    await this.#poll();
    this.#listener = listener;
    const onWork = (): void => this.#tell((to) => to.onWork());
    const onOutage = (error: Error): void => this.#tell((to) => to.onError(error));
    const onCommand = (key: string, position: number): void => this.#commandCame(key, position);
    hub.on("work", onWork).on("command", onCommand).on("outage", onOutage);
    this.#stops.push(() => hub.off("work", onWork).off("command", onCommand).off("outage", onOutage), hub.listen());
    // A renewal that hangs must not hold up the next, which may get a sound connection.
    const renewals = setInterval(() => this.#lease?.renew().catch(this.#report), hub.database.leaseMs / 6);
    this.#stops.push(() => clearInterval(renewals));
    this.#every(POLL_MS, () => this.#inOrder(() => this.#poll()));
    this.#every(PRUNE_EVERY_MS, () => prune(hub.database));
    // By then the caller has its member.
    setImmediate(onWork);
  }

  announce(note: unknown): void {
    this.#note = JSON.stringify(note) ?? null;
  }

  claim({ toRun, toDeliver, ids }: Wanted): Promise<Claim[]> {
    return this.#inOrder(async () => {
      const lease = this.#lease;
      if (!lease?.isValid) return [];
      const counts = [toRun, toDeliver].map((count) => Math.max(0, toInteger(count)));
      const rows = await this.#hub.database.query<ClaimedRow>(CLAIM, [lease.id, Date.now(), ...counts, ids.map(keyOf)]);
      if (lease !== this.#lease) return [];
      const claims = rows.map(
        (row) => new PostgresClaim(row, this.#hub, lease, (claim) => this.#release(lease, claim)),
      );
      for (const claim of claims) {
        this.#lose(claim.key);
        this.#claims.set(claim.key, claim);
      }
      return claims;
    }).catch((error) => {
      this.#report(error);
      return [];
    });
  }

  leave(): Promise<void> {
    this.#listener = undefined;
    this.#leaving ??= Promise.all([this.#endLease(), ...this.#stops.map((stop) => stop())]).then(this.#onLeft);
    return this.#leaving;
  }

  async #poll(): Promise<void> {
    if (this.#leaving) return;
    const lease = this.#lease ?? (await this.#takeLease());
    const before = [...this.#claims.values()].map((claim) => ({ claim, epoch: claim.epoch }));
    const [row] = await this.#hub.database.query<Polled>(POLL, [lease.id, this.#note, Date.now()]);
    const { peers, owned, has_work } = row as Polled;
    this.#hub.polled();
    if (lease !== this.#lease) return;
    if (`[${peers}]` !== JSON.stringify(this.peers)) {
      this.peers = peers.map(fromJson);
      this.#tell((to) => to.onPeers());
    }
    const epochs = new Map<string, number>();
    for (const [key = "", epoch, posted] of owned.map((one) => one.split(" "))) {
      epochs.set(key, Number(epoch));
      this.#commandCame(key, Number(posted));
    }
    // After a failover, the database may lack a claim or its last commits.
    for (const { claim, epoch } of before) if ((epochs.get(claim.key) ?? 0) < epoch) this.#lose(claim.key);
    // These were claimed by a statement whose reply never came, or their release has failed.
    const strays = [...epochs].filter(([key]) => !this.#claims.has(key));
    if (strays.length > 0) await this.#free(lease, new Map(strays));
    if (has_work) this.#tell((to) => to.onWork());
  }

  async #takeLease(): Promise<Lease> {
    const lease: Lease = new Lease(this.#hub.database, this.#hub.name, () => lease === this.#lease && this.#endLease());
    await lease.take();
    if (this.#leaving) await lease.end();
    else this.#lease = lease;
    return lease;
  }

  async #endLease(): Promise<void> {
    const lease = this.#lease;
    this.#lease = undefined;
    for (const key of this.#claims.keys()) this.#lose(key);
    await lease?.end();
  }

  #commandCame(key: string, position: number): void {
    const claim = this.#claims.get(key);
    if (!claim || position <= claim.posted) return;
    claim.posted = position;
    this.#tell((to) => to.onCommand(claim));
  }

  #lose(key: string): void {
    const claim = this.#claims.get(key);
    this.#claims.delete(key);
    claim?.lose();
  }

  async #release(lease: Lease, claim: PostgresClaim): Promise<void> {
    if (this.#claims.get(claim.key) !== claim) return;
    this.#lose(claim.key);
    await this.#free(lease, new Map([[claim.key, claim.epoch]])).catch(this.#report);
  }

  /** A copy of this that comes late finds another epoch. */
  async #free(lease: Lease, epochs: Map<string, number>): Promise<void> {
    const { database, channel, name } = this.#hub;
    const values = [lease.id, [...epochs.keys()], [...epochs.values()], Date.now(), channel, name];
    if ((await database.query(RELEASE, values)).length > 0) this.#hub.emit("work");
  }

  /** Calls the listener soon, and outside the async context of whoever brought the news. */
  #tell(news: (listener: MemberListener) => void): void {
    this.#inOwnContext(queueMicrotask, () => this.#listener && news(this.#listener));
  }

  #every(intervalMs: number, work: () => Promise<unknown>): void {
    let running: Promise<unknown> | undefined;
    const timer = setInterval(() => {
      running ??= work()
        .catch(this.#report)
        .then(() => {
          running = undefined;
        });
    }, intervalMs);
    this.#stops.push(() => {
      clearInterval(timer);
      return running;
    });
  }

  readonly #report = (error: Error): void => this.#hub.report(error);
}
