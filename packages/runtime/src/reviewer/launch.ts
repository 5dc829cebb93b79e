import {
  abortError,
  checkOptions,
  deferred,
  Log,
  mergeConfig,
  onAbort,
  pickOptions,
  redactor,
} from "@codex-harness/internal";
import { CodexError, methodNames, type NotificationMethod } from "@codex-harness/protocol";
import type { ConfigOverrides } from "@codex-harness/transport";
import type { Codex } from "../client/codex.js";
import { CONNECT_OPTIONS, type ConnectOptions, connect } from "../client/connect.js";
import { checkSandboxOption, detailOf } from "../sandbox/resolve.js";
import { REVIEW } from "../thread/briefing.js";
import { ActivityClock, type LaunchStage } from "./activity.js";
import { CAUTIOUS, CONTAINED, distrust, realFolder, requireRules } from "./containment.js";
import { preflightHooks } from "./hook-trust.js";
import { REVIEWER_OPTIONS, type ReviewerOptions } from "./options.js";
import { RepoSkills } from "./repo-skills.js";
import { Reviewer, type ReviewerThread } from "./reviewer.js";
import { checkSandbox } from "./sandbox-check.js";
import { containedConfig } from "./settings.js";

/** Starts a contained Codex that needs nobody to answer it. If any step fails, no process is left. */
export async function startReviewer(options: ReviewerOptions = {}): Promise<Reviewer> {
  checkOptions(options, REVIEWER_OPTIONS, "startReviewer");
  if (options.hooks)
    checkOptions(
      { required: null, owns: null, ...(options.hooks as object) },
      { required: "array", owns: "function" },
      "hooks",
    );
  const launch = new Launch(options);
  const stopListening = onAbort(options.signal, () => void launch.close(abortError("The launch", options.signal)));
  const stopWatching = options.reaper?.watch(launch);
  try {
    const reviewer = await launch.run();
    options.reaper?.watch(reviewer);
    if (options.prompt !== undefined) void reviewer.review(options.prompt);
    return reviewer;
  } finally {
    stopListening();
    stopWatching?.();
  }
}

/** The steps of one start, as something that a reaper can end. */
class Launch {
  readonly #options: ReviewerOptions;
  readonly #cwd: string;
  readonly #log: Log;
  readonly #clock = new ActivityClock();
  readonly #stop = new AbortController();
  readonly #failed = deferred();
  #config: ConfigOverrides;
  #codex: Codex | undefined;

  constructor(options: ReviewerOptions) {
    this.#options = options;
    this.#cwd = realFolder(options.cwd);
    this.#log = new Log(options.logger, redactor(process.env, options.env));
    checkSandboxOption(options.sandbox);
    this.#config = mergeConfig(CAUTIOUS, options.config, CONTAINED, distrust(this.#cwd));
  }

  get activity() {
    return this.#clock.activity;
  }

  get closed(): Promise<void> {
    return this.#failed.promise;
  }

  close(reason?: CodexError): Promise<void> {
    this.#stop.abort(reason);
    return this.closed;
  }

  async run(): Promise<Reviewer> {
    try {
      const codex = await this.#connectWithHooks();
      const started = await this.#startThread(codex);
      requireRules(codex);
      this.#enter("ready");
      void codex.closed.then(() => this.#enter("closed"));
      return new Reviewer({ codex, ...started, clock: this.#clock, log: this.#log }, this.#options);
    } catch (error) {
      await this.#codex?.close();
      this.#enter("closed");
      this.#failed.resolve();
      throw this.#stop.signal.reason instanceof CodexError ? this.#stop.signal.reason : error;
    }
  }

  #enter(stage: LaunchStage): void {
    this.#clock.enter(stage);
    if (this.#options.onStage) this.#log.guard("onStage", this.#options.onStage, stage);
  }

  async #connect(): Promise<Codex> {
    const deltas = methodNames("notification").filter((method) => /delta$/i.test(method)) as NotificationMethod[];
    const optOut = [...deltas, ...(this.#options.optOut ?? [])];
    this.#codex = await connect({
      ...pickOptions<ConnectOptions>(this.#options, CONNECT_OPTIONS),
      config: this.#config,
      optOut,
      signal: this.#stop.signal,
    });
    return this.#codex;
  }

  async #connectWithHooks(): Promise<Codex> {
    const { hooks } = this.#options;
    const where = { cwd: this.#cwd, signal: this.#stop.signal };
    this.#enter("spawning");
    const first = await this.#connect();
    this.#enter("preflight");
    const seed = hooks && (await preflightHooks(first, hooks, { ...where, seeded: false }));
    if (!seed) return first;

    this.#enter("reseeding");
    await first.close();
    this.#config = mergeConfig(this.#config, seed);
    const second = await this.#connect();
    await preflightHooks(second, hooks, { ...where, seeded: true });
    return second;
  }

  async #startThread(codex: Codex): Promise<ReviewerThread> {
    const { sandbox, model, instructions, timeoutMs, stallMs, maxTokens, maxSteps } = this.#options;
    const { passEnv, isolate } = this.#options;
    const [cwd, signal] = [this.#cwd, this.#stop.signal];
    this.#enter("startingThread");
    const { config, skillRules } = await containedConfig(codex, {
      ...this.#options,
      cwd,
      config: this.#config,
      signal,
    });
    const skills = new RepoSkills(codex, cwd, skillRules);
    const found = await skills.findNew(signal);
    if (detailOf(sandbox).mode !== "danger-full-access") await checkSandbox(codex, cwd, signal);

    // With no approval policy, a thread takes "never", or else one that a managed policy allows.
    const params = { ephemeral: this.#options.ephemeral };
    const limits = { timeoutMs, stallMs, maxTokens, maxSteps };
    const threadOptions = {
      params,
      cwd,
      sandbox,
      isolate,
      passEnv,
      config,
      model,
      instructions,
      ...limits,
      [REVIEW]: true,
    };
    return { thread: await skills.open(found, { ...threadOptions, signal }), threadOptions, skills };
  }
}
