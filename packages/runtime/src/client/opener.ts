import { isDeepStrictEqual } from "node:util";
import { checkOptions, unlessAborted } from "@codex-harness/internal";
import {
  CodexError,
  type ThreadForkParams,
  type ThreadStartParams,
  type ThreadStartResponse,
} from "@codex-harness/protocol";
import { TENANT } from "../confinement/options.js";
import { requireProfile } from "../confinement/profile.js";
import type { Link } from "../link/link.js";
import { checkSandboxOption } from "../sandbox/resolve.js";
import { attach } from "../thread/attach.js";
import { changesLimits, readTold, type Told, tell } from "../thread/briefing.js";
import type { Lane } from "../thread/lane.js";
import { confined, type Opening, type OpeningMethod, requestOpening, resumable } from "../thread/opening.js";
import { RESUME_OPTIONS, type ResumeOptions, THREAD_OPTIONS, type ThreadOptions } from "../thread/options.js";
import { closeThread } from "../thread/release.js";
import { isLoaded, reopen } from "../thread/reopen.js";
import { requestFork } from "../thread/rewind.js";
import { Router } from "../thread/router.js";
import { type Origin, Thread } from "../thread/thread.js";
import { unload } from "../thread/unload.js";
import { requireLogin } from "./login.js";
import { type Options, type Prepared, prepare } from "./preparation.js";
import { type Recalled, recall, withLimits } from "./recall.js";

const NEEDS_ID = { needs: ["thread.id"] };

/** Starts, resumes and forks the threads of one connection. */
export class Opener {
  readonly #link: Link;
  readonly #router: Router;
  #loggedIn = false;

  constructor(link: Link) {
    this.#link = link;
    this.#router = new Router(link);
    link.connection.onNotification("account/updated", () => this.doubtLogin());
  }

  /** The lane of a thread that is open. */
  laneOf(threadId: string): Lane | undefined {
    return this.#router.find(threadId);
  }

  /** Has the next thread or turn ask Codex again whether it is logged in. */
  doubtLogin(): void {
    this.#loggedIn = false;
  }

  async start(given: ThreadOptions<ThreadStartParams>): Promise<Thread> {
    check(given, THREAD_OPTIONS, "startThread");
    const options = { ...given, cwd: given.cwd ?? (this.#link.local ? "." : undefined) };
    const prepared = await this.#prepare("thread/start", options);
    const dynamicTools = prepared.toolbox
      ? [...prepared.toolbox.specs, ...(options.params?.dynamicTools ?? [])]
      : options.params?.dynamicTools;
    const history = options.history && ({ historyMode: "paginated" } as const);
    // With no rollout, only these show a model call for which the provider gives no usage.
    const experimentalRawEvents = options.params?.ephemeral || undefined;
    return this.#openNew(prepared, options, undefined, (params) =>
      requestOpening(this.#link.connection, "thread/start", {
        experimentalRawEvents,
        ...history,
        ...params,
        dynamicTools,
      }),
    );
  }

  async fork(threadId: string, given: ThreadOptions<ThreadForkParams>): Promise<Thread> {
    check(given, THREAD_OPTIONS, "forkThread");
    const { options, recalled } = await this.#recall(threadId, given);
    return this.#openNew(await this.#prepare("thread/fork", options, recalled), options, recalled.told, (params) =>
      requestFork(this.#link.connection, { ...params, threadId }),
    );
  }

