import { isDeepStrictEqual } from "node:util";
import { abortError, checkOptions, existingFolder, unlessAborted } from "@codex-harness/internal";
import {
  CodexError,
  type Sandbox,
  type ThreadForkParams,
  type ThreadStartParams,
  type ThreadStartResponse,
} from "@codex-harness/protocol";
import { ACTOR } from "../guards/duty.js";
import { Guards } from "../guards/guards.js";
import type { Link } from "../link/link.js";
import { type ProfileParams, profileFor, requireProfile } from "../sandbox/profile.js";
import { checkSandboxOption, detailOf, resolveSandbox, type SandboxDetail } from "../sandbox/resolve.js";
import { attach } from "../thread/attach.js";
import { mergeConfig, nestConfig } from "../thread/config.js";
import { checkHostParams, newerFields } from "../thread/host-params.js";
import type { Lane } from "../thread/lane.js";
import { type Opening, type OpeningMethod, requestOpening, resumable, withProfile } from "../thread/opening.js";
import {
  openingParams,
  RESUME_OPTIONS,
  type ResumeOptions,
  THREAD_OPTIONS,
  type ThreadOptions,
} from "../thread/options.js";
import { reopen } from "../thread/reopen.js";
import { Router } from "../thread/router.js";
import { type Origin, Thread } from "../thread/thread.js";
import { Toolbox, toolGuidance } from "../tools/toolbox.js";
import { requireLogin } from "./login.js";
import { preloadValidators } from "./preload.js";

type Options = ThreadOptions<{ modelProvider?: string | null; ephemeral?: boolean | null }>;

interface Prepared {
  params: Opening;
  sandbox: SandboxDetail;
  toolbox?: Toolbox;
  guards: Guards;
}

const METHODS = {
  startThread: "thread/start",
  resumeThread: "thread/resume",
  forkThread: "thread/fork",
} satisfies Record<string, OpeningMethod>;

const NEEDS_ID = { needs: ["thread.id"] };

/** Starts, resumes and forks the threads of one connection. */
export class Opener {
  readonly #link: Link;
  readonly #router: Router;
  readonly #codexHome: string;
  #loggedIn = false;
  #preloading: NodeJS.Immediate | undefined;

  constructor(link: Link, codexHome: string) {
    this.#link = link;
    this.#router = new Router(link);
    this.#codexHome = codexHome;
  }

