// A review runs on a thread of its own that is never saved. On the thread itself, Codex 0.146.0 would leave a full
// history that can be neither read nor forked, and every Codex leaves a second turn that never ends.
import { AsyncLocalStorage } from "node:async_hooks";
import { abortError, checkOptions, deferred, onAbort, type Shape } from "@codex-harness/internal";
import { CodexError, type ReviewTarget, type Sandbox } from "@codex-harness/protocol";
import { isIsolated } from "../confinement/options.js";
import { detailOf } from "../sandbox/resolve.js";
import { EventLog } from "../turn/event-log.js";
import type { TurnEvent } from "../turn/events.js";
import { asCodexError, interruption } from "../turn/failure.js";
import type { Review } from "../turn/findings.js";
import type { Outcome, UnfinishedOutcome } from "../turn/outcome.js";
import type { TurnControl } from "../turn/plan.js";
import type { InContext, TrackedTurn } from "../turn/track.js";
import type { Turn } from "../turn/turn.js";
import { NO_USAGE } from "../turn/usage.js";
import type { Lane } from "./lane.js";
import type { ThreadOptions } from "./options.js";

/** At most one of `base`, `commit` and `instructions`. With none, the uncommitted changes are reviewed. */
export interface ReviewOptions extends TurnControl {
  /** Reviews the changes since this branch. */
  base?: string;
  commit?: string;
  /** Says in words what to review. */
  instructions?: string;
}

const REVIEW_OPTIONS: Shape<ReviewOptions> = {
  base: "string",
  commit: "string",
  instructions: "string",
  signal: "signal",
  timeoutMs: "limit",
  stallMs: "limit",
  maxTokens: "limit",
  maxSteps: "limit",
};

/** The thread on which a review runs. */
export interface SideThread extends AsyncDisposable {
  review(target: ReviewTarget, control: TurnControl): Turn<Review>;
}

/** A reviewer reads what the thread reads, under the same hooks. It writes nothing and has none of the host's tools. */
export function reviewerOptions(options: ThreadOptions): ThreadOptions {
  const sandbox = detailOf(options.sandbox);
  const { denyRead, readableRoots } = sandbox;
  return {
    ...options,
    sandbox: { mode: "read-only", denyRead, readableRoots } as Sandbox,
    isolate: isIsolated(options, sandbox),
    approvalPolicy: "never",
    config: { ...options.config, model_reasoning_effort: options.effort ?? options.config?.model_reasoning_effort },
    params: { ...options.params, ephemeral: true },
    tools: undefined,
    ask: undefined,
  };
}

/** Holds a place in its thread's line of turns while it runs on the side thread, and then hands the result over. */
export class ReviewTurn implements Turn<Review>, TrackedTurn {
  readonly inContext: InContext = AsyncLocalStorage.snapshot();
  readonly isStarting = false;
  readonly #lane: Lane;
  readonly #options: ReviewOptions;
  readonly #open: (signal: AbortSignal) => Promise<SideThread>;
  readonly #events = new EventLog();
  readonly #outcome = deferred<Outcome<Review>>();
  readonly #stopping = new AbortController();
  #stopListening = (): void => {};
  #phase: "queued" | "running" | "over" = "queued";
  #inner: Turn<Review> | undefined;

