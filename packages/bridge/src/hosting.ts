import { randomUUID } from "node:crypto";
import { after, deferred, type Log, unlessAborted } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import type { Health } from "./api/bridge.js";
import { type ChatOutcome, stillQueued } from "./api/outcome.js";
import type { Claim, Limits, Member, NewCommand } from "./api/store.js";
import { type Caller, type HostView, Owner } from "./owner.js";
import { type CommandBody, needsModel } from "./state/commands.js";
import { fromStored, type StoredOutcome } from "./state/stored-outcome.js";
import type { Services } from "./turn/services.js";

/** What hosts tell each other. */
interface HostNote {
  /** Whether it runs turns, and its Codex works. */
  isSound: boolean;
  hasRoom: boolean;
  pauses: Record<string, number>;
}

export type Posting = Omit<NewCommand, "token" | "body"> & { body: CommandBody };

export interface Posted {
  token: string;
  duplicate: boolean;
}

const LIMITS: Limits = { count: 1000, size: 32 * 1024 * 1024 };
const CLAIMS_AT_ONCE = 16;
/** How long a caller who waits for nothing is remembered, unless the conversation is here. */
const CALLER_MS = 10_000;

/** This process as one of the store's hosts: posts commands, and claims the conversations that it has room for. */
export class Hosting {
  readonly #services: Services;
  readonly #log: Log;
  readonly #owners = new Map<string, Owner>();
  readonly #callers = new Map<
    string,
    Caller & { conversationId: string; waits: number; since: number; isUrgent: boolean }
  >();
  /** By conversation: the last call that is on its way to the store. */
  readonly #lines = new Map<string, Promise<unknown>>();
  readonly #closed = new AbortController();
  readonly #view: HostView;
  #member: Member | undefined;
  #phase: "open" | "draining" | "closing" = "open";
  #looking: Promise<void> | undefined;
  #looksAgain = false;
  #hadRoom = true;
  #announced = "";
  #changed = deferred();

