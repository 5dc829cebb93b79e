import { randomUUID } from "node:crypto";
import { deferred, inOrder, type Log, settlesWithin } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import { type ChatOutcome, stillQueued } from "../api/outcome.js";
import { type Lease, SHARED_LEDGER, type SharedLedger, type SharedStore } from "../api/shared-ledger.js";
import { BindingCell } from "../ledger/binding.js";
import { fromStore, Records } from "../ledger/store/records.js";
import { Transcript } from "../ledger/transcript.js";
import { charactersOf, MAX_DURABLE_CHARACTERS, MAX_DURABLE_MESSAGES, queueFull } from "../runner/admission.js";
import type { Accepted, Conversations, LocalCaller, View } from "../runner/conversations.js";
import type { RunnerParts } from "../runner/parts.js";
import type { Command } from "../state/commands.js";
import type { Verdict } from "../state/work.js";
import { isMessage, needsModel, REMEMBER_MS } from "../state/work.js";
import type { HostCalls } from "../telemetry/host-calls.js";
import { OwnedConversation } from "./owned-conversation.js";
import { fromResult } from "./results.js";

const MAX_CLAIMS_AT_ONCE = 16;
/** How long a command that waits for no turn may go without a result. It outlasts a dead owner's lease. */
const COMMAND_TIMEOUT_MS = 60_000;

/** The conversations of a store that many hosts share. Every call is posted there, and the owner carries it out. */
export class Fleet implements Conversations {
  readonly #parts: RunnerParts;
  readonly #store: SharedStore;
  readonly #ledger: SharedLedger;
  readonly #callsOf: (conversationId: string) => HostCalls;
  readonly #log: Log;
  readonly #owned = new Map<Lease, OwnedConversation>();
  readonly #latest = new Map<string, OwnedConversation>();
  /** Those that have yet to get their first place here. */
  readonly #newcomers = new Set<OwnedConversation>();
  readonly #lines = new Map<string, { inOrder: ReturnType<typeof inOrder>; calls: number }>();
  /** By conversation and command: who waits here. An outcome from this process is whole, with its items. */
  readonly #posters = new Map<string, LocalCaller & { tell(outcome: ChatOutcome): void }>();
  readonly #waits = new Set<AbortController>();
  #changed = deferred();
  #lastRoom = 0;
  #state: "open" | "draining" | "stopped" | "closed" = "open";

  constructor(parts: RunnerParts, store: SharedStore, callsOf: (conversationId: string) => HostCalls, log: Log) {
    this.#parts = parts;
    this.#store = store;
    this.#ledger = store[SHARED_LEDGER]();
    this.#callsOf = callsOf;
    this.#log = log;
  }

