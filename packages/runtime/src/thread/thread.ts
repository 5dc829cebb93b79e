import { CodexError, type ServerMethod, type ThreadStartResponse } from "@codex-harness/protocol";
import type { Notification, RequestHandler } from "@codex-harness/transport";
import { checkOptions, onlyFor } from "@codex-harness/transport/internal";
import { catalogEntry } from "../client/models.js";
import { compaction } from "../turn/compaction.js";
import { type Input, toUserInput } from "../turn/input.js";
import { type TurnControl, TurnMachine, type TurnPlan } from "../turn/machine.js";
import type { Turn } from "../turn/turn.js";
import type { Lane } from "./lane.js";
import {
  settingsFor,
  type ThreadOptions,
  TURN_OPTIONS,
  type TurnOptions,
  type TurnSettings,
  turnPolicy,
} from "./options.js";
import type { Router } from "./router.js";
import { newClientId } from "./takeover.js";

/** An open Codex thread. Its turns run one at a time, in the order they were sent. */
export class Thread implements AsyncDisposable {
  readonly id: string;
  /** The model, provider and effort that Codex resolved when the thread was opened. */
  readonly model: string;
  readonly modelProvider: string;
  readonly effort: string | undefined;
  readonly cwd: string;
  readonly #router: Router;
  readonly #lane: Lane;
  readonly #options: ThreadOptions;
  /** Codex keeps a turn's model and effort for later turns, so once changed they have to be set back. */
  readonly #changed = { model: false, effort: false };
  #closing: Promise<void> | undefined;

  /** @internal */
  constructor(router: Router, opened: ThreadStartResponse, options: ThreadOptions) {
    this.id = opened.thread.id;
    this.model = opened.model;
    this.modelProvider = opened.modelProvider;
    this.cwd = opened.cwd;
    this.effort = opened.reasoningEffort ?? undefined;
    this.#router = router;
    this.#options = options;
    this.#lane = router.open(this.id);
    this.#lane.approve = options.approve;
  }

  /** Starts a turn, or queues it behind the one that runs. It never throws: a failure is the outcome. */
  send<Output = unknown>(input: Input, options: TurnOptions<Output> = {}): Turn<Output> {
    const settings = settingsFor(this.#options, options);
    const control = { ...settings, signal: options.signal };
    return new TurnMachine(this.#lane, () => this.#planTurn(input, options, settings), control);
  }

  /** Has Codex compact the thread, in line with its turns. It completes only when the compaction has. */
  compact(options: TurnControl = {}): Turn<undefined> {
    const { signal, ...limits } = options;
    const prepare = async (): Promise<TurnPlan<undefined>> => {
      this.#requireOpen();
      checkOptions(limits, TURN_OPTIONS);
      return compaction(this.#lane);
    };
    return new TurnMachine(this.#lane, prepare, { ...settingsFor(this.#options, limits), signal });
  }

  /** Handles a server request of this thread or its sub-agents, ahead of `approve` and the connection's handlers. */
  onRequest<Method extends ServerMethod>(method: Method, handler: RequestHandler<Method>): () => void {
    const any = onlyFor(method, handler);
    this.#lane.handlers.add(any);
    return () => void this.#lane.handlers.delete(any);
  }

  /** Hears the notifications of this thread and its sub-agents, between turns too. */
  onAnyNotification(listener: (notification: Notification) => unknown): () => void {
    this.#lane.listeners.add(listener);
    return () => void this.#lane.listeners.delete(listener);
  }

  /** Stops the thread's turns and what they left running, and lets go of it. It can be resumed later. */
  close(): Promise<void> {
    this.#closing ??= this.#letGo();
    return this.#closing;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  async #letGo(): Promise<void> {
    const lane = this.#lane;
    const { connection, interruptGraceMs: timeoutMs } = lane.link;
    await Promise.all(lane.turns.map((turn) => turn.interrupt()));
    if (!this.#router.isOpen(lane) || connection.signal.aborted) return;
    // On a shared server, what still runs may be another client's.
    if (lane.link.local) await lane.stopLeftovers();
    this.#router.close(lane);
    await connection
      .request("thread/unsubscribe", { threadId: this.id }, { needs: [], timeoutMs })
      .catch((error) => connection.log.failure("Letting go of a thread", error));
  }

  #requireOpen(): void {
    if (this.#closing || !this.#router.isOpen(this.#lane)) {
      throw new CodexError("thread_closed", `Thread ${this.id} is closed. Resume it to send more.`);
    }
  }

  async #planTurn<Output>(
    message: Input,
    options: TurnOptions<Output>,
    settings: TurnSettings,
  ): Promise<TurnPlan<Output>> {
    const { connection, local } = this.#lane.link;
    this.#requireOpen();
    checkOptions(options, TURN_OPTIONS);
    const input = toUserInput(message, local);
    // Loaded on demand, since most turns have no schema.
    const output = options.outputSchema && (await import("../schema/output.js")).structuredOutput(options.outputSchema);
    const params = {
      ...(await this.#modelAndEffort(settings)),
      outputSchema: output?.schema,
      ...options.params,
      clientUserMessageId: options.params?.clientUserMessageId ?? newClientId(),
      ...turnPolicy(settings),
      threadId: this.id,
      input,
    };
    return {
      begin: async () => {
        this.#lane.approve = this.#options.approve;
        this.#changed.model ||= options.model !== undefined;
        this.#changed.effort ||= options.effort !== undefined;
        return (await connection.request("turn/start", params, { needs: ["turn.id"] })).turn.id;
      },
      conclude: ({ text }) => output?.parse(text) as Promise<Output>,
    };
  }

  async #modelAndEffort(settings: TurnSettings): Promise<{ model?: string; effort?: string }> {
    const model = settings.model ?? (this.#changed.model ? this.model : undefined);
    if (settings.effort !== undefined || !this.#changed.effort) return { model, effort: settings.effort };
    if (this.effort) return { model, effort: this.effort };
    const entry = await catalogEntry(this.#lane.link.connection, model ?? this.model);
    return { model, effort: entry?.defaultReasoningEffort };
  }
}
