import { onAbort } from "@codex-harness/internal";
import { type Sandbox, sandboxMode, type ThreadResumeParams } from "@codex-harness/protocol";
import type { Codex, Thread, ThreadOptions } from "@codex-harness/runtime";
import { detailOf, mergeConfig } from "@codex-harness/runtime/internal";
import type { ConfigOverrides } from "@codex-harness/transport";
import type { RelayEvent } from "../api/options.js";
import { elicit } from "../decisions/elicitation.js";
import { askQuestion } from "../decisions/questions.js";
import type { Selected } from "../profile/settings.js";
import type { ActiveTurn } from "../state/active-turn.js";
import { fingerprint } from "../state/fingerprint.js";
import type { HostCalls } from "../telemetry/host-calls.js";
import { callTool } from "../tools/call.js";
import { NativeCalls } from "../tools/native-calls.js";
import type { Toolbox } from "../tools/toolbox.js";
import type { CodexParts } from "./parts.js";
import { relayHandler } from "./relay/events.js";
import { GuardWatch, watchFolder } from "./relay/guard-watch.js";
import { checkAttachedHooks, checkHooks, relayConfig, relayedEvents, withoutCanary } from "./relay/hook-config.js";
import type { RelayChannel } from "./relay/server.js";
import { TurnOwners } from "./turn-owners.js";

export type OpenOptions = ThreadOptions<
  Pick<ThreadResumeParams, "serviceTier" | "personality" | "developerInstructions">
>;

/** What a turn needs of its thread. */
export interface ThreadPlan {
  cwd: string;
  settings: Selected;
  sandbox: Sandbox;
  instructions: string;
  /** The server's own settings, whose hooks come before ours. */
  serverConfig: ConfigOverrides | undefined;
  config: ConfigOverrides;
  toolbox: Toolbox;
}

/** What an open thread cannot change. When it differs, the thread has to be opened again. */
export function setupKey({ cwd, settings, sandbox, instructions, config, toolbox }: ThreadPlan): string {
  const { denyRead, readableRoots } = detailOf(sandbox);
  return fingerprint([cwd, settings.lightweight, denyRead, readableRoots, instructions, config, toolbox.fingerprint]);
}

/** What a thread is started or resumed with, and the handlers that serve it. Codex keeps little of it between processes. */
export class ThreadSetup {
  readonly key: string;
  readonly events: RelayEvent[];
  readonly #parts: CodexParts;
  readonly #calls: HostCalls;
  readonly #codex: Codex;
  readonly #owners: TurnOwners;
  readonly #nativeCalls: NativeCalls;
  readonly #guards = new GuardWatch();
  readonly #cleanups: (() => void)[] = [];
  /** The latest, since a profile may give the same tools new functions. */
  #plan: ThreadPlan;

  constructor(parts: CodexParts, calls: HostCalls, codex: Codex, plan: ThreadPlan, turn: ActiveTurn) {
    this.key = setupKey(plan);
    this.events = relayedEvents(parts.guards, plan.settings.approvalPolicy);
    this.#parts = parts;
    this.#calls = calls;
    this.#codex = codex;
    this.#plan = plan;
    this.#owners = new TurnOwners(turn);
    const observe: ConstructorParameters<typeof NativeCalls>[0] = (call) => {
      const { inContext, sender } = this.#owners.of(call.threadId);
      inContext(() => calls.observe("afterToolCall", sender, call));
    };
    this.#nativeCalls = new NativeCalls(observe, this.events.includes("PostToolUse"));
  }

