import { AsyncLocalStorage } from "node:async_hooks";
import type { Store } from "@codex-harness/bridge";
import type { LedgerHost, Posting, SharedLedger } from "@codex-harness/bridge/internal";
import { inOrder } from "@codex-harness/internal";
import type { CodexError } from "@codex-harness/protocol";
import { type Database, keyOf } from "./database.js";
import { listen } from "./hints.js";
import { type OwnedRow, PostgresLease } from "./lease.js";
import { Membership } from "./membership.js";
import type { OwnPost } from "./own-posts.js";
import { toJson } from "./records.js";
import { Results } from "./results.js";
import { CLAIM, POST, PRUNE, SURVEY } from "./statements.js";

const POLL_MS = 200;
const PRUNE_MS = 60_000;
/** How long the result of a command that is no message waits for its poster. */
const KEEP_RESULT_MS = 600_000;
const UNIQUE_VIOLATION = "23505";

interface Posted {
  position: number;
  duplicate: boolean;
  owner: string | null;
  epoch: number;
}

/** One host's view of the tables: posts commands, keeps its lease and finds its work. */
export class PostgresLedger implements SharedLedger {
  othersHaveRoom = false;
  readonly #database: Database;
  readonly #store: Required<Store>;
  readonly #channel: string;
  readonly #results: Results;
  /** By key. */
  readonly #leases = new Map<string, PostgresLease>();
  /** One that failed may still land, so its conversation must not be taken up again under the same epoch. */
  readonly #releases = new Set<() => Promise<void>>();
  readonly #inOrder = inOrder();
  readonly #inOwnContext = AsyncLocalStorage.snapshot();
  readonly #stops: (() => unknown)[] = [];
  #host: LedgerHost | undefined;
  #membership: Membership | undefined;
  #saidRoom = false;
  #lookIsQueued = false;
  /** Whether the next search lists all that this host owns. A claim that seemed to fail may land, even much later. */
  #listsAll = false;
  #isFailing = false;

  constructor(database: Database, store: Required<Store>) {
    this.#database = database;
    this.#store = store;
    this.#channel = `codex-harness ${keyOf(database.schema)}`;
    this.#results = new Results(database);
  }

