import { onAbort } from "@codex-harness/internal";
import { CodexError, sandboxMode, type ThreadResumeParams } from "@codex-harness/protocol";
import type { Codex, Thread, ThreadOptions } from "@codex-harness/runtime";
import { mergeConfig } from "@codex-harness/runtime/internal";
import { DraftCheck } from "../hooks/draft-check.js";
import { GuardWatch, watchFolder } from "../hooks/guard-watch.js";
import { NativeCalls } from "../hooks/native-calls.js";
import type { RelayEvent } from "../options.js";
import type { Prompt } from "../prompt/compose.js";
import { relayHandler } from "../relay/events.js";
import { checkAttachedHooks, checkHooks, relayConfig, relayedEvents, withoutCanary } from "../relay/hook-config.js";
import type { RelayChannel } from "../relay/server.js";
import { callTool } from "../tools/call.js";
import type { Scope } from "./scope.js";
import type { Selected } from "./settings.js";

type Options = ThreadOptions<Pick<ThreadResumeParams, "serviceTier" | "personality">>;

/** What an open thread cannot change. When it differs, the thread has to be opened again. */
export const setupKey = ({ lightweight }: Selected, prompt: Prompt): string => `${lightweight} ${prompt.thread}`;

/** What a thread is started or resumed with, and the handlers that serve it. Codex keeps little of it between processes. */
export class ThreadSetup {
  readonly key: string;
  readonly #scope: Scope;
  readonly #codex: Codex;
  readonly #events: RelayEvent[];
  readonly #nativeCalls: NativeCalls;
  readonly #guards = new GuardWatch();
  readonly #cleanups: (() => void)[] = [];
  options: Options = {};

  private constructor(scope: Scope, codex: Codex, settings: Selected, prompt: Prompt) {
    this.key = setupKey(settings, prompt);
    this.#scope = scope;
    this.#codex = codex;
    this.#events = relayedEvents(scope.shared.options, settings.approvalPolicy);
    this.#nativeCalls = new NativeCalls(scope, this.#events.includes("PostToolUse"));
  }