  async options(signal: AbortSignal): Promise<OpenOptions> {
    const { guards, threads } = this.#parts;
    const { cwd, settings, sandbox, instructions, serverConfig, config, toolbox } = this.#plan;
    const { model, approvalPolicy, approvalsReviewer, serviceTier = null, lightweight } = settings;
    const { host } = this.#calls;
    const channel = await this.#openRelay(signal);
    const base = mergeConfig(serverConfig, config);
    // The model gets the tools that ask a person only when there is one to ask.
    const features = {
      default_mode_request_user_input: Boolean(host.ask),
      request_permissions_tool: Boolean(host.approve),
    };
    return {
      ...{ cwd, model, sandbox, approvalPolicy, approvalsReviewer, signal },
      isolate: false,
      timeoutMs: threads.turnTimeoutMs,
      stallMs: threads.stallMs,
      config: mergeConfig(
        { features, suppress_unstable_features_warning: true },
        config,
        { project_doc_max_bytes: lightweight ? 0 : undefined },
        toolbox.config,
        this.#codex.pid === undefined ? {} : withoutCanary(guards, base),
        channel && relayConfig(guards, this.events, channel, base),
      ),
      params: { serviceTier, personality: "none", developerInstructions: instructions },
      approve: (request, context) =>
        this.#as(request.threadId, async (turn) => {
          const allowed = await turn.approve(
            { ...request, reason: turn.deferred.get(request.itemId) ?? request.reason },
            context.signal,
          );
          // Codex does not ask about a patch within granted permissions.
          if (allowed && request.kind === "permissions") turn.place.patchesAreAsked = false;
          return allowed === true;
        }),
    };
  }

  attach(thread: Thread): void {
    const [calls, { decisions, guards }] = [this.#calls, this.#parts];
    calls.claimThread(thread.id);
    thread.onRequest("item/tool/call", (call, { signal }) =>
      this.#as(call.threadId, (turn) => callTool({ calls, turn, signal }, this.#plan.toolbox, call)),
    );
    thread.onRequest("item/tool/requestUserInput", (params, { signal }) =>
      // In a heartbeat nobody is waiting to be asked.
      this.#as(params.threadId, (turn) =>
        calls.host.ask && turn.kind === "chat" ? askQuestion({ decisions, calls, turn }, params, signal) : undefined,
      ),
    );
    thread.onRequest("mcpServer/elicitation/request", (params, { signal }) =>
      this.#as(params.threadId, (turn) => elicit(calls, turn, params, { timeoutMs: guards.answerTimeoutMs, signal })),
    );
    thread.onAnyNotification((notification) => {
      this.#owners.hear(notification);
      if (calls.hooks.afterToolCall) this.#nativeCalls.hear(notification);
      const skipped = this.#guards.skippedIn(notification);
      if (skipped) calls.notify({ type: "hookFailed", error: skipped.error });
      if (skipped?.guardsCalls) this.#owners.current.fail(skipped.error);
    });
  }

  /** Has the thread act for this turn from now on. Resolves to what ends the turn's watch on its folder. */
  async beginTurn(thread: Thread, plan: ThreadPlan, turn: ActiveTurn): Promise<() => void> {
    const { cwd, settings, sandbox } = plan;
    this.#plan = plan;
    turn.place = {
      threadId: thread.id,
      provider: thread.modelProvider,
      cwd,
      hidden: detailOf(sandbox).denyRead ?? [],
      approvalPolicy: settings.approvalPolicy,
      patchesAreAsked: await this.#patchesAreAsked(turn.signal),
    };
    this.#owners.current = turn;
    return this.events.includes("PreToolUse") ? watchFolder(cwd, (error) => turn.fail(error)) : () => {};
  }

  onServerGone(action: () => void): void {
    this.#cleanups.push(onAbort(this.#codex.signal, action));
  }

  close(): void {
    this.#nativeCalls.flush();
    for (const cleanup of this.#cleanups) cleanup();
  }

  #as<Value>(threadId: string, serve: (turn: ActiveTurn) => Value): Value {
    const turn = this.#owners.of(threadId);
    const { spans } = this.#calls;
    return spans ? spans.carry(turn.inContext, () => serve(turn)) : turn.inContext(() => serve(turn));
  }

  async #openRelay(signal: AbortSignal): Promise<RelayChannel | undefined> {
    if (this.events.length === 0) return undefined;
    const { open } = await this.#parts.relay();
    const { cwd, toolbox } = this.#plan;
    await (this.#codex.pid === undefined
      ? checkAttachedHooks(this.#codex, signal)
      : checkHooks(this.#codex, cwd, signal));
    const parts = {
      calls: this.#calls,
      options: this.#parts.guards,
      toolbox,
      nativeCalls: this.#nativeCalls,
      guards: this.#guards,
    };
    const channel = open(relayHandler({ ...parts, turnOf: (threadId) => this.#owners.of(threadId) }));
    this.#cleanups.push(channel.close);
    return channel;
  }

  /** Whether each patch is certain to come to us as an approval request, with nobody else to answer it first. */
  async #patchesAreAsked(signal: AbortSignal): Promise<boolean> {
    const { cwd, sandbox, settings } = this.#plan;
    const asks =
      (settings.approvalPolicy === "on-request" || settings.approvalPolicy === "untrusted") &&
      sandboxMode(sandbox) === "read-only";
    const onlyUs =
      settings.approvalsReviewer === "user" &&
      this.#codex.pid !== undefined &&
      !this.events.includes("PermissionRequest");
    if (!this.#parts.guards.deferApprovals || !this.events.includes("PreToolUse") || !asks || !onlyUs) return false;
    return !(await checkHooks(this.#codex, cwd, signal)).othersApprove;
  }
}
