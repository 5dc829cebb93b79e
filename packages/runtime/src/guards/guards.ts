import { checkOptions } from "@codex-harness/internal";
import type { ApprovalsReviewer, AskForApproval, SandboxMode } from "@codex-harness/protocol";
import type { ConfigOverrides, Notification } from "@codex-harness/transport";
import type { ApprovalRequest, Approve } from "../decisions/approvals.js";
import { listHooks, willRun } from "../link/hooks.js";
import type { Link } from "../link/link.js";
import { hookCommand, type RelayEvent, type RelayVerdict } from "../relay/client.js";
import { hookConfig } from "../relay/config.js";
import { powerShellHookCommand } from "../relay/powershell.js";
import type { RelayChannel } from "../relay/server.js";
import type { Duties } from "./duties.js";
import { ACTOR, type Duty } from "./duty.js";
import { type GuardOptions, HOOK_TIMEOUT_MS, THREAD_HOOKS, type ThreadHooks } from "./hooks.js";
import { NativeCalls } from "./native-calls.js";
import { answerHook, PASS, type Payload, relayedEvents } from "./relayed.js";
import { hookSupportOf } from "./support.js";
import { GuardWatch, watchFolder } from "./watch.js";

// The host's deadlines end first, then the relay's, and Codex's last: its own lets the call through.
const MARGIN_MS = 15_000;
const LONGEST_MS = 2 ** 31 - 1;

type Options = GuardOptions & { hooks?: ThreadHooks; approve?: Approve };

/** Where and under what a turn runs. */
export interface TurnPlace {
  cwd: string;
  mode: SandboxMode;
  approvalsReviewer: ApprovalsReviewer;
}

/** What puts the host's hooks before Codex's own tools and answers, for one handle on a thread. */
export class Guards {
  readonly events: RelayEvent[];
  /** What the thread must be loaded with. */
  config: ConfigOverrides = {};
  readonly #link: Link;
  readonly #options: Options;
  readonly #watch = new GuardWatch();
  readonly #nativeCalls: NativeCalls;
  #channel: RelayChannel | undefined;
  #duties: Duties | undefined;

  constructor(link: Link, options: Options, approvalPolicy: AskForApproval) {
    checkOptions(options.hooks ?? {}, THREAD_HOOKS, "hooks");
    // On a plain thread, "never" means that nobody is asked.
    const approve = ACTOR in options || options.relayEvents ? options.approve : undefined;
    this.events = relayedEvents({ ...options, approve }, approvalPolicy);
    this.#link = link;
    this.#options = options;
    const observe: ConstructorParameters<typeof NativeCalls>[0] = (call) => {
      const duty = this.#duties?.of(call.threadId);
      duty?.serve(() => duty.observe(call));
    };
    this.#nativeCalls = new NativeCalls(observe, this.events.includes("PostToolUse"));
  }

