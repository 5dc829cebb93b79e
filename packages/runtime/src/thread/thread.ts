import { checkOptions } from "@codex-harness/internal";
import {
  type AskForApproval,
  CodexError,
  type ParamsOf,
  type PinnedProtocol,
  type Protocol,
  type Sandbox,
  type ServerMethod,
  type ThreadStartResponse,
  type Turn as WireTurn,
} from "@codex-harness/protocol";
import type { Notification, RequestHandler } from "@codex-harness/transport";
import type { Confinement } from "../confinement/confinement.js";
import { ACTOR, type Actor, Duty, NO_TURN } from "../guards/duty.js";
import type { Guards } from "../guards/guards.js";
import { type Input, toUserInput } from "../input/input.js";
import { type History, readHistory } from "../rollout/history.js";
import { checkSandboxOption, resolveSandbox, type SandboxDetail } from "../sandbox/resolve.js";
import { structuredOutput } from "../schema/output.js";
import type { Toolbox } from "../tools/toolbox.js";
import { newClientId } from "../turn/client-id.js";
import { compaction } from "../turn/compaction.js";
import { DraftCheck } from "../turn/draft-check.js";
import { TurnMachine } from "../turn/machine.js";
import type { TurnControl, TurnHandle, TurnPlan } from "../turn/plan.js";
import type { Turn } from "../turn/turn.js";
import type { Briefing } from "./briefing.js";
import { readyToContinue } from "./continuation.js";
import { checkHostParams } from "./host-params.js";
import type { Lane } from "./lane.js";
import { Loader } from "./loader.js";
import type { Opening } from "./opening.js";
import {
  settingsFor,
  type ThreadOptions,
  TURN_OPTIONS,
  type TurnOptions,
  type TurnSettings,
  type WithActor,
} from "./options.js";
import { closeThread, detachThread } from "./release.js";
import type { Router } from "./router.js";
import { StickySettings } from "./sticky-settings.js";

/** How a thread came to be open. */
export interface Origin {
  opened: Pick<
    ThreadStartResponse,
    "thread" | "model" | "modelProvider" | "cwd" | "reasoningEffort" | "approvalPolicy"
  >;
  /** What to load it with again, apart from its confinement. */
  opening: Opening;
  confinement: Confinement;
  briefing: Briefing;
  /** Whether it was started empty, and so is not saved before its first turn. */
  isNew: boolean;
  toolbox?: Toolbox;
  guards: Guards;
  /** The turn to attach to. */
  turn?: WireTurn;
}

/** What the bridge may do with a thread beyond its public methods. */
export interface ThreadInternals {
  /** Closes it, and ends its MCP servers on a shared server too. With `unload`, another process can resume it at once. */
  discard(options?: { unload?: boolean }): Promise<void>;
  /** Ends the scripts, commands and sub-agents that earlier turns left running. */
  stopLeftovers(): Promise<void>;
  /** Has the scripts that earlier turns left running ended before the next turn. */
  endScripts(): Promise<void>;
  /** Absent for a thread that is never saved. */
  readonly rolloutPath: string | undefined;
  /** What commands cannot read now, the defaults included. */
  readonly hiddenPaths: string[];
  history(): Promise<History | undefined>;
  /** The check of the answers of the turn that this thread or sub-agent acts for. */
  draftsOf(threadId: string): DraftCheck | undefined;
}

export const internalsOf = (thread: Thread): ThreadInternals => thread.internals;

/** An open Codex thread. Its turns run one at a time, in the order they were sent. */
export class Thread<P extends Protocol = PinnedProtocol> implements AsyncDisposable {
  readonly id: string;
  /** The model, provider and effort that Codex resolved when the thread was opened. */
  readonly model: string;
  readonly modelProvider: string;
  readonly effort: string | undefined;
  readonly cwd: string;
  /** After a resume with `runningTurn: "attach"`, the turn that was found. */
  readonly runningTurn: Turn | undefined;
  readonly #router: Router;
  readonly #lane: Lane;
  readonly #options: ThreadOptions;
  readonly #loader: Loader;
  readonly #actor: Actor;
  readonly #guards: Guards;
  readonly #sticky: StickySettings;
  readonly #defaultPolicy: AskForApproval;
  /** What `continue` repeats, since Codex carries none of it over. */
  #lastOptions: TurnOptions = {};
  #closing: Promise<void> | undefined;

