import { watch } from "node:fs";
import { onAbort, unlessAborted } from "@codex-harness/internal";
import type { ParamsOf } from "@codex-harness/protocol";
import type { Codex, Lease, Thread, Tool } from "@codex-harness/runtime";
import { ACTOR, type Actor, internalsOf } from "@codex-harness/runtime/internal";
import type { TurnProfile } from "../profile/profiles.js";
import { predatesCodeMode } from "../prompt/models.js";
import { Toolbox } from "../tools/toolbox.js";
import { isUnusable } from "./faults.js";
import { noteThread, openThread, travels } from "./opening.js";
import type { CodexAccess, Owned, ThreadPlan } from "./plan.js";
import { RolloutKeeper } from "./rollout.js";

export interface OpenThread {
  codex: Codex;
  thread: Thread;
  key: string;
  /** As Codex last reported them. Another client may change a branch's. */
  model: string;
  effort: string | undefined;
  senderId: string | undefined;
  /** Absent for a thread that the store does not hold. */
  keeper: RolloutKeeper | undefined;
  closed: AbortController;
}

/** Keeps a conversation's thread open, or opens it again on whichever server the pool gives. */
export class ConversationThread {
  current: OpenThread | undefined;
  readonly #access: CodexAccess;
  readonly #owned: Owned;
  readonly #onServerGone: () => void;
  #tools: { given: Tool[]; toolbox: Toolbox } | undefined;
  #closing: Promise<void> | undefined;

  constructor(access: CodexAccess, owned: Owned, onServerGone: () => void) {
    this.#access = access;
    this.#owned = owned;
    this.#onServerGone = onServerGone;
    owned.ledger.beforeCommit = () => this.current?.keeper?.save();
  }

  /** A lease on the server that has the conversation's thread. */
  async lease(profile: TurnProfile, signal?: AbortSignal): Promise<Lease> {
    const { servers, supervised } = this.#access;
    const { calls, ledger } = this.#owned;
    const [id, { branch }] = [calls.conversationId, ledger.state];
    const lease = await (branch ? supervised.pool.lease(id, { signal }) : servers.lease(profile.server, id, signal));
    try {
      if (branch) supervised.check(lease.codex, branch);
      return lease;
    } catch (error) {
      lease.release();
      throw error;
    }
  }

  toolboxOf(tools: Tool[]): Toolbox {
    const { toolNamespace, visibleReplies } = this.#access.threads;
    if (this.#tools?.given.length !== tools.length || this.#tools.given.some((one, at) => one !== tools[at]))
      this.#tools = { given: [...tools], toolbox: new Toolbox(tools, toolNamespace, visibleReplies) };
    return this.#tools.toolbox;
  }

  /** `attachTo` is the id of a turn that has begun. */
  async open(codex: Codex, plan: ThreadPlan, actor: Actor, attachTo?: string): Promise<OpenThread> {
    const { ledger } = this.#owned;
    const old = this.current;
    const isSame = old?.codex === codex && old.thread.id === ledger.state.thread?.id;
    const isIntact = old?.keeper?.isIntact !== false;
    if (old && isSame && isIntact && old.key === plan.key && !attachTo) {
      // One person's script must not run on in another's turn.
      if (old.senderId !== actor.sender?.id && !predatesCodeMode(old.model)) await internalsOf(old.thread).endScripts();
      old.senderId = actor.sender?.id;
      return old;
    }
    await unlessAborted(
      "The turn",
      plan.options.signal,
      this.letGo({ forGood: old !== undefined && !(isSame && isIntact) }),
    );
    const { hooks, approve, ask } = actor;
    const options = { ...plan.options, hooks, approve, ask, [ACTOR]: actor };
    const { maxTokens, maxSteps } = plan.settings;
    const attaching = { runningTurn: "attach", turnId: attachTo, maxTokens, maxSteps } as const;
    const thread = await (attachTo
      ? codex.resumeThread(ledger.state.thread?.id ?? "", { ...options, ...attaching })
      : openThread({ ...this.#owned, threads: this.#access.threads, codex, toolbox: plan.toolbox, options }));
    const [bound, path] = [ledger.state.thread, internalsOf(thread).rolloutPath];
    const isKept = bound && path && travels(codex, this.#owned);
    const keeper = isKept ? await RolloutKeeper.of(ledger, codex.codexHome, bound, path) : undefined;
    const { model, effort } = thread;
    const closed = new AbortController();
    return this.#keep({ codex, thread, key: plan.key, model, effort, senderId: actor.sender?.id, keeper, closed });
  }

  /** Stores the rollout as it grows, until the signal aborts. Codex writes a tool's result a moment after it reports it. */
  saveUntil(signal: AbortSignal): void {
    const { current } = this;
    const save = (): void => {
      current?.keeper?.save();
      void this.#owned.ledger.commit();
    };
    try {
      if (current?.keeper) watch(current.keeper.path, { signal, persistent: false }, save).on("error", () => {});
    } catch {
      // The system may have no watches left. Each commit still takes the rollout along.
    }
    save();
  }

  /** From here on the store gets nothing more of this thread, so that the next attempt goes on from this point. */
  freeze(): void {
    this.current?.keeper?.save();
    if (this.current) this.current.keeper = undefined;
  }

  /** Stops a turn that runs on a shared server with nobody to follow it, and all that it left running. */
  async sweep(profile: TurnProfile, turnId: string | undefined): Promise<void> {
    const threadId = this.#owned.ledger.state.thread?.id;
    if (!threadId) return;
    await this.letGo();
    const { codex, release } = await this.lease(profile);
    try {
      const attaching = { runningTurn: turnId ? "attach" : "interrupt", turnId, isolate: false } as const;
      const thread = await codex.resumeThread(threadId, attaching);
      await thread.runningTurn?.interrupt();
      // We did not hear its commands begin, and some end only with the thread. A branch is the user's to keep loaded.
      await internalsOf(thread).discard({ unload: !this.#owned.ledger.state.branch });
    } catch (error) {
      if (!isUnusable(error)) throw error;
    } finally {
      release();
    }
  }

  /** With `forGood`, Codex drops the thread, and its MCP servers are ended on a shared server too. */
  async letGo({ forGood = false } = {}): Promise<void> {
    const open = this.current;
    this.freeze();
    this.current = undefined;
    open?.closed.abort();
    const unload = open?.codex.pid !== undefined;
    this.#closing =
      (open && (forGood ? internalsOf(open.thread).discard({ unload }) : open.thread.close())) ?? this.#closing;
    await this.#closing;
  }

  #keep(open: OpenThread): OpenThread {
    const { codex, thread } = open;
    this.current = open;
    this.#owned.calls.claimThread(thread.id);
    thread.onAnyNotification(({ method, params }) => {
      if (method !== "thread/settings/updated" && method !== "turn/started") return;
      const { threadId, threadSettings } = params as ParamsOf<"thread/settings/updated">;
      if (threadId !== thread.id) noteThread(this.#owned, codex, threadId);
      else if (threadSettings)
        Object.assign(open, { model: threadSettings.model, effort: threadSettings.effort ?? undefined });
    });
    // What a server wrote before it died belongs to the history too, so this waits until it is gone.
    const onGone = (): void => {
      if (this.current === open) void this.letGo();
      this.#onServerGone();
    };
    onAbort(
      open.closed.signal,
      onAbort(codex.signal, () => void codex.closed.then(onGone)),
    );
    return open;
  }
}
