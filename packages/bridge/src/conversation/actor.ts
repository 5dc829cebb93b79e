import { AsyncLocalStorage, AsyncResource } from "node:async_hooks";
import { abortError, checkOptions, deferred, inOrder, onAbort } from "@codex-harness/internal";
import { CodexError, type UserInput } from "@codex-harness/protocol";
import type { Input } from "@codex-harness/runtime";
import { toUserInput } from "@codex-harness/runtime/internal";
import { requireUnlocked } from "../branches/branches.js";
import type { Settings } from "../options.js";
import { withThread } from "./binding.js";
import { chatTurn } from "./chat-turn.js";
import type { CompactOptions, HeartbeatOptions, SendOptions } from "./conversation.js";
import { follow } from "./follow.js";
import { type HeartbeatOutcome, heartbeatTurn } from "./heartbeat.js";
import { Inbox } from "./inbox.js";
import { checkMessage, type Message } from "./intake.js";
import { type ChatOutcome, failedToStart, undelivered } from "./outcome.js";
import { Scope, type Shared } from "./scope.js";
import { type Held, Session, type TurnPlan } from "./session.js";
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
      runTurn: (intake, signal) => {
        const { settings, inContext } = intake.first.messages[0] as Required<Message>;
        return inContext(() =>
          this.#onThread({ kind: "chat", signal, settings }, (held) => chatTurn(this.scope, held, intake)),
        );
      },
      faultOf: ({ input }) => {
        try {
          return void this.#toInput(input);
        } catch (error) {
          return failedToStart(error);
        }
      },
      onIdle: onRest,
    });
  }

  get atRest(): boolean {
    return !this.#inbox.busy && !this.#session.isOpen;
  }

  async send(given: Input, { signal, queueMode, ...rest }: SendOptions): Promise<ChatOutcome> {
    checkOptions({ signal }, { signal: "signal" });
    const inContext = AsyncLocalStorage.snapshot();
    const { options } = this.scope.shared;
    const own = Object.entries(rest).filter(([name, value]) => value !== undefined && name in select(options, {}));
    const settings: Settings | undefined = own.length > 0 ? Object.fromEntries(own) : undefined;
    const outcome = deferred<ChatOutcome>();
    const admit = async (): Promise<(() => void) | undefined> => {
      const input = this.#toInput(given);
      if (settings) await checkSettings(options, settings);
      if (settings?.model || settings?.effort) await this.#requireUnlocked("Switching the model or the effort");
      await checkMessage(input);
      const mode = checkQueueMode(queueMode ?? (await this.settings()).queueMode);
      const message: Message = {
        input,
        mode: settings ? "followup" : mode,
        settings,
        inContext,
        settle: outcome.resolve,
      };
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
      return this.#onThread({ kind: "compaction", signal: stop }, ({ thread }) =>
        follow(this.scope, thread.id, thread.compact({ signal: stop, timeoutMs })),
      );
    }, signal).catch(failedToStart);
  }

  heartbeat({ prompt, signal }: HeartbeatOptions): Promise<HeartbeatOutcome> {
    return this.#alone(
      (stop) => this.#onThread({ kind: "heartbeat", signal: stop }, (held) => heartbeatTurn(this.scope, held, prompt)),
      signal,
    );
  }

  reseed(): Promise<void> {
    return this.#alone(async () => {
      await this.#requireUnlocked("A new thread");
      await this.#session.letGo({ forGood: true });
      await this.scope.endToolCalls();
      await this.scope.binding.update((old) => ({ ...withThread(old, undefined), branch: undefined }));
    });
  }

  /** Runs work with the conversation to itself and its thread let go. It is refused while there is other work. */
  async whileIdle(work: () => Promise<void>): Promise<void> {
    const { held } = await this.#inOrder(() => {
      if (this.#inbox.busy)
        throw new CodexError("action_refused", `Conversation ${JSON.stringify(this.scope.id)} is at work.`);
      return { held: this.#schedule(() => this.#session.letGo().then(work)) };
    });
    return held;
  }

  async stop(): Promise<void> {
    // Wrapped, so that later calls need not wait for the stop to finish.
    await (await this.#inOrder(() => ({ stopped: this.#inbox.stop() }))).stopped;
  }

  /** Resolves when all that was asked for so far has ended. */
  drain(): Promise<void> {
    return this.#alone(() => this.scope.endToolCalls());
  }

  reset(): Promise<void> {
    return this.#afresh(
      () => this.#requireUnlocked("A reset"),
      async () => {
        const seedFrom = await this.scope.mirror.size();
        await this.scope.binding.update((old) => ({ ...withThread(old, undefined), branch: undefined, seedFrom }));
      },
    );
  }

  forget(): Promise<void> {
    const allowed = async (): Promise<void> => {
      // Forgetting is the way out of a damaged binding, and of a branch that has no thread to archive.
      const bound = await this.scope.binding
        .read()
        .catch((error) => (error.code === "store_damaged" ? undefined : Promise.reject(error)));
      if (bound?.thread) await this.#requireUnlocked("Forgetting");
    };
    return this.#afresh(allowed, () => this.scope.mirror.clear(() => this.scope.binding.removeAll()));
  }

  async settings(): Promise<Selected> {
    return select(this.scope.shared.options, (await this.scope.binding.read()).settings);
  }

  configure(changes: Settings): Promise<void> {
    return this.#inOrder(async () => {
      await checkSettings(this.scope.shared.options, changes);
      if ("model" in changes || "effort" in changes) await this.#requireUnlocked("Switching the model or the effort");
      await this.scope.binding.update(({ settings }) => ({ settings: { ...settings, ...changes } }));
    });
  }

  #toInput(given: Input): UserInput[] {
    return toUserInput(given, this.scope.shared.options.codex?.url === undefined);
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
  async #onThread(plan: TurnPlan, work: (held: Held) => Promise<ChatOutcome>): Promise<ChatOutcome> {
    const outcome = await this.#session.hold(plan, work).catch(failedToStart);
    await (outcome.status === "interrupted" || outcome.status === "lost"
      ? this.scope.endToolCalls()
      : this.scope.recorded());
    const storeError = this.scope.takeStoreError();
    const whole = storeError ? { ...outcome, storeError } : outcome;
    if (plan.kind !== "compaction") this.scope.observe("agentEnd", { threadId: whole.threadId, outcome: whole });
    return whole;
  }

  async #requireUnlocked(what: string): Promise<void> {
    await requireUnlocked(this.scope.shared, await this.scope.binding.read(), what);
  }

  /** Puts work in the line now. Its signal aborts on a stop, or with the caller's. */
  #schedule<Value>(work: (signal: AbortSignal) => Promise<Value>, signal?: AbortSignal): Promise<Value> {
    return new Promise((resolve, reject) => {
      checkOptions({ signal }, { signal: "signal" });
      const withdraw = this.#inbox.schedule({
        run: AsyncResource.bind((stop: AbortSignal) => {
          stopListening();
          return work(signal ? AbortSignal.any([stop, signal]) : stop).then(resolve, reject);
        }),
      });
      const stopListening = onAbort(signal, () => withdraw() && reject(abortError("The task", signal)));
    });
  }

  /** The same, behind the calls that are still being admitted. */
  async #alone<Value>(work: (signal: AbortSignal) => Promise<Value>, signal?: AbortSignal): Promise<Value> {
    return (await this.#inOrder(() => ({ done: this.#schedule(work, signal) }))).done;
  }

  /** If it is `allowed`, stops everything, lets go of the thread, and then changes what is stored. */
  async #afresh(allowed: () => Promise<void>, change: () => Promise<void>): Promise<void> {
    const work = async (): Promise<void> => {
      // A branch may have got its thread meanwhile.
      await allowed();
      await this.#session.letGo({ forGood: true });
      await this.scope.endToolCalls();
      this.scope.shared.approvals.forget(this.scope.id);
      await change();
    };
    const { done } = await this.#inOrder(async () => {
      await allowed();
      void this.#inbox.stop();
      return { done: this.#schedule(work) };
    });
    return done;
  }
}