  /** `given` is the `hooks` table that the server and the thread have already. A person has `answerTimeoutMs`. */
  async open(given: Record<string, unknown> | undefined, answerTimeoutMs: number): Promise<void> {
    if (this.events.length === 0) return;
    const { relay, noTyping } = await hookSupportOf(this.#link);
    const channel = relay.open((payload, signal) => this.#answer(payload as Payload, signal));
    this.#channel = channel;
    const { hookTimeoutMs = HOOK_TIMEOUT_MS } = this.#options;
    const deadlineMs = Math.min(hookTimeoutMs + answerTimeoutMs + MARGIN_MS, LONGEST_MS);
    const commandFor = process.platform === "win32" ? powerShellHookCommand : hookCommand;
    const commands = Object.fromEntries(this.events.map((event) => [event, commandFor(event, channel, deadlineMs)]));
    const hooks = hookConfig(commands, Math.ceil((deadlineMs + MARGIN_MS) / 1000), given);
    this.config = { ...hooks, ...(this.#guardsCalls && noTyping) };
  }

  serve(duties: Duties): void {
    this.#duties = duties;
  }

  /**
   * The policy to send. Without a sandbox the model can take the hooks' folder away, and Codex runs a call whose hook
   * cannot start. So there Codex is made to ask before each call, and `settle` answers.
   */
  policyFor(policy: AskForApproval, { mode, approvalsReviewer }: TurnPlace): AskForApproval {
    const isOpen = mode === "danger-full-access" && (policy === "never" || policy === "on-request");
    return this.#guardsCalls && isOpen && approvalsReviewer === "user" ? "untrusted" : policy;
  }

  /** Call as a turn begins. Resolves to what ends its watch on the folder. */
  async beginTurn(duty: Duty, place: TurnPlace): Promise<() => void> {
    if (!this.#guardsCalls) return () => {};
    const { approvalPolicy, turn } = duty.facts;
    duty.asksForEachCall = this.policyFor(approvalPolicy, place) !== approvalPolicy;
    duty.patchesAreAsked = Boolean(this.#options.deferApprovals) && (await this.#patchesAreAsked(duty, place));
    return watchFolder(place.cwd, turn.fail);
  }

  /** The answer to a request that Codex makes only because of `policyFor`. Nothing for any other. */
  settle(duty: Duty, request: ApprovalRequest, providerId: string): boolean | undefined {
    if (!duty.asksForEachCall || request.kind === "permissions") return undefined;
    if (!this.#watch.take(providerId, "unasked")) return false;
    const byRule = request.kind === "command" && request.reason !== undefined;
    if (duty.facts.approvalPolicy === "never") return !byRule;
    // Under on-request, Codex asks by itself about these.
    const removes = request.kind === "command" && /\brm\b/.test(request.command);
    return byRule || removes || request.kind === "mcpTool" ? undefined : true;
  }

  /** Returns whether a guard was skipped, so that nothing of the thread's may go on. */
  hear(notification: Notification): boolean {
    if (this.#options.hooks?.afterToolCall) this.#nativeCalls.hear(notification);
    const skipped = this.#watch.skippedIn(notification);
    const duty = skipped && this.#duties?.current;
    if (!skipped || !duty) return false;
    if (duty.actor.onHookFailed) duty.actor.onHookFailed(skipped.error);
    else duty.log.write("error", skipped.error.message);
    if (skipped.guardsCalls) duty.facts.turn.fail(skipped.error);
    return skipped.guardsCalls;
  }

  close(): void {
    this.#nativeCalls.flush();
    this.#channel?.close();
  }

  get #guardsCalls(): boolean {
    return this.events.includes("PreToolUse");
  }

  async #answer(payload: Payload, ended: AbortSignal): Promise<RelayVerdict> {
    const duties = this.#duties;
    const duty = duties?.of(payload.agent_id ?? payload.session_id ?? "");
    if (!duties || !duty) return { type: "block", reason: "The host has no turn." };
    const context = { duties, duty, signal: AbortSignal.any([ended, duty.facts.turn.signal]) };
    const how = { nativeCalls: this.#nativeCalls, relayEvents: this.#options.relayEvents };
    const verdict = await duty.serve(() => answerHook(context, payload, how));
    if (payload.hook_event_name === "PreToolUse" && verdict === PASS) this.#watch.pass(payload.tool_use_id ?? "");
    return verdict;
  }

  /** Whether each patch is certain to come to us as an approval request, with nobody else to answer it first. */
  async #patchesAreAsked({ facts }: Duty, { cwd, mode, approvalsReviewer }: TurnPlace): Promise<boolean> {
    const asks =
      (facts.approvalPolicy === "on-request" || facts.approvalPolicy === "untrusted") && mode === "read-only";
    const onlyUs = approvalsReviewer === "user" && this.#link.local && !this.events.includes("PermissionRequest");
    if (!asks || !onlyUs) return false;
    const { hooks } = await listHooks(this.#link.connection, cwd, facts.turn.signal);
    return !hooks.some((hook) => hook.eventName === "permissionRequest" && willRun(hook));
  }
}
