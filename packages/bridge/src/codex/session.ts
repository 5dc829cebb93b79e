import { onAbort, unlessAborted } from "@codex-harness/internal";
import { CodexError, type ParamsOf } from "@codex-harness/protocol";
import type { Codex, Lease, Thread, Turn, TurnOptions } from "@codex-harness/runtime";
import { internalsOf } from "@codex-harness/runtime/internal";
import type { ChatOutcome } from "../api/outcome.js";
import { storeFailure } from "../ledger/store/store.js";
import type { TurnProfile } from "../profile/profiles.js";
import type { Prompt } from "../prompt/compose.js";
import { predatesCodeMode } from "../prompt/models.js";
import type { ActiveTurn } from "../state/active-turn.js";
import { type Binding, withThread } from "../state/binding.js";
import { openThread } from "./opening.js";
import type { CodexParts, ThreadOwner } from "./parts.js";
import { Planner } from "./planner.js";
import { TravellingThread } from "./rollouts/travelling-thread.js";
import { isUnusable, refusesHistory } from "./thread-faults.js";
import { setupKey, type ThreadPlan, ThreadSetup } from "./thread-setup.js";

/** A conversation's thread, open on a leased server and ready for a turn. */
export interface ReadyThread {
  codex: Codex;
  thread: Thread;
  prompt: Prompt;
  /** What the turn will run with, for a request that has to repeat it. */
  model: string;
  effort: string | undefined;
  /** Whether `beforeFinalize` is in force. */
  checksDrafts: boolean;
  /** Whether any of the host's hooks is relayed. */
  isGuarded: boolean;
  /** The turn that was asked for by its id. */
  attached: Turn | undefined;
  /** What every turn sends. */
  turnOptions: TurnOptions;
}

interface Open {
  codex: Codex;
  thread: Thread;
  setup: ThreadSetup;
  /** As Codex last reported them. Another client may change a branch's. */
  model: string;
  effort: string | undefined;
  senderId: string | undefined;
  travelling: TravellingThread | undefined;
}

/** Keeps a conversation's thread open, or opens it again on whichever server the pool gives. */
export class Session {
  /** Set while a turn whose connection was lost may still be running on a shared server. */
  mayRunOn = false;
  readonly #parts: CodexParts;
  readonly #owner: ThreadOwner;
  readonly #planner: Planner;
  readonly #onServerGone: () => void;
  #open: Open | undefined;
  #closing: Promise<void> | undefined;

  constructor(parts: CodexParts, owner: ThreadOwner, onServerGone: () => void) {
    this.#parts = parts;
    this.#owner = owner;
    this.#planner = new Planner(parts, owner.calls);
    this.#onServerGone = onServerGone;
  }

  get isOpen(): boolean {
    return this.#open !== undefined;
  }

  /** A lease on the server that has the conversation's thread. */
  async lease(profile: TurnProfile, { branch }: Binding, signal?: AbortSignal): Promise<Lease> {
    const { servers, supervised } = this.#parts;
    const id = this.#owner.calls.conversationId;
    const lease = await (branch ? supervised.pool.lease(id, { signal }) : servers.lease(profile.server, id, signal));
    try {
      if (branch) supervised.check(lease.codex, branch);
      return lease;
    } catch (error) {
      lease.release();
      throw error;
    }
  }