  async join(host: LedgerHost): Promise<void> {
    const { config, leaseMs } = this.#database;
    this.#stops.push(() => this.#store.close());
    await this.#store.open();
    this.#host = host;
    await this.#renew();
    if (config) this.#stops.push(listen(config, this.#channel, (hint) => this.#hear(hint)));
    // A renewal that hangs must not hold up the next, which may get a sound connection.
    const renewals = setInterval(() => {
      this.#listsAll = true;
      if (this.#membership) this.#renew().catch(this.#report);
    }, leaseMs / 6);
    this.#stops.push(() => clearInterval(renewals));
    this.#every(POLL_MS, () => this.#poll());
    this.#every(PRUNE_MS, () => this.#database.query(PRUNE));
    this.look();
  }

  async post(conversationId: string, posting: Posting): ReturnType<SharedLedger["post"]> {
    const { id, message, claim } = posting;
    const [key, body] = [keyOf(conversationId), toJson(posting.body)];
    const claimant = claim && this.#membership?.isValid ? this.#membership.id : null;
    const values = [
      ...[key, JSON.stringify(conversationId), keyOf(id), JSON.stringify(id), body],
      ...[message?.characters, message?.maxCount, message?.maxCharacters],
      ...[`${message?.rememberMs ?? KEEP_RESULT_MS} milliseconds`, claimant, this.#channel, this.#membership?.id],
    ];
    const post = () => this.#database.query<Posted>(POST, values, { prepare: true });
    // Another host has posted the same id at the same moment, and the second try finds it.
    const [row] = await post().catch((error: CodexError) =>
      (error.cause as { code?: string }).code === UNIQUE_VIOLATION ? post() : Promise.reject(error),
    );
    if (row && !row.duplicate) this.#hearOwnPost(key, row, { id, body, isMessage: message !== undefined });
    return row && { position: row.position, duplicate: row.duplicate };
  }

  async positionOf(conversationId: string, id: string): Promise<number | undefined> {
    const key = keyOf(conversationId);
    const own = this.#leases.get(key)?.ownPosts.positionOf(id);
    if (own !== undefined) return own;
    const text = "SELECT position FROM @commands WHERE key = $1 AND id_key = $2 AND characters IS NOT NULL";
    return (await this.#database.query<{ position: number }>(text, [key, keyOf(id)]))[0]?.position;
  }

  result(
    conversationId: string,
    position: number,
    { signal, claim }: { signal: AbortSignal; claim: boolean },
  ): Promise<unknown> {
    const key = keyOf(conversationId);
    const result = this.#results.wait({ key, position, claim }, signal);
    this.#fetchResult(key, position);
    return result;
  }

  async conversationOf(decisionId: string): Promise<string | undefined> {
    const text = "SELECT id FROM @decisions JOIN @conversations USING (key) WHERE id_key = $1";
    const [row] = await this.#database.query<{ id: string }>(text, [keyOf(decisionId)]);
    return row && JSON.parse(row.id);
  }

  look(): void {
    if (this.#lookIsQueued) return;
    this.#lookIsQueued = true;
    this.#inOwnContext(() => this.#inOrder(() => this.#claim()).catch(this.#report));
  }

  async leave(): Promise<void> {
    const membership = this.#membership;
    this.#host = undefined;
    this.#lapse();
    // If this fails, the lease runs out by itself.
    await this.#inOrder(() => membership?.leave()).catch(() => {});
    for (const stop of this.#stops.splice(0).reverse()) await stop();
  }

  /** A command for a conversation that this host already serves needs no search. */
  #hearOwnPost(key: string, { owner, epoch, position }: Posted, post: Omit<OwnPost, "position">): void {
    const lease = this.#leases.get(key);
    if (owner !== this.#membership?.id || lease?.epoch !== epoch) return this.#hear(`work ${owner ?? ""}`);
    lease.posted = Math.max(lease.posted, position);
    lease.ownPosts.add({ ...post, position });
    this.#inOwnContext(() => this.#host?.onWork(lease));
  }

  #hear(hint: string): void {
    const [kind, key = "", position] = hint.split(" ");
    if (kind === "result") this.#fetchResult(key, Number(position));
    if (hint === `work ${this.#membership?.id}` || (hint === "work " && this.#host?.room())) this.look();
  }

  #fetchResult(key: string, position: number): void {
    if (!this.#answersItself(key, position)) this.#results.fetch(key, position).catch(this.#report);
  }

  /** Whether the command's result has yet to come, and will come from this host. */
  #answersItself(key: string, position: number): boolean {
    return this.#leases.get(key)?.ownPosts.has(position) === true;
  }

  async #renew(): Promise<void> {
    this.#saidRoom = this.#host?.hasFreePlace() ?? false;
    if (this.#membership?.isValid) return this.#membership.renew(this.#saidRoom);
    // Only the poll joins again, so that two joins never overlap.
    if (this.#membership) return this.#lapse();
    if (!this.#host) return;
    const joined: Membership = await Membership.join(
      this.#database,
      this.#saidRoom,
      () => this.#membership === joined && this.#lapse(),
    );
    if (this.#host) this.#membership = joined;
    else await joined.leave();
  }

  #lapse(): void {
    this.#membership?.drop();
    this.#membership = undefined;
    for (const lease of this.#leases.values()) lease.lose();
    this.#leases.clear();
    this.#releases.clear();
  }

  async #poll(): Promise<void> {
    if (!this.#membership || this.#saidRoom !== this.#host?.hasFreePlace()) await this.#renew();
    const [row] = await this.#database.query<{ othersHaveRoom: boolean }>(SURVEY, [this.#membership?.id ?? ""]);
    this.#isFailing = false;
    if (row && row.othersHaveRoom !== this.othersHaveRoom) {
      this.othersHaveRoom = row.othersHaveRoom;
      this.#host?.onRoomChanged();
    }
    this.look();
    await this.#results.fetchAll((key, position) => this.#answersItself(key, position));
  }

  async #claim(): Promise<void> {
    this.#lookIsQueued = false;
    await this.#release();
    const [host, membership, all] = [this.#host, this.#membership, this.#listsAll];
    if (!host || !membership?.isValid) return;
    const [room, { urgent }] = [host.room(), this.#results];
    this.#listsAll = true;
    const values = [membership.id, room, urgent.map(({ key }) => key), urgent.map(({ position }) => position), all];
    const rows = await this.#database.query<OwnedRow & { posted: number }>(CLAIM, values);
    this.#listsAll = false;
    if (membership !== this.#membership) return;
    for (const row of rows) {
      const known = this.#leases.get(row.key);
      if (known && known.posted >= row.posted) continue;
      const lease = known ?? this.#leaseOn(row, membership);
      lease.posted = row.posted;
      this.#leases.set(row.key, lease);
      host.onWork(lease);
    }
  }

  async #release(): Promise<void> {
    for (const release of this.#releases) {
      await release();
      this.#releases.delete(release);
    }
  }

  #leaseOn(row: OwnedRow, membership: Membership): PostgresLease {
    const lease: PostgresLease = new PostgresLease(row, {
      database: this.#database,
      membership,
      channel: this.#channel,
      onAnswered: (key, position, result) => this.#results.tell(key, position, result),
      releasing: (release) =>
        this.#inOrder(async () => {
          if (this.#leases.get(row.key) !== lease) return;
          this.#leases.delete(row.key);
          this.#releases.add(release);
          await this.#release().catch(this.#report);
        }),
    });
    return lease;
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

  /** Once for each outage. */
  readonly #report = (error: Error): void => {
    if (!this.#isFailing) this.#host?.onError(error);
    this.#isFailing = true;
  };
}
