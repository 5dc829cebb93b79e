import { CodexError } from "@codex-harness/protocol";
import type { Input } from "@codex-harness/runtime";
import { toUserInput } from "@codex-harness/runtime/internal";
import { deferred, inOrder, onAbort } from "@codex-harness/transport/internal";
import type { Settings, TurnContext } from "../options.js";
import { withThread } from "./binding.js";
import { chatTurn } from "./chat-turn.js";
import type { CompactOptions, HeartbeatOptions, SendOptions } from "./conversation.js";
import { follow } from "./follow.js";
import { type HeartbeatOutcome, heartbeatTurn } from "./heartbeat.js";
import { Inbox } from "./inbox.js";
import type { Message } from "./intake.js";
import { type ChatOutcome, failedToStart, undelivered } from "./outcome.js";
import { Scope, type Shared } from "./scope.js";
import { type Held, Session } from "./session.js";
import { checkQueueMode, checkSettings, type Selected, select } from "./settings.js";

/** The live side of one conversation. It exists while it has work or an open thread. */
export class Actor {
  readonly scope: Scope;
  readonly #session: Session;
  readonly #inbox: Inbox;
  /** Keeps calls in their order while the binding is being read. */
  readonly #inOrder = inOrder();

  constructor(id: string, shared: Shared, onRest: () => void) {
    this.scope = new Scope(id, shared);
    this.#session = new Session(this.scope, onRest);
    this.#inbox = new Inbox({
      quietMs: shared.options.steerQuietMs ?? 500,
      runTurn: (intake, signal) => this.#onThread("chat", signal, (held) => chatTurn(this.scope, held, intake)),
      onIdle: onRest,
    });
  }

  get atRest(): boolean {
    return !this.#inbox.busy && !this.#session.isOpen;
  }

  async send(given: Input, { signal, queueMode }: SendOptions): Promise<ChatOutcome> {
    const outcome = deferred<ChatOutcome>();
    const admit = async (): Promise<(() => void) | undefined> => {
      const input = toUserInput(given, true);
      const mode = checkQueueMode(queueMode ?? (await this.settings()).queueMode);
      const message: Message = { input, mode, settle: outcome.resolve };
      if (signal?.aborted) return void outcome.resolve(undelivered());
      if (!this.#answersQuestion(message)) this.#inbox.send(message);
      return onAbort(signal, () => this.#inbox.withdraw(message));
    };
    const stopListening = await this.#inOrder(admit).catch((error) => void outcome.resolve(failedToStart(error)));
    return outcome.promise.finally(stopListening);
  }

  compact({ signal, timeoutMs = 300_000 }: CompactOptions): Promise<ChatOutcome> {
    return this.#alone(async (stop) => {
      if (!(await this.scope.binding.read()).thread) {
        throw new CodexError("thread_not_found", "There is nothing to compact: the conversation has had no turn.");
      }
      return this.#onThread("compaction", stop, ({ thread }) =>
        follow(this.scope, thread.id, thread.compact({ signal: stop, timeoutMs })),
      );
    }, signal).catch(failedToStart);
  }

  heartbeat({ prompt, signal }: HeartbeatOptions): Promise<HeartbeatOutcome> {
    return this.#alone(
      (stop) => this.#onThread("heartbeat", stop, (held) => heartbeatTurn(this.scope, held, prompt)),
      signal,
    );
  }

  reseed(): Promise<void> {
    return this.#alone(async () => {
      await this.#session.letGo();
      await this.scope.binding.update((old) => withThread(old, undefined));
    });
  }

  async stop(): Promise<void> {
    // Wrapped, so that later calls need not wait for the stop to finish.
    await (await this.#inOrder(() => ({ stopped: this.#inbox.stop() }))).stopped;
  }

  /** Resolves when all that was asked for so far has ended. */
  drain(): Promise<void> {
    return this.#alone(() => this.scope.recorded());
  }

  reset(): Promise<void> {
    return this.#afresh(async () => {
      const seedFrom = await this.scope.mirror.size();
      await this.scope.binding.update((old) => ({ ...withThread(old, undefined), seedFrom }));
    });
  }

  forget(): Promise<void> {
    return this.#afresh(() => this.scope.mirror.clear(() => this.scope.binding.removeAll()));
  }

  async settings(): Promise<Selected> {
    return select(this.scope.shared.options, (await this.scope.binding.read()).settings);
  }

  configure(changes: Settings): Promise<void> {
    return this.#inOrder(async () => {
      await checkSettings(this.scope.shared.options, changes);
      await this.scope.binding.update(({ settings }) => ({ settings: { ...settings, ...changes } }));
    });
  }

  #answersQuestion(message: Message): boolean {
    const question = this.scope.shared.questions.oldestOf(this.scope.id);
    const { intake } = this.#inbox;
    const texts = message.input.flatMap((part) => (part.type === "text" ? part.text : []));
    if (!intake || texts.length < message.input.length || !question?.answer(texts.join("\n"))) return false;
    intake.join(message);
    return true;
  }

  /** An outcome is given only once the mirror has it. */
  async #onThread(
    kind: TurnContext["kind"],
    signal: AbortSignal,
    work: (held: Held) => Promise<ChatOutcome>,
  ): Promise<ChatOutcome> {
    const outcome = await this.#session.hold(kind, signal, work).catch(failedToStart);
    await this.scope.recorded();
    const storeError = this.scope.takeStoreError();
    const whole = storeError ? { ...outcome, storeError } : outcome;
    if (kind !== "compaction") this.scope.observe("agentEnd", { threadId: whole.threadId, outcome: whole });
    return whole;
  }

  /** Runs work in its place in the line. Its signal aborts on a stop, or with the caller's. */
  #alone<Value>(work: (signal: AbortSignal) => Promise<Value>, signal?: AbortSignal): Promise<Value> {
    return new Promise((resolve, reject) => {
      const run = (stop: AbortSignal) => work(signal ? AbortSignal.any([stop, signal]) : stop).then(resolve, reject);
      void this.#inOrder(() => this.#inbox.schedule({ run }));
    });
  }

  /** Stops everything, lets go of the thread, and then changes what is stored. */
  #afresh(change: () => Promise<void>): Promise<void> {
    void this.stop();
    return this.#alone(async () => {
      await this.#session.letGo();
      await this.scope.recorded();
      this.scope.shared.approvals.forget(this.scope.id);
      await change();
    });
  }
}
