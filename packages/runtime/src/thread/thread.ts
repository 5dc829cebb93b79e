import { checkOptions } from "@codex-harness/internal";
import {
  CodexError,
  type ParamsOf,
  type PinnedProtocol,
  type Protocol,
  type ReviewTarget,
  type ServerMethod,
  type ThreadForkParams,
  type ThreadStartResponse,
  type Turn as WireTurn,
} from "@codex-harness/protocol";
import type { Notification, RequestHandler } from "@codex-harness/transport";
import type { Confinement } from "../confinement/confinement.js";
import { ACTOR } from "../guards/duty.js";
import type { Guards } from "../guards/guards.js";
import type { Input } from "../input/input.js";
import { type History, readHistory } from "../rollout/history.js";
import type { Toolbox } from "../tools/toolbox.js";
import type { DraftCheck } from "../turn/draft-check.js";
import type { Review } from "../turn/findings.js";
import { TurnMachine } from "../turn/machine.js";
import type { TurnControl, TurnHandle, TurnPlan } from "../turn/plan.js";
import type { Turn } from "../turn/turn.js";
import type { Briefing } from "./briefing.js";
import type { Lane } from "./lane.js";
import { Loader } from "./loader.js";
import type { Opening } from "./opening.js";
import {
  inherited,
  settingsFor,
  type ThreadOptions,
  TURN_OPTIONS,
  type TurnOptions,
  type WithActor,
} from "./options.js";
import { Planner } from "./planner.js";
import { closeThread, detachThread } from "./release.js";
import { type ReviewOptions, ReviewTurn, reviewerOptions } from "./review.js";
import type { Router } from "./router.js";
import { StickySettings } from "./sticky-settings.js";

/** How a thread came to be open. */
export interface Origin {
  opened: Pick<
    ThreadStartResponse,
    "thread" | "model" | "modelProvider" | "cwd" | "reasoningEffort" | "serviceTier" | "approvalPolicy"
  >;
  /** What to load it with again, apart from its confinement. */
  opening: Opening;
  confinement: Confinement;
  briefing: Briefing;
  /** Whether it was started empty, and so is not saved before its first turn. */
  isNew: boolean;
  toolbox?: Toolbox;
  guards: Guards;
  /** Rejects if there is no login. */
  checkLogin?(): Promise<void>;
  /** Opens further threads on the same connection. */
  opener: {
    start(options: ThreadOptions): Promise<Thread>;
    fork(threadId: string, options: ThreadOptions<ThreadForkParams>): Promise<Thread>;
  };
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
  readonly #planner: Planner;
  readonly #opener: Origin["opener"];
  /** What `continue` repeats, since Codex carries none of it over. */
  #lastOptions: TurnOptions = {};
  /** Set while the last thing sent is a review. */
  #lastReview: Turn<Review> | undefined;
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
    this.#opener = origin.opener;
    this.#lane = router.open(this.id);
    this.#lane.allGuards.add(guards);
    guards.serve(this.#lane.duties);
    this.#lane.rolloutPath = opened.thread.path ?? undefined;
    this.#lane.otherWriters.watch(this.#lane.rolloutPath);
    this.#loader = new Loader(this.#lane, { ...origin, cwd: this.cwd });
    if (this.#lane.spans) this.#lane.spans.model = { name: this.model, provider: this.modelProvider };
    if (isNew) this.#lane.planning = false;
    this.#lane.answerCheck = {
      beforeFinalize: hooks?.beforeFinalize?.bind(hooks),
      hookTimeoutMs: options.hookTimeoutMs,
    };
    const own = {
      model: options.model ?? this.model,
      effort: options.effort ?? this.effort,
      serviceTier: opened.serviceTier ?? null,
    };
    // Where a managed policy forbids "never", Codex has chosen one that it allows. What it then asks is declined.
    const isAsLoaded = this.#lane.loadedWith?.approvalPolicy === "never";
    this.#planner = new Planner({
      ...{ lane: this.#lane, loader: this.#loader, cwd: this.cwd, options, guards },
      actor: options[ACTOR] ?? { hooks, approve, ask, toolbox },
      sticky: new StickySettings(this.#lane, own),
      defaultPolicy: approve ? "on-request" : (isAsLoaded && opened.approvalPolicy) || "never",
    });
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
      return this.#planner.compaction();
    };
    // A compaction's one model call holds the whole history, and a budget must not keep a thread from shrinking.
    const control = { ...settingsFor(this.#options, limits), maxTokens: undefined, maxSteps: undefined, signal };
    return new TurnMachine(this.#lane, prepare, control);
  }

  /** Has Codex's reviewer look at a change, in line with the thread's turns. Later turns know what it found. */
  review(options: ReviewOptions = {}): Turn<Review> {
    this.#lastReview = new ReviewTurn(this.#lane, options, async (signal) => {
      this.#requireOpen();
      const side = await this.#opener.start(reviewerOptions(this.#inherited(signal)));
      return { review: (target, control) => side.#review(target, control), [Symbol.asyncDispose]: () => side.close() };
    });
    return this.#lastReview;
  }

  /**
   * Opens a thread with this one's options, and its history from before that turn. This thread stays as it is, and so
   * do the files that the turns changed.
   */
  async rewind(turnId: string, { signal }: { signal?: AbortSignal } = {}): Promise<Thread<P>> {
    this.#requireOpen();
    if (typeof turnId !== "string" || !turnId)
      throw new CodexError("invalid_option", "rewind needs the id of a turn. One that never began has none.");
    const options = this.#inherited(signal);
    const earlier = await this.#opener.fork(this.id, {
      ...options,
      params: { ...options.params, beforeTurnId: turnId },
    });
    return earlier as unknown as Thread<P>;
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
    if (message) this.#lastReview = undefined;
    const review = this.#lastReview;
    const plan = async (handle: TurnHandle): Promise<TurnPlan<Output>> => {
      this.#requireOpen();
      if (review && (await review.outcome).status !== "completed")
        throw new CodexError("invalid_option", "A review cannot be continued. Call review again.");
      return this.#planner.turn(handle, message, options);
    };
    return new TurnMachine(this.#lane, plan, { ...settings, signal: options.signal });
  }

  #review(target: ReviewTarget, { signal, ...limits }: TurnControl): Turn<Review> {
    const plan = async (handle: TurnHandle): Promise<TurnPlan<Review>> => this.#planner.review(handle, target);
    return new TurnMachine(this.#lane, plan, { ...settingsFor(this.#options, limits), signal });
  }

  #inherited(signal: AbortSignal | undefined): ThreadOptions {
    const { model = this.model, effort = this.effort } = this.#options;
    return { ...inherited(this.#options), cwd: this.cwd, model, effort, signal };
  }

  #requireOpen(): void {
    if (this.#closing || !this.#router.isOpen(this.#lane)) {
      throw new CodexError("thread_closed", `Thread ${this.id} is closed. Resume it to send more.`);
    }
  }
}
