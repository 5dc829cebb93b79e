import { existingFolder, unlessAborted } from "@codex-harness/internal";
import type { ParamsOf } from "@codex-harness/protocol";
import type { Codex, Thread, TurnOptions } from "@codex-harness/runtime";
import { discardThread } from "@codex-harness/runtime/internal";
import { checkConnection, supervisionPool } from "../branches/branches.js";
import type { Settings, TurnContext } from "../options.js";
import { compose, type Prompt } from "../prompt/compose.js";
import { type Binding, withThread } from "./binding.js";
import type { ModelChoice } from "./model-choice.js";
import { openThread } from "./opening.js";
import type { ChatOutcome } from "./outcome.js";
import { newTurnState, type Scope } from "./scope.js";
import { select } from "./settings.js";
import { isUnusable, refusesHistory } from "./thread-faults.js";
import { setupKey, ThreadSetup } from "./thread-setup.js";

/** A conversation's thread, open on a leased server. */
export interface Held {
  codex: Codex;
  thread: Thread;
  prompt: Prompt;
  /** What the turn will run with, for a request that has to repeat it. */
  model: string;
  effort: string | undefined;
  /** What every turn sends. */
  turnOptions: TurnOptions;
}

export interface TurnPlan {
  kind: TurnContext["kind"];
  signal: AbortSignal;
  /** For this turn only. */
  settings?: Settings;
}

interface Open {
  codex: Codex;
  thread: Thread;
  setup: ThreadSetup;
  /** As Codex last reported them. Another client may change a branch's. */
  model: string;
  effort: string | undefined;
}

/** Keeps a conversation's thread open, or opens it again on whichever server the pool gives. */
export class Session {
  readonly #scope: Scope;
  readonly #onServerGone: () => void;
  #open: Open | undefined;
  #closing: Promise<void> | undefined;

  constructor(scope: Scope, onServerGone: () => void) {
    this.#scope = scope;
    this.#onServerGone = onServerGone;
  }

  get isOpen(): boolean {
    return this.#open !== undefined;
  }

  /** Holds the lease, and with it the thread, until `work` has ended. */
  async hold(plan: TurnPlan, work: (held: Held) => Promise<ChatOutcome>): Promise<ChatOutcome> {
    const scope = this.#scope;
    const { id, shared, binding } = scope;
    const failed = new AbortController();
    const signal = AbortSignal.any([plan.signal, failed.signal]);
    const bound = await unlessAborted("The turn", signal, binding.read());
    const { codex, release } = await (bound.branch ? supervisionPool(shared) : shared.pool).lease(id, { signal });
    scope.turn = newTurnState(signal, (error) => failed.abort(error));
    let endWatch = (): void => {};
    try {
      if (bound.branch) checkConnection(shared, codex, bound.branch);
      const { held, open, settings } = await this.#prepare(codex, bound, { ...plan, signal });
      endWatch = await open.setup.beginTurn(open.thread, settings);
      const outcome = await work(held);
      await this.#recover(outcome, codex, bound);
      if (!failed.signal.aborted || outcome.status === "lost") return outcome;
      return { ...outcome, status: "failed", output: undefined, error: failed.signal.reason };
    } finally {
      endWatch();
      // A sub-agent may outlive the turn, and must not go on without its guard.
      scope.turn.fail = () => void this.letGo();
      release();
    }
  }

  /** With `forGood`, the thread's MCP servers are ended on a shared server too. */
  async letGo({ forGood = false } = {}): Promise<void> {
    const open = this.#open;
    this.#open = undefined;
    if (open)
      this.#closing = (forGood ? discardThread(open.thread) : open.thread.close()).then(() => open.setup.close());
    await this.#closing;
  }

  async #prepare(codex: Codex, bound: Binding, { kind, signal, settings: own }: TurnPlan) {
    const scope = this.#scope;
    const heed = <Value>(wait: Promise<Value>): Promise<Value> => unlessAborted("The turn", signal, wait);
    if (codex.pid !== undefined) existingFolder("cwd", scope.shared.cwd);
    const selected = select(scope.shared.options, { ...bound.settings, ...own });
    const settings = {
      ...selected,
      ...(bound.branch ? CODEX_CHOOSES : await heed(scope.shared.models.resolve(codex, selected))),
    };
    const context = { conversationId: scope.id, kind, lightweight: settings.lightweight };
    const prompt = await compose(scope, context, settings.model, signal);
    if (this.#open?.codex !== codex || this.#open.setup.key !== setupKey(settings, prompt)) await heed(this.letGo());
    const open =
      this.#open ??
      (await this.#openOn(codex, bound, await ThreadSetup.prepare(scope, codex, settings, prompt, signal)));

    const { model, effort, sandbox, approvalPolicy, approvalsReviewer, serviceTier = null } = settings;
    const turnOptions = { model, effort, sandbox, approvalPolicy, approvalsReviewer, params: { serviceTier }, signal };
    const held: Held = {
      codex,
      thread: open.thread,
      prompt,
      model: model ?? open.model,
      effort: effort ?? open.effort,
      turnOptions,
    };
    return { held, open, settings };
  }

  /** Leaves a thread on which the next message would fare no better. */
  async #recover({ status, error, threadId, turnId }: ChatOutcome, codex: Codex, { branch }: Binding): Promise<void> {
    const scope = this.#scope;
    const unbind = (): void => scope.inBackground(scope.binding.update((old) => withThread(old, undefined)));
    if (status === "lost" && error.code === "turn_unconfirmed" && codex.pid === undefined) {
      // Closing a connection does not end a server that we only attached to, so new work needs another thread.
      // A branch keeps its thread, and its next resume stops the old turn or fails.
      if (branch) return;
      unbind();
      scope.notify({ type: "threadDetached", threadId, replaced: true });
    } else if (status === "failed" && refusesHistory(error)) {
      const replaced = !branch && (scope.shared.options.replaceThreads ?? true);
      if (replaced) await this.letGo({ forGood: true }).then(unbind);
      scope.notify({ type: "historyRefused", threadId, replaced, error });
    } else if (status === "failed" && !turnId && isUnusable(error)) await this.letGo();
  }

  async #openOn(codex: Codex, bound: Binding, setup: ThreadSetup): Promise<Open> {
    const thread = await openThread(this.#scope, codex, bound, setup.options).catch((error) => {
      setup.close();
      throw error;
    });
    const open: Open = { codex, thread, setup, model: thread.model, effort: thread.effort };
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
}

const CODEX_CHOOSES: ModelChoice = { model: undefined, effort: undefined };