  static async prepare(
    scope: Scope,
    codex: Codex,
    settings: Selected,
    prompt: Prompt,
    signal: AbortSignal,
  ): Promise<ThreadSetup> {
    const { options, toolbox, cwd } = scope.shared;
    const setup = new ThreadSetup(scope, codex, settings, prompt);
    const server = (await scope.binding.read()).branch ? options.supervision : options.codex;
    const channel = await setup.#openRelay(signal);
    const { model, sandbox, approvalPolicy, approvalsReviewer, serviceTier = null, lightweight } = settings;
    const { host, turnTimeoutMs: timeoutMs, stallMs } = options;
    // The model gets the tools that ask a person only when there is one to ask.
    const features = {
      default_mode_request_user_input: Boolean(host?.ask),
      request_permissions_tool: Boolean(host?.approve),
    };
    const own = {
      features,
      suppress_unstable_features_warning: true,
      project_doc_max_bytes: lightweight ? 0 : undefined,
    };
    setup.options = {
      ...{ cwd, model, sandbox, approvalPolicy, approvalsReviewer, timeoutMs, stallMs, signal },
      instructions: prompt.thread,
      config: mergeConfig(
        own,
        toolbox.config,
        codex.pid === undefined ? {} : withoutCanary(options, server?.config),
        channel && relayConfig(options, setup.#events, channel, server?.config),
      ),
      params: { serviceTier, personality: "none" },
      approve: async (request, context) => {
        const { id: conversationId, turn, provider, shared } = scope;
        const reason = turn.deferred.get(request.itemId) ?? request.reason;
        const allowed =
          (await turn.inContext(() =>
            shared.approvals.decide({ ...request, conversationId, reason }, provider, context.signal),
          )) === true;
        // Codex does not ask about a patch within granted permissions.
        if (allowed && request.kind === "permissions") turn.patchesAreAsked = false;
        return allowed;
      },
    };
    return setup;
  }

  attach(thread: Thread): void {
    const scope = this.#scope;
    const { options, questions } = scope.shared;
    scope.provider = thread.modelProvider;
    scope.shared.secrets.claimThread(thread.id, scope.id);
    if (this.#events.length > 0) {
      thread.onAnyNotification((notification) => {
        const skipped = this.#guards.skippedIn(notification);
        if (skipped) scope.notify({ type: "hookFailed", error: skipped.error });
        if (skipped?.guardsCalls) scope.turn.fail(skipped.error);
      });
    }
    thread.onRequest("item/tool/call", (call, { signal }) => scope.turn.inContext(() => callTool(scope, call, signal)));
    // In a heartbeat nobody is waiting to be asked.
    thread.onRequest("item/tool/requestUserInput", (params, { signal }) =>
      options.host?.ask && !scope.turn.heartbeat
        ? scope.turn.inContext(() => questions.ask(scope, params, signal))
        : undefined,
    );
    if (options.hooks?.afterToolCall) thread.onAnyNotification((notification) => this.#nativeCalls.hear(notification));
  }

  /** Resolves to what ends the turn's watch on its folder. */
  async beginTurn(thread: Thread, settings: Selected): Promise<() => void> {
    const { turn } = this.#scope;
    turn.threadId = thread.id;
    turn.approvalPolicy = settings.approvalPolicy;
    turn.drafts = this.#events.includes("Stop") ? this.#draftCheck(thread.id) : undefined;
    turn.patchesAreAsked = await this.#patchesAreAsked(settings);
    return this.#events.includes("PreToolUse") ? watchFolder(thread.cwd, turn.fail) : () => {};
  }

  #draftCheck(threadId: string): DraftCheck {
    const scope = this.#scope;
    const { hooks, maxRevisions = 3 } = scope.shared.options;
    return new DraftCheck({
      maxRevisions,
      ask: (draft, signal) =>
        scope.runHook("beforeFinalize", signal, (own) =>
          hooks?.beforeFinalize?.({ conversationId: scope.id, threadId, ...draft }, { signal: own }),
        ),
      onExhausted: () => {
        const message = `beforeFinalize has had its ${maxRevisions} revisions, so this draft goes out unchecked.`;
        scope.notify({ type: "revisionsExhausted", error: new CodexError("invalid_output", message) });
      },
    });
  }

  onServerGone(action: () => void): void {
    this.#cleanups.push(onAbort(this.#codex.signal, action));
  }

  close(): void {
    this.#nativeCalls.flush();
    for (const cleanup of this.#cleanups) cleanup();
  }

  async #openRelay(signal: AbortSignal): Promise<RelayChannel | undefined> {
    const { relay, cwd } = this.#scope.shared;
    if (this.#events.length === 0) return undefined;
    const { folder, open } = await relay();
    await (this.#codex.pid === undefined
      ? checkAttachedHooks(this.#codex, folder, signal)
      : checkHooks(this.#codex, cwd, signal));
    const channel = open(relayHandler(this.#scope, this.#nativeCalls, this.#guards));
    this.#cleanups.push(channel.close);
    return channel;
  }

  /** Whether each patch is certain to come to us as an approval request, with nobody else to answer it first. */
  async #patchesAreAsked({ approvalPolicy, approvalsReviewer, sandbox }: Selected): Promise<boolean> {
    const { options, cwd } = this.#scope.shared;
    const asks =
      (approvalPolicy === "on-request" || approvalPolicy === "untrusted") && sandboxMode(sandbox) === "read-only";
    const onlyUs =
      approvalsReviewer === "user" && this.#codex.pid !== undefined && !this.#events.includes("PermissionRequest");
    if (!options.deferApprovals || !this.#events.includes("PreToolUse") || !asks || !onlyUs) return false;
    return !(await checkHooks(this.#codex, cwd, this.#scope.turn.signal)).othersApprove;
  }
}