  /** Holds the lease, and with it the thread, until `work` has ended. `attachTo` is the id of a turn that has begun. */
  async hold<Result extends { outcome: ChatOutcome }>(
    profile: TurnProfile,
    turn: ActiveTurn,
    work: (ready: ReadyThread) => Promise<Result>,
    attachTo?: string,
  ): Promise<Result> {
    const bound = await unlessAborted("The turn", turn.signal, this.#owner.binding.read());
    const { codex, release } = await this.lease(profile, bound, turn.signal);
    let [endWatch, endListening] = [(): void => {}, (): void => {}];
    try {
      const { plan, prompt } = await this.#planner.plan(codex, profile, bound, turn);
      if (attachTo) await this.letGo();
      const open = await this.#openFor(codex, plan, turn, attachTo);
      endListening = onAbort(turn.handedOver, () => void open.thread.detach());
      endWatch = await open.setup.beginTurn(open.thread, plan, turn);
      const {
        model,
        effort,
        approvalPolicy,
        approvalsReviewer,
        serviceTier = null,
        mode,
        maxTokens,
        maxSteps,
      } = plan.settings;
      const save = open.travelling?.saveDuringTurn(open.thread, (error) =>
        this.#owner.calls.notify({ type: "storeFailed", error: storeFailure(error) }),
      );
      const result = await work({
        codex,
        thread: open.thread,
        prompt,
        model: model ?? open.model,
        effort: effort ?? open.effort,
        checksDrafts: open.setup.events.includes("Stop"),
        isGuarded: open.setup.events.length > 0,
        attached: attachTo ? open.thread.runningTurn : undefined,
        turnOptions: {
          model,
          effort,
          mode,
          maxTokens,
          maxSteps,
          approvalPolicy,
          approvalsReviewer,
          sandbox: plan.sandbox,
          params: { serviceTier },
          signal: turn.signal,
        },
      }).finally(save);
      await this.#recover(result.outcome, codex, bound);
      return result;
    } finally {
      endWatch();
      endListening();
      // The attached turn had the config of whoever began it, and only a thread that is opened anew gets ours.
      if (attachTo || turn.handedOver.aborted) await this.letGo();
      release();
    }
  }

  /** What carries a thread to other hosts. Nothing where there are none, or where it stays on a server or in a user's home. */
  travelling(codex: Codex, threadId: string | undefined, { branch }: Binding): TravellingThread | undefined {
    const { rollouts } = this.#owner;
    return rollouts && threadId && !branch && codex.pid !== undefined
      ? new TravellingThread(rollouts, codex, threadId)
      : undefined;
  }

  /** Ends all that earlier turns have left running. */
  async sweep(profile: () => Promise<TurnProfile>): Promise<void> {
    if (this.#open) return internalsOf(this.#open.thread).stopLeftovers();
    const bound = this.mayRunOn ? await this.#owner.binding.read() : undefined;
    if (!bound?.thread) return;
    const resolved = await profile();
    if ((bound.branch ? this.#parts.supervised.options : resolved.server).url !== undefined) {
      const { codex, release } = await this.lease(resolved, bound);
      // A resume stops a turn that a lost connection left running.
      const stopping = codex
        .resumeThread(bound.thread.id, { isolate: false })
        .then((thread) => internalsOf(thread).discard());
      await stopping.catch((error) => isUnusable(error) || Promise.reject(error)).finally(release);
    }
    this.mayRunOn = false;
  }

  /** With `forGood`, the thread's MCP servers are ended on a shared server too. */
  async letGo({ forGood = false, unload = false } = {}): Promise<void> {
    const open = this.#open;
    this.#open = undefined;
    const closed = open && (forGood || unload ? internalsOf(open.thread).discard({ unload }) : open.thread.close());
    this.#closing = closed?.then(() => open?.setup.close()) ?? this.#closing;
    await this.#closing;
  }

  async #openFor(codex: Codex, plan: ThreadPlan, turn: ActiveTurn, attachTo?: string): Promise<Open> {
    const old = this.#open;
    if (old?.codex === codex && old.setup.key === setupKey(plan)) {
      // One person's script must not run on in another's turn.
      if (old.senderId !== turn.sender?.id && !predatesCodeMode(old.model)) await internalsOf(old.thread).endScripts();
      old.senderId = turn.sender?.id;
      return old;
    }
    await unlessAborted("The turn", turn.signal, this.letGo({ unload: old !== undefined && old.codex !== codex }));
    const setup = new ThreadSetup(this.#parts, this.#owner.calls, codex, plan, turn);
    try {
      const options = await setup.options(turn.signal);
      const bound = await this.#owner.binding.read();
      if (attachTo && setup.events.length > 0)
        throw new CodexError("hooks_untrusted", "A turn that has begun cannot be given hooks.");
      const { maxTokens, maxSteps } = plan.settings;
      const restored = this.travelling(codex, bound.thread?.id, bound);
      await restored?.restore();
      const thread = await openThread({
        ...this.#owner,
        threads: this.#parts.threads,
        codex,
        toolbox: plan.toolbox,
        options: attachTo ? { ...options, maxTokens, maxSteps } : options,
        attachTo,
      });
      this.mayRunOn = false;
      return this.#keep({
        codex,
        thread,
        setup,
        model: thread.model,
        effort: thread.effort,
        senderId: turn.sender?.id,
        travelling: thread.id === bound.thread?.id ? restored : this.travelling(codex, thread.id, bound),
      });
    } catch (error) {
      setup.close();
      throw error;
    }
  }

  #keep(open: Open): Open {
    const { thread, setup } = open;
    this.#open = open;
    setup.attach(thread);
    thread.onAnyNotification(({ method, params }) => {
      if (method !== "thread/settings/updated") return;
      const { threadId, threadSettings } = params as ParamsOf<typeof method>;
      if (threadId === thread.id)
        Object.assign(open, { model: threadSettings.model, effort: threadSettings.effort ?? undefined });
    });
    setup.onServerGone(() => {
      if (this.#open === open) void this.letGo();
      this.#onServerGone();
    });
    return open;
  }

  /** Leaves a thread on which the next message would fare no better. */
  async #recover({ status, error, threadId, turnId }: ChatOutcome, codex: Codex, { branch }: Binding): Promise<void> {
    const { binding, calls } = this.#owner;
    const unbind = (): Promise<void> =>
      binding
        .update((old) => withThread(old, undefined))
        .catch((failure) => calls.notify({ type: "storeFailed", error: failure }));
    if (status === "lost" && codex.pid === undefined) {
      this.mayRunOn = true;
      // Closing a connection does not end a server that we only attached to, so new work needs another thread.
      // A branch keeps its thread, and its next resume stops the old turn or fails.
      if (branch || error.code !== "turn_unconfirmed") return;
      await unbind();
      calls.notify({ type: "threadDetached", threadId, replaced: true });
    } else if (status === "failed" && refusesHistory(error)) {
      const replaced = !branch && this.#parts.threads.replaceThreads;
      if (replaced) await this.letGo({ forGood: true }).then(unbind);
      calls.notify({ type: "historyRefused", threadId, replaced, error });
    } else if (status === "failed" && !turnId && isUnusable(error)) await this.letGo();
  }
}
