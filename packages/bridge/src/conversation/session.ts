import { CodexError } from "@codex-harness/protocol";
import type { Codex, Thread, TurnOptions } from "@codex-harness/runtime";
import { project } from "../mirror/projection.js";
import type { TurnContext } from "../options.js";
import { compose, type Prompt } from "../prompt/compose.js";
import { toldAtStart } from "../prompt/convey.js";
import { type ModelChoice, resolveModel } from "../servers.js";
import { type Binding, withThread } from "./binding.js";
import type { Scope } from "./scope.js";
import { type Selected, select } from "./settings.js";
import { setupKey, ThreadSetup } from "./thread-setup.js";

/** A conversation's thread, open on a leased server. */
export interface Held {
  codex: Codex;
  thread: Thread;
  prompt: Prompt;
  model: string;
  effort: string | undefined;
  /** What every turn sends. */
  turnOptions: TurnOptions;
}

interface Open {
  codex: Codex;
  thread: Thread;
  setup: ThreadSetup;
}

/** Keeps a conversation's thread open, or opens it again on whichever server the pool gives. */
export class Session {
  readonly #scope: Scope;
  readonly #onServerGone: () => void;
  #open: Open | undefined;
  #resolved: { key: string; choice: ModelChoice } | undefined;

  constructor(scope: Scope, onServerGone: () => void) {
    this.#scope = scope;
    this.#onServerGone = onServerGone;
  }

  get isOpen(): boolean {
    return this.#open !== undefined;
  }

  /** Holds the lease, and with it the thread, until `work` has ended. */
  async hold<Value>(
    kind: TurnContext["kind"],
    signal: AbortSignal,
    work: (held: Held) => Promise<Value>,
  ): Promise<Value> {
    const scope = this.#scope;
    const lease = await scope.shared.pool.lease(scope.id, { signal });
    try {
      const { codex } = lease;
      const bound = await scope.binding.read();
      const settings = await this.#withModel(codex, select(scope.shared.options, bound.settings));
      const prompt = await compose(
        scope,
        { conversationId: scope.id, kind, lightweight: settings.lightweight },
        signal,
      );
      // Codex ignores what a resume changes while the thread is subscribed.
      if (this.#open?.codex !== codex || this.#open.setup.key !== setupKey(settings, prompt)) await this.letGo();
      const open =
        this.#open ??
        (await this.#openOn(codex, bound, await ThreadSetup.prepare(scope, codex, settings, prompt, signal)));
      const { thread } = open;
      await open.setup.beginTurn(thread, settings);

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
      return await work({ codex, thread, prompt, model, effort, turnOptions });
    } finally {
      lease.release();
    }
  }

  async letGo(): Promise<void> {
    const open = this.#open;
    this.#open = undefined;
    await open?.thread.close();
    open?.setup.close();
  }

  async #withModel(codex: Codex, selected: Selected): Promise<Selected> {
    const key = JSON.stringify([selected.model, selected.effort, selected.serviceTier]);
    if (this.#resolved?.key !== key || this.#open?.codex !== codex) {
      this.#resolved = { key, choice: await resolveModel(codex, selected) };
    }
    return { ...selected, ...this.#resolved.choice };
  }

  async #openOn(codex: Codex, bound: Binding, setup: ThreadSetup): Promise<Open> {
    try {
      const thread = (await this.#resume(codex, bound, setup)) ?? (await this.#start(codex, bound, setup));
      setup.attach(thread);
      const open = { thread, codex, setup };
      this.#open = open;
      setup.onServerGone(() => {
        if (this.#open === open) void this.letGo();
        this.#onServerGone();
      });
      return open;
    } catch (error) {
      setup.close();
      throw error;
    }
  }

  /** Resolves to nothing when a new thread is needed. */
  async #resume(codex: Codex, { thread }: Binding, setup: ThreadSetup): Promise<Thread | undefined> {
    if (!thread) return undefined;
    const { toolbox, options } = this.#scope.shared;
    const about = { threadId: thread.id, replaced: options.replaceThreads ?? true };
    if (thread.tools !== toolbox.fingerprint) {
      this.#scope.notify({ type: "toolsChanged", ...about });
      if (about.replaced) return undefined;
    }
    try {
      return await codex.resumeThread(thread.id, setup.options);
    } catch (error) {
      const gone =
        error instanceof CodexError && (error.code === "thread_not_found" || error.code === "thread_archived");
      if (gone) this.#scope.notify({ type: "threadGone", ...about });
      if (gone && about.replaced) return undefined;
      throw error;
    }
  }

  async #start(codex: Codex, { seedFrom }: Binding, { options: common }: ThreadSetup): Promise<Thread> {
    const { shared, mirror, binding } = this.#scope;
    const { toolbox, options, log } = shared;
    const seed = await project(mirror, {
      from: seedFrom,
      mostBytes: options.maxSeedBytes ?? 65_536,
      redact: log.redact,
    });
    const thread = await codex.startThread({ ...common, params: { ...common.params, dynamicTools: toolbox.specs } });
    try {
      // As the user's text, so that old tool results gain no authority.
      const items = [{ type: "message", role: "user", content: [{ type: "input_text", text: seed }] }];
      if (seed) await codex.request("thread/inject_items", { threadId: thread.id, items }, { signal: common.signal });
      const told = toldAtStart(common.instructions ?? "");
      await binding.update((old) => withThread(old, { id: thread.id, tools: toolbox.fingerprint, told }));
      return thread;
    } catch (error) {
      await thread.close();
      throw error;
    }
  }
}