  async resume(threadId: string, given: ResumeOptions): Promise<Thread> {
    check(given, RESUME_OPTIONS, "resumeThread");
    const { runningTurn = "interrupt", turnId, signal } = given;
    if (runningTurn !== "interrupt" && runningTurn !== "attach") {
      throw new CodexError("invalid_option", `runningTurn is ${JSON.stringify(runningTurn)}. Use interrupt or attach.`);
    }
    if (turnId !== undefined && runningTurn !== "attach")
      throw new CodexError("invalid_option", 'turnId needs runningTurn: "attach".');
    if (runningTurn === "attach" && (given.hooks?.beforeToolCall || given.hooks?.beforeFinalize)) {
      const message = "A turn that has begun cannot be given hooks. Resume without attaching, and continue the turn.";
      throw new CodexError("hooks_untrusted", message);
    }
    await unlessAborted("Resuming the thread", signal, Promise.resolve(this.#link.beforeResume?.(threadId)));
    const { options, recalled } = await this.#recall(threadId, given);
    const prepared = await this.#prepare("thread/resume", options, recalled, this.#router.find(threadId)?.scratch);
    const { params, plan, guards } = prepared;

    const wasOpen = this.#router.find(threadId) !== undefined;
    // Opened ahead of the reply, since usage and waiting requests follow right behind it.
    const lane = this.#router.open(threadId);
    lane.allGuards.add(guards);
    lane.plan ??= plan;
    lane.told ??= recalled.told;
    const attaches = runningTurn === "attach" && lane.turns.length === 0;
    const release = attaches ? lane.hold() : undefined;
    try {
      const resuming = attaches
        ? attach(this.#router, lane, { opening: confined(params, plan), turnId }).then((found) => ({
            ...found,
            opening: params,
          }))
        : this.#load(lane, prepared, options);
      const origin = await unlessAborted("Resuming the thread", signal, resuming);
      await this.#recordLimits(lane, prepared);
      if (given.rerunTools) lane.duties.repeatedCalls.clear();
      return new Thread(this.#router, { ...prepared, ...origin, opener: this, isNew: false }, options);
    } catch (error) {
      if (!wasOpen) this.#abandon(lane, attaches);
      if (!wasOpen) await prepared.confinement.abandon();
      throw error;
    } finally {
      release?.();
    }
  }

  /** Drops a thread that runs no turn from the server's memory, so that another can load it. */
  async evict(threadId: string): Promise<void> {
    const link = this.#link;
    const lane = this.#router.find(threadId);
    if (lane?.busy || lane?.turns.length) return;
    if (lane) return closeThread(this.#router, lane, { isOurs: true, unsaved: false, unload: true });
    await link
      .changeThread(threadId, async () => (await isLoaded({ link, threadId })) && unload(link, threadId))
      .catch((error) => link.connection.signal.aborted || link.connection.log.failure("Letting go of a thread", error));
  }

  /** Before a connection to a shared server ends. A turn that runs there keeps its folder. */
  removeIdleScratches(): void {
    for (const lane of this.#router.lanes)
      if (!lane.busy && !lane.detached && lane.turns.length === 0) lane.removeScratch();
  }

  async #recall(threadId: string, given: Options): Promise<{ options: Options; recalled: Recalled }> {
    const recalled = await recall(this.#link, threadId, this.#router.find(threadId), given.signal);
    return { recalled, options: given[TENANT] ? given : { ...given, sandbox: withLimits(given, recalled.told) } };
  }

  /** New limits on reads must outlast this handle, even if it sends no turn. */
  async #recordLimits(lane: Lane, { briefing }: Prepared): Promise<void> {
    if (!lane.told || lane.busy || lane.turns.length > 0 || !changesLimits(briefing, lane.told)) return;
    lane.told = await tell(this.#link, lane.threadId, briefing, lane.told);
  }

  async #load(lane: Lane, { params, plan }: Prepared, options: Options): Promise<Pick<Origin, "opened" | "opening">> {
    const { cwd, config, instructions, params: given, uncheckedParams, tools, hooks, ask } = options;
    const asksNothing = [cwd, config, instructions, given, uncheckedParams, tools, hooks, ask].every((one) => !one);
    const { developerInstructions } = params;
    const opening = asksNothing && lane.opening ? { ...lane.opening, developerInstructions } : params;
    const wanted = confined(opening, plan);
    if (lane.turns.length === 0 && !isDeepStrictEqual(wanted, lane.loadedWith)) {
      const opened = await reopen(lane, wanted);
      lane.plan = plan;
      return { opening, opened };
    }
    // A turn of ours is left to finish. The new handle loads the thread anew before its own first turn.
    const opened = await this.#link.connection.request(
      "thread/resume",
      { excludeTurns: true, threadId: lane.threadId },
      NEEDS_ID,
    );
    return { opening, opened: { ...opened, cwd: opening.cwd ?? opened.cwd } };
  }

  /** The resume may still be under way, and would leave us subscribed. */
  #abandon(lane: Lane, leavesTurn: boolean): void {
    const { threadId } = lane;
    lane.detached = leavesTurn;
    if (!leavesTurn) this.#router.close(lane);
    const leave = (): Promise<unknown> =>
      this.#link.connection.request("thread/unsubscribe", { threadId }, { needs: [] });
    void this.#link
      .changeThread(threadId, leave)
      .catch(() => {})
      .then(() => this.#router.close(lane));
  }

  #prepare(method: OpeningMethod, options: Options, recalled?: Recalled, scratch?: string): Promise<Prepared> {
    const { connection, codexHome } = this.#link;
    const checkLogin = async (signal?: AbortSignal): Promise<void> => {
      // Codex reports on the home's provider only.
      if (this.#loggedIn || options.params?.modelProvider || options.config?.model_provider) return;
      await requireLogin({ request: connection.request.bind(connection), codexHome }, signal);
      this.#loggedIn = true;
    };
    return prepare(this.#link, options, { method, recalled, scratch, checkLogin });
  }

  /**
   * A thread that comes after an abort, or without its limits on reads, is closed, so that it keeps nothing running.
   * `source` is what the model has been told in the thread that this one is forked from.
   */
  async #openNew(
    prepared: Prepared,
    options: Options,
    source: Told | undefined,
    send: (params: Opening) => Promise<ThreadStartResponse>,
  ): Promise<Thread> {
    const { params, plan, briefing, guards, confinement } = prepared;
    const opening = send(confined(params, plan)).then((opened) => {
      const origin = { ...prepared, opened, opener: this, opening: resumable(params), isNew: !source };
      const lane = this.#router.open(opened.thread.id);
      Object.assign(lane, {
        loadedWith: confined(origin.opening, plan),
        plan,
        workspaceRoots: [],
        told: source ?? briefing,
      });
      return { opened, lane, thread: new Thread(this.#router, origin, options) };
    });
    try {
      const { opened, lane, thread } = await unlessAborted("Opening the thread", options.signal, opening);
      requireProfile(plan.profile?.permissions, opened);
      // A fork may end at an earlier turn than its source.
      if (source && lane.rolloutPath) lane.told = await readTold(this.#link, lane.rolloutPath);
      await this.#recordLimits(lane, prepared);
      return thread;
    } catch (error) {
      opening
        .then(({ thread }) => thread.close())
        .catch(() => {
          guards.close();
          return confinement.abandon();
        });
      throw error;
    }
  }
}

function check(options: Options, shape: typeof THREAD_OPTIONS, where: string): void {
  checkOptions(options, shape, where);
  checkSandboxOption(options.sandbox);
  if ((options.history ?? "full") !== "full") throw new CodexError("invalid_option", 'history can only be "full".');
}
