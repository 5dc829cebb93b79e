import type { Notification } from "@codex-harness/transport";
import type { Link } from "../link/link.js";
import { parseLine } from "../rollout/lines.js";
import { tailOf } from "./history.js";

/** What this needs of a thread. */
interface Track {
  readonly link: Link;
  readonly threadId: string;
  readonly rolloutPath: string | undefined;
  /** Each sub-agent's id, with its running turn. */
  subAgents(): Promise<Map<string, string | undefined>>;
}

/** A model call for which the provider gave no usage. */
export interface UnreportedCall {
  /** A guess from the size of the history. */
  tokens: number;
  /** Whether it called a tool, so that another call follows. */
  goesOn: boolean;
}

interface Entry {
  type?: string;
  role?: string;
  turn_id?: string;
  info?: { total_token_usage?: { total_tokens?: number } } | null;
}

const CHARACTERS_PER_TOKEN = 4;

/** Follows one thread's history, and finds the calls in it. */
class CallLog {
  /** How far its rollout has been read. */
  offset = 0;
  turnId: string | undefined;
  lastTotal: number | undefined;
  #size = 0;
  #call: { goesOn: boolean } | undefined;

  addItem(item: Entry): void {
    // Images and sealed reasoning cost far less than their length.
    this.#size += JSON.stringify(item).replace(/[\w+/=-]{200,}/g, "").length;
    if (item.type?.endsWith("_call")) this.#call = { goesOn: true };
    else if (item.role === "assistant") this.#call ??= { goesOn: false };
  }

  compact(): void {
    this.#size = 0;
  }

  /** Nothing if the model has said nothing since the last one. */
  endCall(): UnreportedCall | undefined {
    const call = this.#call;
    this.#call = undefined;
    return call && { ...call, tokens: Math.floor(this.#size / CHARACTERS_PER_TOKEN) };
  }
}

/** The calls of one thread and its sub-agents that no notification of usage tells of. */
export class UnreportedCalls {
  /** Set once the provider has given usage. Nothing is read from then on. */
  isReported = false;
  readonly #track: Track;
  readonly #logs = new Map<string, CallLog>();
  readonly #paths = new Map<string, string | null | undefined>();
  #reading: Promise<void> | undefined;
  #next: { turnId: string; onCall(call: UnreportedCall): void } | undefined;

  constructor(track: Track) {
    this.#track = track;
  }

  /** A thread that is never saved has raw events in place of a rollout. With `countsAll`, no other notification has its usage. */
  hear({ method, params }: Notification, { countsAll = false } = {}): UnreportedCall | undefined {
    if (!method.startsWith("rawResponse") || this.#track.rolloutPath) return undefined;
    const log = this.#logOf(this.#track.threadId);
    if (method === "rawResponseItem/completed") log.addItem((params as { item: Entry }).item);
    if (method !== "rawResponse/completed") return undefined;
    const call = log.endCall();
    const tokens = (params as { usage?: { totalTokens?: number } | null }).usage?.totalTokens;
    if (!tokens) return call;
    return countsAll && call ? { ...call, tokens } : undefined;
  }

  /**
   * Call when some thread may have ended a model call. Codex says that much, but not which thread, so only a rollout
   * is proof. `turnId` is the turn whose calls count.
   */
  look(turnId: string, onCall: (call: UnreportedCall) => void): void {
    if (this.isReported) return;
    this.#next = { turnId, onCall };
    this.#reading ??= this.#readAll().finally(() => {
      this.#reading = undefined;
    });
  }

  async #readAll(): Promise<void> {
    const { link, threadId } = this.#track;
    for (let next = this.#next; next; next = this.#next) {
      this.#next = undefined;
      try {
        this.#paths.set(threadId, this.#track.rolloutPath);
        for (const [id, turnId] of [[threadId, next.turnId] as const, ...(await this.#track.subAgents())]) {
          if (turnId) for (const call of await this.#read(id, turnId)) next.onCall(call);
        }
      } catch (error) {
        if (!link.connection.signal.aborted) link.connection.log.failure("Counting the turn's model calls", error);
      }
    }
  }

  async #read(threadId: string, turnId: string): Promise<UnreportedCall[]> {
    const { link } = this.#track;
    if (!this.#paths.has(threadId))
      this.#paths.set(threadId, (await link.connection.request("thread/read", { threadId })).thread.path);
    const path = this.#paths.get(threadId);
    if (!path) return [];
    const log = this.#logOf(threadId);
    const lines = await tailOf(link, path, log.offset, { wholeLines: true });
    log.offset = lines.size;
    const calls: UnreportedCall[] = [];
    for (const text of lines.text.split("\n")) {
      const { type, payload: entry = {} } = parseLine(text) ?? {};
      const payload = entry as Entry;
      if (type === "response_item") log.addItem(payload);
      if (type === "compacted") log.compact();
      if (payload.type === "task_started") log.turnId = payload.turn_id;
      if (payload.type !== "token_count") continue;
      const total = payload.info?.total_token_usage?.total_tokens;
      const call = log.endCall();
      if (call && log.turnId === turnId && (!total || total === log.lastTotal)) calls.push(call);
      log.lastTotal = total;
    }
    return calls;
  }

  #logOf(threadId: string): CallLog {
    const log = this.#logs.get(threadId) ?? new CallLog();
    this.#logs.set(threadId, log);
    return log;
  }
}