  constructor(lane: Lane, options: ReviewOptions, open: (signal: AbortSignal) => Promise<SideThread>) {
    this.#lane = lane;
    this.#options = options;
    this.#open = open;
    try {
      checkOptions(options, REVIEW_OPTIONS, "review");
      this.#stopListening = onAbort(options.signal, () => this.#stop(abortError("The review", options.signal)));
    } catch (error) {
      this.#end("failed", asCodexError(error));
    }
    if (this.#phase === "queued") lane.enter(this);
  }

  get id(): string | undefined {
    return this.#inner?.id;
  }

  get isOver(): boolean {
    return this.#phase === "over";
  }

  get outcome(): Promise<Outcome<Review>> {
    return this.#outcome.promise;
  }

  [Symbol.asyncIterator](): AsyncIterator<TurnEvent> {
    return this.#events[Symbol.asyncIterator]();
  }

  async steer(): Promise<never> {
    throw new CodexError("not_steerable", "A review cannot be steered. Send the message as the next turn.");
  }

  interrupt(): Promise<Outcome<Review>> {
    this.#stop(interruption());
    return this.outcome;
  }

  async run(): Promise<void> {
    const { signal } = this.#stopping;
    const { connection } = this.#lane.link;
    try {
      while (this.#lane.busy && this.#phase === "queued") await this.#lane.busy.promise;
      if (this.#phase !== "queued") return;
      this.#phase = "running";
      const outcome = await this.#review(targetOf(this.#options));
      if (outcome.status === "completed") await this.#handOver(outcome.text);
      const reason = outcome.status === "interrupted" && signal.aborted && { error: signal.reason };
      this.#settle({ ...outcome, ...reason, threadId: this.#lane.threadId });
    } catch (error) {
      if (connection.signal.aborted) this.#end("lost", await connection.closed);
      else if (signal.aborted) this.#end("interrupted", signal.reason);
      else this.#end("failed", asCodexError(error));
    }
  }

  /** Nobody else could attach to the side thread. */
  async detach(): Promise<void> {
    await this.interrupt();
  }

  async lose(cause: CodexError): Promise<void> {
    if (this.#phase === "queued") this.#end("lost", cause);
  }

  // The turn on the side thread hears all of these.
  receive(): void {}
  tell(): void {}
  countCalls(): void {}
  tellWarnings(): void {}
  addSubAgentUsage(): void {}

  async #review(target: ReviewTarget): Promise<Outcome<Review>> {
    const { signal } = this.#stopping;
    const { base, commit, instructions, ...limits } = this.#options;
    await using side = await this.#open(signal);
    this.#inner = side.review(target, { ...limits, signal });
    for await (const event of this.#inner) this.#events.push(event);
    return await this.#inner.outcome;
  }

  async #handOver(review: string): Promise<void> {
    const { link, threadId } = this.#lane;
    const text = `A reviewer has looked at the code, as the user asked. The user may refer to its report:\n\n${review}`;
    const items = [{ type: "message", role: "user", content: [{ type: "input_text", text }] }];
    await link.connection.request("thread/inject_items", { threadId, items });
  }

  #stop(reason: CodexError): void {
    this.#stopping.abort(reason);
    if (this.#phase === "queued") this.#end("interrupted", reason);
  }

  #end(status: UnfinishedOutcome["status"], error: CodexError): void {
    const { threadId } = this.#lane;
    const nothing = { text: "", usage: NO_USAGE, subAgentUsage: NO_USAGE, items: [] };
    this.#settle({ status, threadId, turnId: this.id, ...nothing, error });
  }

  #settle(outcome: Outcome<Review>): void {
    this.#phase = "over";
    this.#stopListening();
    this.#events.end();
    this.#outcome.resolve(outcome);
    this.#lane.leave(this);
  }
}

function targetOf({ base, commit, instructions }: ReviewOptions): ReviewTarget {
  const given = Object.entries({ base, commit, instructions }).filter(([, value]) => value !== undefined);
  if (given.length > 1) throw new CodexError("invalid_option", "Give only one of base, commit and instructions.");
  const [name, value = ""] = given[0] ?? [];
  // Codex puts a revision on git's command line.
  if (name && (!value.trim() || (name !== "instructions" && /^-|\s/.test(value))))
    throw new CodexError("invalid_option", `${name} cannot be ${JSON.stringify(value)}.`);
  if (base) return { type: "baseBranch", branch: base };
  if (commit) return { type: "commit", sha: commit };
  return instructions ? { type: "custom", instructions } : { type: "uncommittedChanges" };
}