  constructor(services: Services, log: Log) {
    const { fitness, outages, places } = services;
    this.#services = services;
    this.#log = log;
    this.#view = {
      callerOf: (token) => this.#callers.get(token),
      startsTurns: () => this.#phase === "open" && places.count > 0 && !(fitness.fault && fitness.othersAreSound),
      isWorking: () => places.count > 0,
      isDraining: () => this.#phase !== "open",
      othersHaveRoom: () => this.#peers.some(({ hasRoom }) => hasRoom),
      onChange: () => this.onRoomChanged(),
    };
    fitness.onChange = () => this.#reviewAll();
    outages.peers = () => this.#peers.map(({ pauses }) => pauses);
    outages.onChange = () => this.onRoomChanged();
  }

  get isClosing(): boolean {
    return this.#phase === "closing";
  }

  /** Joins the store, and takes up the work that it holds. */
  async open(): Promise<void> {
    this.#member = await this.#services.store.join({
      onWork: () => this.#look(),
      onCommand: ({ conversationId }) => void this.#owners.get(conversationId)?.hear(),
      onPeers: () => this.#hearPeers(),
      onError: (error) => this.#log.write("warn", error.message),
    });
    this.#hearPeers();
  }

  /** Commands keep the order of these calls, however long `make` takes. */
  post(id: string, make: () => Posting | Promise<Posting>, caller: Caller = {}): Promise<Posted> {
    return this.inLine(id, async () => {
      const [posting, token] = [await make(), randomUUID()];
      // Any host can carry out what needs no turn, so that need not wait for one with room.
      const isUrgent = !needsModel(posting.body);
      this.#forgetOldCallers();
      this.#callers.set(token, { ...caller, conversationId: id, waits: 0, since: performance.now(), isUrgent });
      const answer = await this.#services.store
        .post(id, { ...posting, token }, LIMITS)
        .catch((error) => error as Error);
      if (answer !== "stored") this.#callers.delete(token);
      if (answer instanceof Error) throw answer;
      if (answer === "full") {
        const limit = `${LIMITS.count} messages and notes, ${LIMITS.size} characters of them, or 256 MiB of files`;
        throw new CodexError("queue_full", `A conversation holds at most ${limit}. Send it again later.`, {
          retryable: true,
        });
      }
      if (isUrgent && !this.#owners.has(id)) this.#look();
      return { token, duplicate: answer === "duplicate" };
    });
  }

  /** Waits for a command's result, through any outage, until the bridge closes or the time is up. */
  async result(id: string, token: string, timeoutMs = Infinity): Promise<ChatOutcome> {
    const caller = this.#callers.get(token) ?? { conversationId: id, waits: 0, since: 0, isUrgent: false };
    this.#callers.set(token, caller);
    caller.waits++;
    const late = new AbortController();
    const cancel = after(timeoutMs, () => late.abort());
    const signal = timeoutMs < Infinity ? AbortSignal.any([this.#closed.signal, late.signal]) : this.#closed.signal;
    try {
      const stored = await this.#services.store.result(id, token, signal);
      return caller.whole ?? fromStored(stored as StoredOutcome);
    } catch {
      return stillQueued();
    } finally {
      cancel();
      if (--caller.waits === 0) this.#callers.delete(token);
    }
  }

  /** Runs `work` after the calls to this conversation that came before it. */
  async inLine<Value>(id: string, work: () => Promise<Value>): Promise<Value> {
    if (this.#phase === "closing") throw new CodexError("connection_closed", "The bridge was closed.");
    const result = (this.#lines.get(id) ?? Promise.resolve()).then(work);
    const done: Promise<unknown> = result
      .catch(() => {})
      .then(() => this.#lines.get(id) === done && this.#lines.delete(id));
    this.#lines.set(id, done);
    return result;
  }

  /** Resolves when the store has all that this host knows of a conversation. */
  async flush(id: string): Promise<void> {
    await this.inLine(id, async () => {});
    await this.#owners
      .get(id)
      ?.ledger.commit()
      .catch(() => {});
  }

  async health(): Promise<Health> {
    const { store, fitness } = this.#services;
    const own = this.#phase === "open" ? fitness.fault?.message : "The bridge is closing.";
    const load = await unlessAborted("Reading the store", AbortSignal.timeout(5000), store.load()).catch(
      (error: Error) => error,
    );
    if (load instanceof Error)
      return { ready: false, running: 0, waiting: 0, oldestWaitingMs: 0, reason: own ?? load.message };
    const { running, waiting, oldestDueAt = Infinity } = load;
    const oldestWaitingMs = Math.max(0, Date.now() - oldestDueAt);
    return { ready: own === undefined, running, waiting, oldestWaitingMs, ...(own && { reason: own }) };
  }

  onRoomChanged(): void {
    const { places, fitness, outages } = this.#services;
    const isSound = this.#phase === "open" && places.count > 0 && !fitness.fault;
    const note: HostNote = { isSound, hasRoom: isSound && places.free > 0, pauses: outages.pauses };
    if (this.#member && JSON.stringify(note) !== this.#announced) {
      this.#announced = JSON.stringify(note);
      this.#member.announce(note);
    }
    if (!this.#hadRoom && this.#room() > 0) this.#look();
  }

  /** Starts no more turns, and resolves when none runs and all is delivered. */
  async drain(): Promise<void> {
    if (this.#phase === "open") this.#phase = "draining";
    this.#reviewAll();
    while (this.#phase === "draining" && this.#owners.size > 0) await this.#changed.promise;
  }

  /** Takes no more calls, cuts every turn and gives each conversation up. */
  async stop(): Promise<void> {
    this.#phase = "closing";
    this.#changed.resolve();
    this.onRoomChanged();
    await Promise.all([...this.#lines.values(), this.#looking]);
    await Promise.all([...this.#owners.values()].map((owner) => owner.leave()));
  }

  async close(): Promise<void> {
    // A result that the last commit has given is on its way to its caller.
    await new Promise(setImmediate);
    this.#closed.abort();
    await this.#member?.leave();
  }

  get #peers(): HostNote[] {
    return (this.#member?.peers ?? []).filter(Boolean) as HostNote[];
  }

  /** When every host is full, each still lets one conversation join its line, or those that it has warm would starve the rest. */
  #room(): number {
    const { places } = this.#services;
    if (!this.#view.startsTurns()) return 0;
    // Alone, a host lines them all up, in the order in which they came.
    if (places.free >= CLAIMS_AT_ONCE || !this.#peers.some(({ isSound }) => isSound)) return CLAIMS_AT_ONCE;
    const inLine = [...this.#owners.values()].filter(({ wantsPlace, isNew }) => wantsPlace && isNew).length;
    return Math.max(0, Math.max(places.free, this.#view.othersHaveRoom() ? 0 : 1) - inLine);
  }

  #look(): void {
    this.#looksAgain = true;
    this.#looking ??= this.#services.inOwnContext(async () => {
      await undefined;
      while (this.#looksAgain && this.#member && this.#phase !== "closing") {
        this.#looksAgain = false;
        const toRun = this.#room();
        const delivers = this.#phase === "open" && this.#view.isWorking() && this.#services.callsOf("").host.deliver;
        const ids = [...this.#callers.values()].flatMap(({ isUrgent, conversationId }) =>
          isUrgent ? conversationId : [],
        );
        this.#hadRoom = toRun > 0;
        // The store tells of an outage, and looks again by itself.
        const claims = await this.#member
          .claim({ toRun, toDeliver: delivers ? CLAIMS_AT_ONCE : 0, ids: [...new Set(ids)] })
          .catch(() => []);
        for (const claim of claims) this.#own(claim);
        this.#looksAgain ||= claims.length > 0 && claims.length >= Math.min(toRun, CLAIMS_AT_ONCE);
      }
      this.#looking = undefined;
    });
  }

  #own(claim: Claim): void {
    const id = claim.conversationId;
    const owner = new Owner(this.#services, claim, this.#view, this.#owners.get(id)?.leave());
    this.#owners.set(id, owner);
    void owner.ended.promise.then(() => {
      if (this.#owners.get(id) === owner) this.#owners.delete(id);
      this.#changed.resolve();
      this.#changed = deferred();
      this.onRoomChanged();
    });
  }

  #hearPeers(): void {
    this.#services.fitness.hearOfOthers(this.#peers.some(({ isSound }) => isSound));
    this.#reviewAll();
  }

  #reviewAll(): void {
    for (const owner of this.#owners.values()) owner.review();
    this.onRoomChanged();
    this.#look();
  }

  #forgetOldCallers(): void {
    for (const [token, caller] of this.#callers) {
      if (performance.now() - caller.since < CALLER_MS) return;
      const isHere = this.#owners.get(caller.conversationId)?.ledger.work.inbox.some((one) => one.token === token);
      this.#callers.delete(token);
      if (caller.waits > 0 || isHere) this.#callers.set(token, Object.assign(caller, { since: performance.now() }));
    }
  }
}
