import { after, type Deferred, deferred, inOrder, type Log } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import type { Ledger } from "../ledger/ledger.js";
import type { Command } from "../state/commands.js";
import { isUnfinished, type Verdict } from "../state/work.js";
import type { HostCalls } from "../telemetry/host-calls.js";
import type { Accepted, Conversations, LocalCaller } from "./conversations.js";
import { execute } from "./execute.js";
import type { RunnerParts } from "./parts.js";
import { Runner } from "./runner.js";

interface Entry {
  runner?: Runner;
  /** Keeps calls in their order while the conversation is being claimed and read. */
  inOrder: ReturnType<typeof inOrder>;
  calls: number;
  written?: Promise<void>;
}

/** How long after a failure of the store a conversation is claimed again. */
const RECLAIM_MS = 5000;
/** A conversation stays listed as unfinished this long, which spares a lively one two writes for each message. */
const LINGER_MS = 5000;
const RECOVERED_AT_ONCE = 16;

/** The conversations of a store that this process has to itself. One at rest is dropped, so that memory follows use and not history. */
export class Runners implements Conversations {
  readonly #parts: RunnerParts;
  readonly #ledger: Ledger;
  readonly #callsOf: (conversationId: string) => HostCalls;
  readonly #log: Log;
  readonly #live = new Map<string, Entry>();
  /** By conversation: what cancels its delisting, or its next claim. */
  readonly #timers = { delisting: new Map<string, () => void>(), reclaiming: new Map<string, () => void>() };
  #changed: Deferred<void> = deferred();
  #state: "open" | "draining" | "closed" = "open";

  constructor(parts: RunnerParts, ledger: Ledger, callsOf: (conversationId: string) => HostCalls, log: Log) {
    this.#parts = parts;
    this.#ledger = ledger;
    this.#callsOf = callsOf;
    this.#log = log;
  }

  async open(): Promise<void> {
    await this.#ledger.open();
    const ids = (await this.#ledger.unfinished()).values();
    const work = async (): Promise<void> => {
      for (const id of ids) await this.#wake(id);
    };
    await Promise.all(Array.from({ length: RECOVERED_AT_ONCE }, work));
  }

  post(id: string, make: () => Command | Promise<Command>, poster: LocalCaller = {}): Promise<Accepted> {
    return this.#admit(id, async (runner) => {
      const command = await make();
      // A forget would erase a message that was acknowledged before it ends. Later calls wait too, to keep their order.
      if (command.type === "job" && command.job.durable)
        while (runner.isForgetting && this.#state !== "closed") await this.#changed.promise;
      return execute(this.#parts, runner, command, poster);
    });
  }

  find(id: string, messageId: string): ReturnType<Conversations["find"]> {
    return this.#admit(id, (runner) =>
      runner.claim.damage ? Promise.reject(runner.claim.damage) : runner.find(messageId),
    );
  }

