import { deferred, onAbort } from "@codex-harness/internal";
import type { CodexError } from "@codex-harness/protocol";
import { type ChatOutcome, failedToStart } from "../api/outcome.js";
import type { Lease, PostedCommand } from "../api/shared-ledger.js";
import { Claim } from "../ledger/claim.js";
import { Records } from "../ledger/store/records.js";
import type { LocalCaller } from "../runner/conversations.js";
import { completedWith, execute } from "../runner/execute.js";
import type { RunnerParts } from "../runner/parts.js";
import { Runner } from "../runner/runner.js";
import type { Command } from "../state/commands.js";
import { isUnfinished, type Work } from "../state/work.js";
import type { HostCalls } from "../telemetry/host-calls.js";
import { toResult } from "./results.js";

export interface OwnedConversationParts {
  bridge: RunnerParts;
  calls: HostCalls;
  /** Whoever posted the command in this process, and waits for it here. */
  posterOf(commandId: string): (LocalCaller & { tell(outcome: ChatOutcome): void }) | undefined;
  /** Resolves when this host's last ownership of the conversation has let go of its thread. */
  predecessor: Promise<void> | undefined;
  startsTurns(): boolean;
  othersHaveRoom(): boolean;
  onChange(): void;
}

/** One conversation, from when this host gets its lease until it gives that up: feeds posted commands to a runner. */
export class OwnedConversation {
  readonly lease: Lease;
  /** Resolves when the lease has been given up. */
  readonly ended = deferred<void>();
  runner: Runner | undefined;
  readonly #parts: OwnedConversationParts;
  /** The last command that was read. */
  #seen = 0;
  readonly #unanswered = new Set<number>();
  readonly #answering = new Set<Promise<void>>();
  #reading: Promise<void> | undefined;
  #hasNews = false;
  /** Set when the conversation must go on elsewhere, or from the store. */
  #mustLeave = false;
  #ending: Promise<void> | undefined;

  constructor(lease: Lease, parts: OwnedConversationParts) {
    this.lease = lease;
    this.#parts = parts;
    onAbort(lease.signal, () => this.review());
  }

  /** Whether it may be about to ask for a place, or waits for one. */
  get wantsPlace(): boolean {
    return !this.#ending && (this.runner?.isHeldUp !== false || (this.#reading !== undefined && !this.runner.isBusy));
  }