  /** @internal */
  constructor(router: Router, origin: Origin, options: ThreadOptions & WithActor) {
    const { opened, isNew, toolbox, guards, turn } = origin;
    this.id = opened.thread.id;
    this.model = opened.model;
    this.modelProvider = opened.modelProvider;
    this.cwd = opened.cwd;
    this.effort = opened.reasoningEffort ?? undefined;
    this.#router = router;
    this.#options = options;
    const { hooks, approve, ask } = options;
    this.#actor = options[ACTOR] ?? { hooks, approve, ask, toolbox };
    this.#guards = guards;
    this.#lane = router.open(this.id);
    this.#lane.allGuards.add(guards);
    guards.serve(this.#lane.duties);
    this.#lane.rolloutPath = opened.thread.path ?? undefined;
    this.#lane.otherWriters.watch(this.#lane.rolloutPath);
    this.#loader = new Loader(this.#lane, { ...origin, cwd: this.cwd });
    if (this.#lane.spans) this.#lane.spans.model = { name: this.model, provider: this.modelProvider };
    if (isNew) this.#lane.planning = false;
    this.#sticky = new StickySettings(this.#lane, this);
    // Where a managed policy forbids "never", Codex has chosen one that it allows. What it then asks is declined.
    const isAsLoaded = this.#lane.loadedWith?.approvalPolicy === "never";
    this.#defaultPolicy = options.approve ? "on-request" : (isAsLoaded && opened.approvalPolicy) || "never";
    if (this.#lane.turns.length === 0) this.#takeRequests(this.#dutyFor(NO_TURN, {}));
    this.runningTurn = turn && new TurnMachine(this.#lane, turn, settingsFor(options, {}));
  }

  /** Starts a turn, or queues it behind the one that runs. It never throws: a failure is the outcome. */
  send<Output = unknown>(input: Input, options?: TurnOptions<Output, ParamsOf<"turn/start", P>>): Turn<Output>;
  send<Output>(input: Input, options: TurnOptions<Output> = {}): Turn<Output> {
    return this.#startTurn({ input }, options);
  }

  /**
   * Goes on with a turn that failed or was cut, without a new message. If that turn had said its final answer, the
   * outcome is that answer. It takes the options of this handle's last turn, but for those that are given.
   */
  continue<Output = unknown>(options?: TurnOptions<Output, ParamsOf<"turn/start", P>>): Turn<Output>;
  continue<Output>(options: TurnOptions<Output> = {}): Turn<Output> {
    return this.#startTurn(undefined, { ...this.#lastOptions, signal: undefined, ...options } as TurnOptions<Output>);
  }

  /** Has Codex compact the thread, in line with its turns. It completes only when the compaction has. */
  compact(options: TurnControl = {}): Turn<undefined> {
    const { signal, ...limits } = options;
    const prepare = async (): Promise<TurnPlan<undefined>> => {
      this.#requireOpen();
      checkOptions(limits, TURN_OPTIONS);
      return { ...compaction(this.#lane), ready: () => this.#loader.ready(this.#sandboxFor(undefined)) };
    };
    // A compaction's one model call holds the whole history, and a budget must not keep a thread from shrinking.
    const control = { ...settingsFor(this.#options, limits), maxTokens: undefined, maxSteps: undefined, signal };
    return new TurnMachine(this.#lane, prepare, control);
  }

  /** Handles a server request of this thread or its sub-agents, ahead of `approve` and the connection's handlers. */
  onRequest<Method extends ServerMethod<P>>(method: Method, handler: RequestHandler<Method, P>): () => void {
    const any = this.#lane.link.connection.handlerFor(method, handler);
    this.#lane.handlers.add(any);
    return () => void this.#lane.handlers.delete(any);
  }

  /** Hears the notifications of this thread and its sub-agents, between turns too. */
  onAnyNotification(listener: (notification: Notification) => unknown): () => void {
    this.#lane.listeners.add(listener);
    return () => void this.#lane.listeners.delete(listener);
  }

  /**
   * Stops the thread's turns and what they left running, and lets go of it. It can be resumed later.
   * With `unload`, a server that we started also drops it from memory, so that another process can resume it at once.
   */
  close({ unload = false }: { unload?: boolean } = {}): Promise<void> {
    const isOurs = this.#lane.link.local;
    this.#closing ??= closeThread(this.#router, this.#lane, { isOurs, unsaved: this.#loader.unsaved, unload });
    return this.#closing;
  }

  /**
   * Lets go of the thread without stopping or refusing anything, so that another connection can attach to its turn.
   * Here that turn ends as `lost`.
   */
  detach(): Promise<void> {
    this.#closing ??= detachThread(this.#router, this.#lane);
    return this.#closing;
  }

  /** @internal */
  get internals(): ThreadInternals {
    const { link, rolloutPath, duties } = this.#lane;
    return {
      discard: ({ unload = false } = {}) => {
        this.#closing ??= closeThread(this.#router, this.#lane, {
          isOurs: true,
          unsaved: this.#loader.unsaved,
          unload,
        });
        return this.#closing;
      },
      stopLeftovers: () => this.#lane.stopLeftovers(),
      endScripts: () => this.#lane.endScripts(),
      rolloutPath,
      hiddenPaths: this.#lane.plan?.view?.hidden ?? [],
      history: async () => (rolloutPath ? readHistory(link, rolloutPath) : undefined),
      draftsOf: (threadId) => duties.of(threadId)?.drafts,
    };
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #startTurn<Output>(message: { input: Input } | undefined, options: TurnOptions<Output>): Turn<Output> {
    const settings = settingsFor(this.#options, options);
    this.#lastOptions = options;
    const plan = (handle: TurnHandle): Promise<TurnPlan<Output>> =>
      this.#planTurn(message, options, settings, this.#dutyFor(handle, options), () => turn.outcome);
    const turn: Turn<Output> = new TurnMachine(this.#lane, plan, { ...settings, signal: options.signal });
    return turn;
  }

  #dutyFor(turn: TurnHandle, options: TurnSettings & WithActor): Duty {
    const { hookTimeoutMs, maxRevisions = 3 } = this.#options;
    const { link, inContext } = this.#lane;
    const approvalPolicy = options.approvalPolicy ?? this.#options.approvalPolicy ?? this.#defaultPolicy;
    const actor = options[ACTOR] ?? this.#actor;
    const { log } = link.connection;
    const duty = new Duty({ threadId: this.id, actor, turn, inContext, log, hookTimeoutMs, approvalPolicy });
    const { hooks } = duty;
    if (!hooks.beforeFinalize) return duty;
    duty.drafts = new DraftCheck({
      maxRevisions,
      ask: (draft, outer) =>
        duty.serve(() =>
          duty.runHook("beforeFinalize", outer, (signal) =>
            hooks.beforeFinalize?.({ ...duty.about(), ...draft }, { signal }),
          ),
        ),
      onWithheld: actor.onWithheld ?? ((_, error) => log.write("warn", error.message)),
    });
    return duty;
  }

  #takeRequests(duty: Duty): void {
    this.#lane.duties.current = duty;
    this.#lane.guards = this.#guards;
  }

  #requireOpen(): void {
    if (this.#closing || !this.#router.isOpen(this.#lane)) {
      throw new CodexError("thread_closed", `Thread ${this.id} is closed. Resume it to send more.`);
    }
  }

  #sandboxFor(turn: Sandbox | undefined): SandboxDetail {
    return resolveSandbox(
      { thread: this.#options.sandbox, turn },
      { cwd: this.cwd, local: this.#lane.link.local, isolate: this.#options.isolate },
    );
  }

  async #planTurn<Output>(
    message: { input: Input } | undefined,
    options: TurnOptions<Output>,
    settings: TurnSettings,
    duty: Duty,
    ended: () => Promise<unknown>,
  ): Promise<TurnPlan<Output>> {
    const { connection, local } = this.#lane.link;
    this.#requireOpen();
    checkOptions(options, TURN_OPTIONS, "send");
    checkSandboxOption(options.sandbox);
    if (!options.uncheckedParams) await checkHostParams(connection.protocol, "turn/start", options.params);
    const input = message ? toUserInput(message.input, local) : [];
    const sandbox = this.#sandboxFor(options.sandbox);
    const output = options.outputSchema && structuredOutput(options.outputSchema);
    const { collaborationMode, ...modelAndEffort } = await this.#sticky.paramsFor(options, settings);
    const place = { cwd: this.cwd, mode: sandbox.mode, approvalsReviewer: settings.approvalsReviewer ?? "user" };
    const params = {
      ...modelAndEffort,
      outputSchema: output?.schema,
      ...options.params,
      collaborationMode,
      clientUserMessageId: message && (options.params?.clientUserMessageId ?? newClientId(options.mode)),
      approvalPolicy: this.#guards.policyFor(duty.facts.approvalPolicy, place),
      approvalsReviewer: place.approvalsReviewer,
      threadId: this.id,
      input,
    };
    return {
      message: params.clientUserMessageId ? { clientId: params.clientUserMessageId, input } : undefined,
      drafts: duty.drafts,
      ready: () => this.#loader.ready(sandbox),
      begin: async () => {
        this.#takeRequests(duty);
        const answered = message ? undefined : await readyToContinue(this.#lane, duty);
        if (answered) return answered;
        void ended().then(await this.#guards.beginTurn(duty, place));
        this.#sticky.noteSent(options);
        const { spans } = this.#lane;
        spans?.useModel(params.model ?? settings.model);
        const how = { needs: ["turn.id"], trace: spans?.trace };
        const reply = await this.#loader.startTurn(sandbox, params, (whole) =>
          options.uncheckedParams
            ? connection.requestUnchecked("turn/start", { ...options.uncheckedParams, ...whole }, how)
            : connection.request("turn/start", whole, how),
        );
        return (reply as { turn: WireTurn }).turn.id;
      },
      conclude: async ({ text, items }) => {
        await this.#loader.concludeTurn(sandbox, items);
        this.#lane.planning = options.mode === "plan";
        return output?.parse(text) as Promise<Output>;
      },
    };
  }
}