  async start(given: ThreadOptions<ThreadStartParams>): Promise<Thread> {
    const options = { ...given, cwd: given.cwd ?? (this.#link.local ? "." : undefined) };
    const prepared = await this.#prepare("startThread", options, THREAD_OPTIONS);
    const dynamicTools = prepared.toolbox
      ? [...prepared.toolbox.specs, ...(options.params?.dynamicTools ?? [])]
      : options.params?.dynamicTools;
    return this.#openNew(prepared, options, true, (params) =>
      requestOpening(this.#link.connection, "thread/start", { ...params, dynamicTools }),
    );
  }

  async fork(threadId: string, options: ThreadOptions<ThreadForkParams>): Promise<Thread> {
    const prepared = await this.#prepare("forkThread", options, THREAD_OPTIONS);
    return this.#openNew(prepared, options, false, (params) =>
      requestOpening(this.#link.connection, "thread/fork", { excludeTurns: true, ...params, threadId }),
    );
  }

  async resume(threadId: string, given: ResumeOptions): Promise<Thread> {
    const { runningTurn = "interrupt", turnId, signal } = given;
    if (runningTurn !== "interrupt" && runningTurn !== "attach") {
      throw new CodexError("invalid_option", `runningTurn is ${JSON.stringify(runningTurn)}. Use interrupt or attach.`);
    }
    if (turnId !== undefined && runningTurn !== "attach")
      throw new CodexError("invalid_option", 'turnId needs runningTurn: "attach".');
    // A further handle on an open thread must not lift its limits on reads by saying nothing.
    const { denyRead, readableRoots } = detailOf(this.#router.find(threadId)?.sandbox);
    if (runningTurn === "attach" && (given.hooks?.beforeToolCall || given.hooks?.beforeFinalize)) {
      const message = "A turn that has begun cannot be given hooks. Resume without attaching, and continue the turn.";
      throw new CodexError("hooks_untrusted", message);
    }
    const options = {
      ...given,
      sandbox: given.sandbox ?? ({ mode: "read-only", denyRead, readableRoots } satisfies Sandbox),
    };
    const { params, sandbox, toolbox, guards } = await this.#prepare("resumeThread", options, RESUME_OPTIONS);
    const profile = await profileFor(this.#link, sandbox, params.cwd ?? undefined);

    const wasOpen = this.#router.find(threadId) !== undefined;
    // Opened ahead of the reply, since usage and waiting requests follow right behind it.
    const lane = this.#router.open(threadId);
    lane.allGuards.add(guards);
    const attaches = runningTurn === "attach" && lane.turns.length === 0;
    const release = attaches ? lane.hold() : undefined;
    try {
      const resuming = attaches
        ? attach(this.#router, lane, { opening: withProfile(params, profile), turnId }).then((found) => ({
            ...found,
            opening: params,
          }))
        : this.#load(lane, params, profile, options);
      const origin = await unlessAborted("Resuming the thread", signal, resuming);
      if (given.rerunTools) lane.duties.repeatedCalls.clear();
      return new Thread(this.#router, { ...origin, isNew: false, toolbox, guards }, options);
    } catch (error) {
      if (!wasOpen) this.#abandon(lane, attaches);
      throw error;
    } finally {
      release?.();
    }
  }

  async #load(
    lane: Lane,
    params: Opening,
    profile: ProfileParams | undefined,
    options: Options,
  ): Promise<Pick<Origin, "opened" | "opening">> {
    const { cwd, config, instructions, params: given, uncheckedParams, tools, hooks, ask } = options;
    const asksNothing = [cwd, config, instructions, given, uncheckedParams, tools, hooks, ask].every((one) => !one);
    const opening = asksNothing && lane.loadedWith && !lane.profile ? lane.loadedWith : params;
    const wanted = withProfile(opening, profile);
    if (lane.turns.length === 0 && !isDeepStrictEqual(wanted, lane.loadedWith))
      return { opening, opened: await reopen(lane, wanted) };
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

  async #prepare(where: keyof typeof METHODS, options: Options, shape: typeof THREAD_OPTIONS): Promise<Prepared> {
    const { connection, local } = this.#link;
    const { signal, tools = [] } = options;
    checkOptions(options, shape, where);
    checkSandboxOption(options.sandbox);
    await checkHostParams(connection.protocol, METHODS[where], options.params);
    const newer = await newerFields(METHODS[where], options);
    const cwd = options.cwd !== undefined && local ? existingFolder("cwd", options.cwd) : options.cwd;
    // Without a folder, a resume learns the thread's own from the reply, and its first turn makes up for it.
    const sandbox = resolveSandbox({ thread: options.sandbox }, { cwd: cwd ?? "/", local });
    const params = { ...openingParams(options), cwd, ...(newer && { newer }) };
    const guards = new Guards(this.#link, options, params.approvalPolicy);
    const toolbox = tools.length > 0 ? new Toolbox(tools, options.toolNamespace) : undefined;
    params.config = mergeConfig(toolbox?.config, params.config);
    // The bridge tells the model of the tools in its own words.
    const guidance = toolbox && !(ACTOR in options) ? toolGuidance(toolbox) : undefined;
    params.developerInstructions = [params.developerInstructions, guidance].filter(Boolean).join("\n\n") || undefined;
    // Codex reports on the home's provider only.
    if (!this.#loggedIn && !options.params?.modelProvider && !options.config?.model_provider) {
      await requireLogin({ request: connection.request.bind(connection), codexHome: this.#codexHome }, signal);
      this.#loggedIn = true;
    }
    const { hooks } = nestConfig(this.#link.launch?.config, params.config) as { hooks?: Record<string, unknown> };
    await guards.open(hooks, this.#link.answerTimeoutMs);
    params.config = mergeConfig(params.config, guards.config);
    if (!signal?.aborted) return { params, sandbox, toolbox, guards };
    guards.close();
    throw abortError("Opening the thread", signal);
  }

  /** A thread that comes after an abort, or without its limits on reads, is closed, so that it keeps nothing running. */
  async #openNew(
    { params, sandbox, toolbox, guards }: Prepared,
    options: Options,
    isNew: boolean,
    send: (params: Opening) => Promise<ThreadStartResponse>,
  ): Promise<Thread> {
    // Opening a thread as writable makes Codex trust its folder, so it gets its real profile before its first turn.
    // One that is never saved cannot, and has its folder marked as untrusted instead.
    const ephemeral = Boolean(options.params?.ephemeral && sandbox.readableRoots);
    const profile = await profileFor(
      this.#link,
      ephemeral ? sandbox : { ...sandbox, mode: "read-only" },
      params.cwd ?? undefined,
    );
    if (ephemeral && params.cwd)
      params.config = mergeConfig(params.config ?? undefined, {
        projects: { [params.cwd]: { trust_level: "untrusted" } },
      });

    const opening = send(withProfile(params, profile)).then((opened) => {
      const origin = { opened, opening: resumable(params), isNew, toolbox, guards };
      const lane = this.#router.open(opened.thread.id);
      lane.loadedWith = withProfile(origin.opening, profile);
      lane.profile = lane.loadedWith.permissions;
      return { opened, thread: new Thread(this.#router, origin, options) };
    });
    this.#preloading ??= setImmediate(() => void preloadValidators("turn", this.#link.watchesDrift));
    try {
      const { opened, thread } = await unlessAborted("Opening the thread", options.signal, opening);
      requireProfile(profile?.permissions, opened);
      return thread;
    } catch (error) {
      opening.then(({ thread }) => thread.close()).catch(() => guards.close());
      throw error;
    }
  }
}
