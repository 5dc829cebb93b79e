import assert from "node:assert/strict";
import { deferred, withDeadline } from "@codex-harness/internal";
import type { Claim, Commit, Limits, Member, NewCommand, Store, Summary, Wanted } from "../../api/store.js";

export type Checks = Record<string, (host: Probe, store: Store) => Promise<void>>;

export const LATER = Date.UTC(2999, 0);
/** Only ends a hang. */
const PATIENCE = { timeoutMs: 30_000 };

/** A host that does nothing by itself, and keeps what it hears. */
export class Probe {
  readonly heard = new Set<"work" | "peers" | Claim>();
  member!: Member;
  readonly #store: Store;
  readonly #others: Probe[] = [];
  #news = deferred();

  private constructor(store: Store) {
    this.#store = store;
  }

  static async join(store: Store): Promise<Probe> {
    const probe = new Probe(store);
    const hear = (news: "work" | "peers" | Claim): void => {
      probe.heard.add(news);
      probe.#news.resolve();
      probe.#news = deferred();
    };
    probe.member = await store.join({
      onWork: () => hear("work"),
      onPeers: () => hear("peers"),
      onCommand: hear,
      onError() {},
    });
    return probe;
  }

  /** A second host, which leaves with this one. */
  async another(): Promise<Probe> {
    const other = await Probe.join(this.#store);
    this.#others.push(other);
    return other;
  }

  async leave(): Promise<void> {
    await Promise.all([this, ...this.#others].map(({ member }) => member.leave()));
  }

  /** Tries again whenever the host hears something, and at no other time. */
  until<Value>(attempt: () => Value | Promise<Value>): Promise<NonNullable<Value>> {
    return withDeadline("Waiting for news from the store", PATIENCE, async () => {
      for (;;) {
        const { promise } = this.#news;
        const value = await attempt();
        if (value) return value;
        await promise;
      }
    });
  }

  /** Posts a message whose token, id and key are all `name`. */
  post(id: string, name: string, changes: Partial<NewCommand> = {}, limits: Limits = { count: 1000, size: 1e9 }) {
    const message = { token: name, messageId: name, uniqueKey: name, body: { name }, size: 1, dueAt: Date.now() };
    return this.#store.post(id, { ...message, ...changes }, limits);
  }

  result(id: string, token: string): Promise<unknown> {
    return withDeadline("Waiting for a result", PATIENCE, (signal) => this.#store.result(id, token, signal));
  }

  claim(wanted: Partial<Wanted>): Promise<Claim[]> {
    return this.member.claim({ toRun: 0, toDeliver: 0, ids: [], ...wanted });
  }

  async claimedIds(wanted: Partial<Wanted>): Promise<string[]> {
    return (await this.claim(wanted)).map(({ conversationId }) => conversationId).sort();
  }

  /** Posts these messages, and claims their conversation. */
  async own(id: string, ...names: string[]): Promise<Claim> {
    for (const name of names) await this.post(id, name);
    const [claim] = await this.claim({ ids: [id] });
    assert.ok(claim, "A conversation with a new command could not be claimed.");
    return claim;
  }
}

/** Commits as an owner that has read the whole inbox, which must not be empty. */
export async function commit(
  claim: Claim,
  changes: Partial<Commit> = {},
  summary: Partial<Summary> = {},
): Promise<void> {
  const seen = (await claim.inbox(0)).at(-1)?.position ?? 0;
  await claim.commit({ state: {}, summary: { activity: "idle", held: [], seen, ...summary }, ...changes });
}

export const done = (token: string, changes = {}) => ({ token, value: `Re: ${token}`, expiresAt: LATER, ...changes });
export const tokensIn = async (claim: Claim, after = 0): Promise<string[]> =>
  (await claim.inbox(after)).map(({ token }) => token);