  open(): Promise<void> {
    return fromStore(() =>
      this.#ledger.join({
        room: () => this.#room(),
        hasFreePlace: () => this.#startsTurns() && this.#parts.scheduler.free > 0,
        onWork: (lease) => (this.#owned.get(lease) ?? this.#begin(lease)).hear(),
        onRoomChanged: () => this.#reviewAll(),
        onError: (error) => this.#log.write("warn", error.message),
      }),
    );
  }

  post(id: string, make: () => Command | Promise<Command>, poster: LocalCaller = {}): Promise<Accepted> {
    return this.#inLine(id, async () => {
      const command = outliving(await make());
      const job = command.type === "job" ? command.job : undefined;
      const commandId = job?.id ?? randomUUID();
      const claim = !job || !(needsModel(job) || job.type === "undo");
      const limits = { maxCharacters: MAX_DURABLE_CHARACTERS, maxCount: MAX_DURABLE_MESSAGES, rememberMs: REMEMBER_MS };
      const message = job && isMessage(job) ? { ...limits, characters: charactersOf(job) } : undefined;
      const key = posterKey(id, commandId);
      let whole: ChatOutcome | undefined;
      const tell = (outcome: ChatOutcome): void => {
        whole = outcome;
      };
      const own = { ...poster, tell };
      if (!this.#posters.has(key)) this.#posters.set(key, own);
      const forget = (): void => void (this.#posters.get(key) === own && this.#posters.delete(key));
      const posted = await fromStore(() => this.#ledger.post(id, { id: commandId, body: command, message, claim }))
        .then((place) => place ?? Promise.reject(queueFull()))
        .catch((error) => {
          forget();
          throw error;
        });
      // A caller who wants the result asks at once. One who does not must leave nothing behind.
      const unasked = setImmediate(forget);
      const result = async (): Promise<ChatOutcome> => {
        clearImmediate(unasked);
        const timeoutMs = job ? Infinity : COMMAND_TIMEOUT_MS;
        const published = await this.#wait(id, posted.position, { claim, timeoutMs }).finally(forget);
        return whole ?? published;
      };
      return { duplicate: posted.duplicate, stored: Promise.resolve(), result };
    });
  }

  find(id: string, messageId: string): ReturnType<Conversations["find"]> {
    return this.#inLine(id, async () => {
      const position = await fromStore(() => this.#ledger.positionOf(id, messageId));
      return position === undefined ? undefined : { result: this.#wait(id, position) };
    });
  }

  async settle(decisionId: string, verdict: Verdict): Promise<boolean> {
    if (this.#isStopped()) return false;
    const id = await fromStore(() => this.#ledger.conversationOf(decisionId));
    // An approval of diagnostics belongs to no turn, and is open only where it was asked.
    if (id === undefined) return this.#parts.codex.decisions.settle(decisionId, verdict);
    const { output, error } = await (await this.post(id, () => ({ type: "settle", decisionId, verdict }))).result();
    if (error) throw error;
    return output === true;
  }

  async read<Value>(id: string, work: (view: View) => Promise<Value>): Promise<Value> {
    await this.#inLine(id, async () => {});
    const records = new Records(this.#store, id);
    const claim = {
      binding: new BindingCell(records),
      transcript: new Transcript(records),
      transcribed: async () => {},
    };
    return work({ claim, calls: this.#callsOf(id) });
  }

  ids(): Promise<string[]> {
    return fromStore(() => this.#store.ids());
  }

  async drain(): Promise<void> {
    if (this.#state === "open") this.#state = "draining";
    for (const { runner } of this.#owned.values()) runner?.handOver();
    this.#reviewAll();
    while (this.#state === "draining" && this.#owned.size > 0) await this.#changed.promise;
  }

  async stop(): Promise<void> {
    this.#state = "stopped";
    this.#changed.resolve();
    // No place that one conversation gives back may start another's turn.
    for (const { runner } of this.#owned.values()) runner?.pause();
    await Promise.all([...this.#lines.values()].map((line) => line.inOrder(() => {})));
    while (this.#owned.size > 0) await Promise.all([...this.#owned.values()].map((owned) => owned.end()));
  }

  async close(): Promise<void> {
    this.#state = "closed";
    for (const wait of this.#waits) wait.abort();
    await fromStore(() => this.#ledger.leave());
  }

  #isStopped(): boolean {
    return this.#state === "stopped" || this.#state === "closed";
  }

  #startsTurns(): boolean {
    return this.#state === "open" && this.#parts.scheduler.places > 0;
  }

  /** When every host is full, each still lets one conversation join its line, or those that it has warm would starve the rest. */
  #room(): number {
    if (!this.#startsTurns()) return 0;
    for (const owned of this.#newcomers) if (!owned.wantsPlace) this.#newcomers.delete(owned);
    const places = Math.max(this.#parts.scheduler.free, this.#ledger.othersHaveRoom ? 0 : 1);
    this.#lastRoom = Math.max(0, Math.min(places, MAX_CLAIMS_AT_ONCE) - this.#newcomers.size);
    return this.#lastRoom;
  }

  #begin(lease: Lease): OwnedConversation {
    const id = lease.conversationId;
    const owned = new OwnedConversation(lease, {
      bridge: this.#parts,
      calls: this.#callsOf(id),
      predecessor: this.#latest.get(id)?.ended.promise,
      posterOf: (commandId) => this.#posters.get(posterKey(id, commandId)),
      startsTurns: () => this.#startsTurns(),
      othersHaveRoom: () => this.#ledger.othersHaveRoom,
      onChange: () => this.#lookIfRoomier(),
    });
    this.#owned.set(lease, owned);
    this.#latest.set(id, owned);
    this.#newcomers.add(owned);
    void owned.ended.promise.then(() => {
      this.#owned.delete(lease);
      if (this.#latest.get(id) === owned) this.#latest.delete(id);
      this.#newcomers.delete(owned);
      this.#changed.resolve();
      this.#changed = deferred();
      this.#lookIfRoomier();
    });
    return owned;
  }

  #lookIfRoomier(): void {
    if (this.#lastRoom === 0 && this.#room() > 0) this.#ledger.look();
  }

  #reviewAll(): void {
    for (const owned of this.#owned.values()) owned.review();
  }

  async #inLine<Value>(id: string, work: () => Promise<Value>): Promise<Value> {
    if (this.#isStopped()) throw new CodexError("connection_closed", "The bridge was closed.");
    const line = this.#lines.get(id) ?? { inOrder: inOrder(), calls: 0 };
    this.#lines.set(id, line);
    line.calls++;
    return line.inOrder(work).finally(() => --line.calls === 0 && this.#lines.delete(id));
  }

  async #wait(id: string, position: number, { claim = false, timeoutMs = Infinity } = {}): Promise<ChatOutcome> {
    if (this.#state === "closed") return stillQueued();
    const wait = new AbortController();
    this.#waits.add(wait);
    const result = this.#ledger
      .result(id, position, { signal: wait.signal, claim })
      .then(fromResult, () => stillQueued());
    if (timeoutMs < Infinity && !(await settlesWithin(timeoutMs, result))) wait.abort();
    return result.finally(() => this.#waits.delete(wait));
  }
}

const posterKey = (conversationId: string, commandId: string): string => JSON.stringify([conversationId, commandId]);

/** Any host may run a job, so none dies with its process. A forget must leave no record, and a hold is a closure. */
function outliving(command: Command): Command {
  if (command.type !== "job" || command.job.type === "forget" || command.job.type === "hold") return command;
  return { ...command, job: { ...command.job, durable: true } };
}
