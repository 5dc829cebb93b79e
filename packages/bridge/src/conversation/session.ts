import { CodexError } from "@codex-harness/protocol";
import type { Codex, Thread, TurnOptions } from "@codex-harness/runtime";
import { project } from "../mirror/projection.js";
import { type ModelChoice, resolveModel } from "../servers.js";
import type { Binding } from "./binding.js";
import type { Scope } from "./scope.js";
import { type Selected, select } from "./settings.js";
import { attachHandlers, threadOptions } from "./thread-setup.js";

/** A conversation's thread, open on a leased server. */
export interface Held {
  codex: Codex;
  thread: Thread;
  /** What every turn sends. */
  turnOptions: TurnOptions;
}

/** Keeps a conversation's thread open, or opens it again on whichever server the pool gives. */
export class Session {
  readonly #scope: Scope;
  readonly #onServerGone: () => void;
  #open: { codex: Codex; thread: Thread } | undefined;
  #resolved: { key: string; choice: ModelChoice } | undefined;

  constructor(scope: Scope, onServerGone: () => void) {
    this.#scope = scope;
    this.#onServerGone = onServerGone;
  }

  get isOpen(): boolean {
    return this.#open !== undefined;
  }

  /** Holds the lease, and with it the thread, until `work` has ended. */
  async hold<Value>(signal: AbortSignal, work: (held: Held) => Promise<Value>): Promise<Value> {
    const { id, shared, binding } = this.#scope;
    const lease = await shared.pool.lease(id, { signal });
    try {
      const { codex } = lease;
      const bound = await binding.read();
      const settings = await this.#withModel(codex, select(shared.options, bound.settings));
      const thread =
        this.#open?.codex === codex ? this.#open.thread : await this.#openOn(codex, bound, settings, signal);
      const { model = thread.model, effort, sandbox, approvalPolicy, approvalsReviewer, serviceTier = null } = settings;
      const turnOptions = {
        model,
        effort,
        sandbox,
        approvalPolicy,
        approvalsReviewer,
        params: { serviceTier },
        signal,
      };
      return await work({ codex, thread, turnOptions });
    } finally {
      lease.release();
    }
  }

  async letGo(): Promise<void> {
    const open = this.#open;
    this.#open = undefined;
    await open?.thread.close();
  }

  async #withModel(codex: Codex, selected: Selected): Promise<Selected> {
    const key = JSON.stringify([selected.model, selected.effort, selected.serviceTier]);
    if (this.#resolved?.key !== key || this.#open?.codex !== codex) {
      this.#resolved = { key, choice: await resolveModel(codex, selected) };
    }
    return { ...selected, ...this.#resolved.choice };
  }

  async #openOn(codex: Codex, bound: Binding, settings: Selected, signal: AbortSignal): Promise<Thread> {
    const thread =
      (await this.#resume(codex, bound, settings, signal)) ?? (await this.#start(codex, bound, settings, signal));
    attachHandlers(this.#scope, thread);
    this.#open = { codex, thread };
    void codex.closed.then(() => {
      if (this.#open?.codex === codex) this.#open = undefined;
      this.#onServerGone();
    });
    return thread;
  }

  /** Resolves to nothing when a new thread is needed. */
  async #resume(
    codex: Codex,
    { thread }: Binding,
    settings: Selected,
    signal: AbortSignal,
  ): Promise<Thread | undefined> {
    if (!thread) return undefined;
    const { toolbox, options } = this.#scope.shared;
    const about = { threadId: thread.id, replaced: options.replaceThreads ?? true };
    if (thread.tools !== toolbox.fingerprint) {
      this.#scope.notify({ type: "toolsChanged", ...about });
      if (about.replaced) return undefined;
    }
    try {
      return await codex.resumeThread(thread.id, threadOptions(this.#scope, settings, signal));
    } catch (error) {
      if (!(error instanceof CodexError) || (error.code !== "thread_not_found" && error.code !== "thread_archived"))
        throw error;
      this.#scope.notify({ type: "threadGone", ...about });
      if (about.replaced) return undefined;
      throw error;
    }
  }

  async #start(codex: Codex, { seedFrom }: Binding, settings: Selected, signal: AbortSignal): Promise<Thread> {
    const { shared, mirror, binding } = this.#scope;
    const { toolbox, options, log } = shared;
    const seed = await project(mirror, {
      from: seedFrom,
      mostBytes: options.maxSeedBytes ?? 65_536,
      redact: log.redact,
    });
    const common = threadOptions(this.#scope, settings, signal);
    const thread = await codex.startThread({ ...common, params: { ...common.params, dynamicTools: toolbox.specs } });
    try {
      // As the user's text, so that old tool results gain no authority.
      const items = [{ type: "message", role: "user", content: [{ type: "input_text", text: seed }] }];
      if (seed) await codex.request("thread/inject_items", { threadId: thread.id, items }, { signal });
      await binding.update(() => ({ thread: { id: thread.id, tools: toolbox.fingerprint } }));
      return thread;
    } catch (error) {
      await thread.close();
      throw error;
    }
  }
}
