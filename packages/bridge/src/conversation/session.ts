import type { ParamsOf } from "@codex-harness/protocol";
import type { Codex, Thread, TurnOptions } from "@codex-harness/runtime";
import { checkConnection, supervisionPool } from "../branches/branches.js";
import type { TurnContext } from "../options.js";
import { compose, type Prompt } from "../prompt/compose.js";
import { type Binding, withThread } from "./binding.js";
import type { ModelChoice } from "./model-choice.js";
import { openThread } from "./opening.js";
import type { ChatOutcome } from "./outcome.js";
import type { Scope } from "./scope.js";
import { select } from "./settings.js";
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

  constructor(scope: Scope, onServerGone: () => void) {
    this.#scope = scope;
    this.#onServerGone = onServerGone;
  }

  get isOpen(): boolean {
    return this.#open !== undefined;
  }

  /** Holds the lease, and with it the thread, until `work` has ended. */
  async hold(
    kind: TurnContext["kind"],
    signal: AbortSignal,
    work: (held: Held) => Promise<ChatOutcome>,
  ): Promise<ChatOutcome> {
    const { id, shared, binding } = this.#scope;
    const bound = await binding.read();
    const { codex, release } = await (bound.branch ? supervisionPool(shared) : shared.pool).lease(id, { signal });
    try {
      if (bound.branch) checkConnection(shared, codex, bound.branch);
      const outcome = await work(await this.#prepare(codex, bound, kind, signal));
      const mayRunOn =
        outcome.status === "lost" && outcome.error.code === "turn_unconfirmed" && codex.pid === undefined;
      // A branch keeps its thread, and its next resume stops the old turn or fails.
      if (mayRunOn && !bound.branch) this.#detach(outcome.threadId);
      return outcome;
    } finally {
      release();
    }
  }

  async letGo(): Promise<void> {
    const open = this.#open;
    this.#open = undefined;
    await open?.thread.close();
    open?.setup.close();
  }

  async #prepare(codex: Codex, bound: Binding, kind: TurnContext["kind"], signal: AbortSignal): Promise<Held> {
    const scope = this.#scope;
    const selected = select(scope.shared.options, bound.settings);
    const settings = {
      ...selected,
      ...(bound.branch ? CODEX_CHOOSES : await scope.shared.models.resolve(codex, selected)),
    };
    const prompt = await compose(scope, { conversationId: scope.id, kind, lightweight: settings.lightweight }, signal);
    // Codex ignores what a resume changes while the thread is subscribed.
    if (this.#open?.codex !== codex || this.#open.setup.key !== setupKey(settings, prompt)) await this.letGo();
    const open =
      this.#open ??
      (await this.#openOn(codex, bound, await ThreadSetup.prepare(scope, codex, settings, prompt, signal)));
    await open.setup.beginTurn(open.thread, settings);

    const { model, effort, sandbox, approvalPolicy, approvalsReviewer, serviceTier = null } = settings;
    const turnOptions = { model, effort, sandbox, approvalPolicy, approvalsReviewer, params: { serviceTier }, signal };
    return {
      codex,
      thread: open.thread,
      prompt,
      model: model ?? open.model,
      effort: effort ?? open.effort,
      turnOptions,
    };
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

  /** Closing a connection does not end a server that we only attached to, so new work needs another thread. */
  #detach(threadId: string): void {
    this.#scope.inBackground(this.#scope.binding.update((old) => withThread(old, undefined)));
    this.#scope.notify({ type: "threadDetached", threadId, replaced: true });
  }
}

const CODEX_CHOOSES: ModelChoice = { model: undefined, effort: undefined };
