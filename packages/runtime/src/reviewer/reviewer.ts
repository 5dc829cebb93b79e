import { inOrder, type Log } from "@codex-harness/internal";
import { CodexError, methodNames, type ServerMethod } from "@codex-harness/protocol";
import type { Codex } from "../client/codex.js";
import type { Input } from "../input/input.js";
import { catalogEntry } from "../link/models.js";
import type { ThreadOptions } from "../thread/options.js";
import type { Thread } from "../thread/thread.js";
import { asCodexError } from "../turn/failure.js";
import type { Outcome } from "../turn/outcome.js";
import { addUsage, NO_USAGE, type Usage } from "../turn/usage.js";
import type { Activity, ActivityClock } from "./activity.js";
import type { ReviewerOptions, RoundOptions } from "./options.js";
import type { RepoSkills } from "./repo-skills.js";

/** A reviewer's thread, and what it takes to load it anew. */
export interface ReviewerThread {
  thread: Thread;
  threadOptions: ThreadOptions;
  skills: RepoSkills;
}

/** A Codex thread that takes rounds of work with nobody watching. From `startReviewer`. */
export class Reviewer implements AsyncDisposable {
  /** It changes only when the checkout gains a skill between the launch and the first round. */
  readonly threadId: string;
  /** The model that Codex resolved, which may differ from the one asked for. */
  readonly model: string;
  readonly pid: number;
  /** Resolves to the cause when the server has died or the reviewer was closed. It never rejects. */
  readonly closed: Promise<CodexError>;
  readonly #codex: Codex;
  #thread: Thread;
  readonly #threadOptions: ThreadOptions;
  readonly #skills: RepoSkills;
  readonly #clock: ActivityClock;
  readonly #effort: string | undefined;
  #usage: Usage = NO_USAGE;
  /** Rounds are handed to the thread in order, though each takes a request or two first. */
  readonly #inOrder = inOrder();
  #lastRound: Promise<Outcome> | undefined;
  #allRounds: Promise<unknown> = Promise.resolve();
  #closeReason: CodexError | undefined;

  /** @internal */
  constructor(parts: ReviewerThread & { codex: Codex; clock: ActivityClock; log: Log }, { effort }: ReviewerOptions) {
    const { codex, thread, clock, log } = parts;
    this.threadId = thread.id;
    this.model = thread.model;
    this.pid = codex.pid as number;
    this.closed = codex.closed.then((cause) => this.#closeReason ?? cause);
    this.#codex = codex;
    this.#thread = thread;
    this.#threadOptions = parts.threadOptions;
    this.#skills = parts.skills;
    this.#clock = clock;
    this.#effort = effort;
    // Notifications about the account or the server are no sign that the review is alive.
    codex.onAnyNotification(({ params }) => (params as { threadId?: string })?.threadId && clock.touch());
    for (const method of methodNames("serverRequest").filter((name) => name !== "currentTime/read")) {
      codex.onRequest(method as ServerMethod, () => void log.write("error", `Refused an unexpected ${method}.`));
    }
  }

  get activity(): Activity {
    return this.#clock.activity;
  }

  /** What all finished rounds have used. */
  get usage(): Usage {
    return this.#usage;
  }

  /** The tokens that fit before Codex compacts, where its settings say so. Otherwise the model's own window holds. */
  async windowTokens(): Promise<number | undefined> {
    const { config } = await this.#codex.request("config/read", {}, { needs: ["config"] });
    const limits = [config.model_context_window, config.model_auto_compact_token_limit].flatMap((one) => one ?? []);
    return limits.length > 0 ? Math.min(...limits.map(Number)) : undefined;
  }

  /** Runs a round after those before it. It never rejects. */
  review<Output = unknown>(input: Input, given: RoundOptions<Output> = {}): Promise<Outcome<Output>> {
    const { separate, ...options } = given;
    const { model = this.model, effort = this.#effort } = options;
    this.#clock.countTurn(1);
    const earlier = this.#allRounds;
    const turn = this.#inOrder(async () => {
      let error = await this.#turnOffNewSkills(earlier, options.signal);
      const own =
        separate && !error
          ? await this.#skills.open([], this.#threadOptions).catch((thrown) => {
              error = asCodexError(thrown);
            })
          : undefined;
      // A round cannot loosen the reviewer's policy.
      const fixed = { sandbox: undefined, approvalPolicy: undefined, approvalsReviewer: undefined, params: undefined };
      const settings = { ...options, ...fixed, model, effort: await this.#supported(effort, model) };
      // An aborted turn gives an outcome, and sends nothing.
      const { outcome } = (own ?? this.#thread).send(
        input,
        error ? { ...settings, signal: AbortSignal.abort() } : settings,
      );
      return { outcome: own ? outcome.finally(() => own.close()) : outcome, error };
    });
    const round = turn.then(async ({ outcome, error }) => this.#finish(await outcome, error));
    this.#lastRound = round;
    this.#allRounds = this.#allRounds.then(() => round);
    return round;
  }

  /** Waits until no round runs or waits, and gives the outcome of the last one sent. */
  async waitForIdle(): Promise<Outcome | undefined> {
    while (this.activity.turnInFlight) await this.#allRounds;
    return this.#lastRound;
  }

  /** Interrupts the round, waits a bounded time for Codex to confirm, and ends the server. */
  async close(reason = new CodexError("connection_closed", "The reviewer was closed.")): Promise<void> {
    if (!this.#codex.signal.aborted) this.#closeReason ??= reason;
    if (this.activity.turnInFlight) await this.#thread.close();
    await this.#codex.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  /** The checkout may have moved since the last round. Resolves to why this one must not run, if it must not. */
  async #turnOffNewSkills(earlier: Promise<unknown>, signal?: AbortSignal): Promise<CodexError | undefined> {
    try {
      const found = await this.#skills.findNew(signal);
      if (found.length === 0) return undefined;
      await earlier;
      if (this.#closeReason) return undefined;
      this.#thread = await this.#skills.open(found, this.#threadOptions, this.#thread);
      Object.assign(this, { threadId: this.#thread.id });
      return undefined;
    } catch (error) {
      // The turn itself reports an abort, or the end of the server.
      return signal?.aborted || this.#codex.signal.aborted ? undefined : asCodexError(error);
    }
  }

  /** Codex passes any effort on unchecked, and the model then rejects it. */
  async #supported(effort: string | undefined, model: string): Promise<string | undefined> {
    if (effort !== "max") return effort;
    const entry = await catalogEntry(this.#codex, model);
    return entry?.supportedReasoningEfforts?.some(({ reasoningEffort }) => reasoningEffort === "max") ? "max" : "xhigh";
  }

  #finish<Output>(outcome: Outcome<Output>, refusal: CodexError | undefined): Outcome<Output> {
    this.#usage = addUsage(this.#usage, outcome.usage);
    this.#clock.countTurn(-1);
    return refusal ? { ...outcome, status: "failed", output: undefined, error: refusal } : outcome;
  }
}