  get isAtWork(): boolean {
    return Boolean(this.#reading ?? this.#ending) || this.#answering.size > 0 || this.runner?.isBusy === true;
  }

  /** Reads the commands that have come. */
  hear(): void {
    this.#hasNews = true;
    if (this.#reading || this.#ending) return;
    this.#reading = this.#parts.bridge
      .inOwnContext(() => this.#read())
      .catch((error) => this.#fail(error))
      .then(() => {
        this.#reading = undefined;
        if (this.#hasNews && !this.#mustLeave) this.hear();
        this.review();
      });
  }

  /** Gives the conversation up, if nothing keeps it here. */
  review(): void {
    const { runner } = this;
    const { startsTurns, othersHaveRoom, onChange } = this.#parts;
    const isIdle = !this.isAtWork && runner !== undefined;
    const isBetterElsewhere = !startsTurns() || (runner?.isHeldUp && othersHaveRoom());
    const inDoubt = this.#mustLeave || this.lease.signal.aborted || runner?.claim.signal.aborted;
    if (inDoubt || (isIdle && (runner.isAtRest || isBetterElsewhere))) void this.end();
    onChange();
  }

  /** Stops what runs, and leaves the rest for the next owner. */
  end(): Promise<void> {
    this.#ending ??= Promise.resolve()
      .then(() => this.#leave())
      .catch((error) => this.#parts.calls.log.failure("Giving up a conversation", error))
      .then(this.ended.resolve);
    return this.#ending;
  }

  async #leave(): Promise<void> {
    this.runner?.pause();
    await Promise.all([this.runner?.close(), this.#reading]);
    const { runner } = this;
    await runner?.close();
    await runner?.leaveThread().catch(() => {});
    await Promise.all(this.#answering);
    const isFinished = runner && !runner.claim.signal.aborted && !isUnfinished(runner.cell.work);
    await this.lease.release({
      unfinished: !isFinished || this.#mustLeave || this.#unanswered.size > 0,
      seen: this.#seen,
    });
  }

  async #read(): Promise<void> {
    this.#hasNews = false;
    const [runner, commands] = await Promise.all([this.runner ?? this.#load(), this.lease.commandsAfter(this.#seen)]);
    for (const command of commands) {
      if (this.#ending || this.#mustLeave) return;
      await this.#take(runner, command);
    }
    if (commands.length === 0 || this.#mustLeave) return;
    await runner.cell.committed();
    await this.lease.markTaken(this.#seen);
  }

  async #load(): Promise<Runner> {
    const { lease } = this;
    const { bridge, calls, startsTurns } = this.#parts;
    await this.#parts.predecessor;
    let listed = "";
    const list = async ({ decisions }: Work): Promise<void> => {
      const ids = decisions.map(({ id }) => id);
      if (ids.join() !== listed) await lease.listDecisions(ids);
      listed = ids.join();
    };
    const records = new Records(lease.store, lease.conversationId);
    const claim = await Claim.load({
      records,
      list,
      lease,
      onTranscriptError: (error) => this.runner?.reportStoreError(error),
    });
    listed = claim.stored.decisions.map(({ id }) => id).join();
    this.runner = new Runner(bridge, claim, calls, () => this.review());
    // A host that starts no turns may have no way to deliver, so it leaves what it finds to one that does.
    if (startsTurns() && !this.#ending) this.runner.recover();
    else this.runner.pause();
    return this.runner;
  }

  async #take(runner: Runner, { id, position, body }: PostedCommand): Promise<void> {
    const command = body as Command | undefined;
    const job = command?.type === "job" ? command.job : undefined;
    // What the work record cannot hold stays a command until it is done, so that the next owner would do it again.
    const isUnstored = job?.durable === false;
    const { running } = runner.cell.work;
    // A turn on a shared server runs on until a host that talks to Codex has stopped it.
    const needsTurnEnded = isUnstored || (command?.type === "stop" && running?.takeover !== undefined);
    if (needsTurnEnded && running && !this.#parts.startsTurns() && !runner.isBusy) {
      this.#mustLeave = true;
      return;
    }
    if (isUnstored && job.type === "forget") await runner.cell.committed().then(() => this.lease.markTaken(this.#seen));

    const poster = this.#parts.posterOf(id);
    const { result } = command
      ? await execute(this.#parts.bridge, runner, command, { inContext: poster?.inContext, held: poster?.held }).then(
          (accepted) => ({ result: accepted.result() }),
          (error: CodexError) => {
            if (error.code === "store_failed") throw error;
            return { result: Promise.resolve(failedToStart(error)) };
          },
        )
      : // An earlier owner took it. Only a job can have been left unfinished.
        ((await runner.find(id)) ?? { result: Promise.resolve(completedWith()) });
    this.#seen = position;
    this.#unanswered.add(position);
    if (isUnstored && runner.isHeldUp) {
      this.#mustLeave = true;
      return;
    }
    if (isUnstored) await result;
    // A second stop, after a crash, must not hit the messages that came after the first.
    if (command && !job?.durable) await runner.cell.committed().then(() => this.lease.markTaken(position));
    void result.then((outcome) => this.#answer(runner, { id, position }, outcome));
  }

  #answer(runner: Runner, { id, position }: PostedCommand, outcome: ChatOutcome): void {
    // A command that still waits, or whose claim was lost, has no result yet. The next owner goes on with it.
    if (outcome.queued || runner.claim.signal.aborted) return;
    const answering = runner.claim
      .appendsAhead()
      .then(() => {
        this.#parts.posterOf(id)?.tell(outcome);
        return this.lease.answer(position, toResult(outcome, runner.calls.hideAnswers));
      })
      .then(
        () => {
          this.#unanswered.delete(position);
          // The ledger remembers the id and the result from now on, so each commit need not carry them.
          runner.cell.note({ type: "archived", ids: [id], archive: runner.cell.work.archive });
        },
        (error) => this.#fail(error),
      )
      .then(() => {
        this.#answering.delete(answering);
        this.review();
      });
    this.#answering.add(answering);
  }

  #fail(error: unknown): void {
    if (!this.lease.signal.aborted) this.#parts.calls.log.failure("Carrying out a command", error);
    this.#mustLeave = true;
  }
}