  async settle(decisionId: string, verdict: Verdict): Promise<boolean> {
    if (this.#parts.codex.decisions.settle(decisionId, verdict)) return true;
    return [...this.#live.values()].some(({ runner }) => runner?.settleDecision(decisionId, verdict));
  }

  ids(): Promise<string[]> {
    return this.#ledger.ids();
  }

  close(): Promise<void> {
    return this.#ledger.close();
  }

  /**
   * Runs `admit` on the conversation's runner, after the calls before it. Later calls wait as long as it does:
   * to let them pass, it returns a promise inside an object.
   */
  async #admit<Value>(id: string, admit: (runner: Runner) => Value | Promise<Value>): Promise<Value> {
    if (this.#state === "closed") throw new CodexError("connection_closed", "The bridge was closed.");
    const entry = this.#live.get(id) ?? { inOrder: inOrder(), calls: 0 };
    this.#live.set(id, entry);
    entry.calls++;
    try {
      return await entry.inOrder(async () => admit(await this.#claim(id, entry)));
    } finally {
      entry.calls--;
      this.#onChange(id);
    }
  }

  /** The runner is kept until the work ends. */
  async read<Value>(id: string, work: (runner: Runner) => Promise<Value>): Promise<Value> {
    const { runner, entry } = await this.#admit(id, (claimed) => {
      const own = this.#live.get(id) as Entry;
      own.calls++;
      return { runner: claimed, entry: own };
    });
    return work(runner).finally(() => {
      entry.calls--;
      this.#onChange(id);
    });
  }

  async drain(): Promise<void> {
    if (this.#state === "open") this.#state = "draining";
    for (const { runner } of this.#live.values()) runner?.pause();
    const isAtWork = ({ runner }: Entry): boolean => Boolean(runner?.isBusy || runner?.cell.work.outbox.length);
    while (this.#state === "draining" && [...this.#live.values()].some(isAtWork)) await this.#changed.promise;
  }

  async stop(): Promise<void> {
    this.#state = "closed";
    this.#changed.resolve();
    // No place that one conversation gives back may start another's turn.
    for (const { runner } of this.#live.values()) runner?.pause();
    await Promise.allSettled(
      [...this.#live].map(([id, entry]) => entry.inOrder(() => entry.runner?.close()).then(() => this.#onChange(id))),
    );
    while ([...this.#live.values()].some(({ calls }) => calls > 0)) await this.#changed.promise;
    const { delisting, reclaiming } = this.#timers;
    for (const cancel of [...delisting.values(), ...reclaiming.values()]) cancel();
    await Promise.allSettled([...delisting.keys()].map((id) => this.#delist(id)));
  }

  async #claim(id: string, entry: Entry): Promise<Runner> {
    if (entry.runner?.claim.signal.aborted) {
      await entry.runner.close();
      entry.runner = undefined;
    }
    if (entry.runner) return entry.runner;
    const calls = this.#callsOf(id);
    const claim = await this.#ledger.claim(id, (error) =>
      entry.runner ? entry.runner.reportStoreError(error) : calls.log.failure("The transcript", error),
    );
    const runner = new Runner(this.#parts, claim, calls, () => this.#onChange(id));
    entry.runner = runner;
    if (this.#state !== "open") runner.pause();
    this.#parts.inOwnContext(() => runner.recover());
    return runner;
  }

  async #wake(id: string): Promise<void> {
    await this.#admit(
      id,
      ({ claim, calls }) => claim.damage && calls.notify({ type: "storeFailed", error: claim.damage }),
    ).catch((error) => {
      this.#log.failure("Taking up a conversation", error);
      this.#reclaimLater(id);
    });
  }

  #reclaimLater(id: string): void {
    const { reclaiming } = this.#timers;
    if (this.#state === "closed" || reclaiming.has(id)) return;
    reclaiming.set(
      id,
      after(RECLAIM_MS, () => reclaiming.delete(id) && void this.#wake(id)),
    );
  }

  #onChange(id: string): void {
    this.#changed.resolve();
    this.#changed = deferred();
    const entry = this.#live.get(id);
    const runner = entry?.runner;
    if (runner?.claim.signal.aborted) return this.#reclaimLater(id);
    if (entry && runner?.claim.isWriting) {
      // The next owner must find the last commit, so this one is kept until that has landed.
      entry.written ??= runner.claim.transcribed().then(() => {
        entry.written = undefined;
        this.#onChange(id);
      });
      return;
    }
    if (runner && !isUnfinished(runner.claim.stored) && !runner.claim.damage) this.#delistLater(id);
    if (entry?.calls === 0 && (!runner || runner.isAtRest)) this.#live.delete(id);
  }

  #delistLater(id: string): void {
    const { delisting } = this.#timers;
    if (delisting.has(id) || !this.#ledger.isListed(id)) return;
    const delist = (): void => {
      delisting.delete(id);
      this.#delist(id).catch((error) => this.#log.failure("Marking a conversation as finished", error));
    };
    delisting.set(id, after(this.#state === "closed" ? Infinity : LINGER_MS, delist));
  }

  async #delist(id: string): Promise<void> {
    const claim = this.#live.get(id)?.runner?.claim;
    if (!claim || !(claim.isWriting || isUnfinished(claim.stored) || claim.signal.aborted))
      await this.#ledger.finished(id);
  }
}
