import { checkOptions, existingFolder } from "@codex-harness/internal";
import { CodexError, type ServerMethod, type ThreadStartResponse } from "@codex-harness/protocol";
import type { Notification, RequestHandler } from "@codex-harness/transport";
import { onlyFor } from "@codex-harness/transport/internal";
import { type Input, toUserInput } from "../input/input.js";
import { catalogEntry } from "../link/models.js";
import { newClientId } from "../turn/client-id.js";
import { compaction } from "../turn/compaction.js";
import { type TurnControl, TurnMachine, type TurnPlan } from "../turn/machine.js";
import type { Turn } from "../turn/turn.js";
import type { Lane } from "./lane.js";
import type { Opening } from "./opening.js";
import {
  settingsFor,
  type ThreadOptions,
  TURN_OPTIONS,
  type TurnOptions,
  type TurnSettings,
  turnPolicy,
} from "./options.js";
import { reopen } from "./reopen.js";
import type { Router } from "./router.js";
import { unload } from "./unload.js";

/** How a thread came to be open. */
export interface Origin {
  opened: Pick<ThreadStartResponse, "thread" | "model" | "modelProvider" | "cwd" | "reasoningEffort">;
  /** What to load it with again. */
  opening: Opening;
  /** Whether it was started empty, and so is not saved before its first turn. */
  isNew: boolean;
}

/** Closes a thread that its host will not come back to, and ends its MCP servers on a shared server too. */
export const discardThread = (thread: Thread): Promise<void> => thread.discard();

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
  readonly #opening: Opening;
  #unsaved: boolean;
  #closing: Promise<void> | undefined;

  /** @internal */
  constructor(router: Router, { opened, opening, isNew }: Origin, options: ThreadOptions) {
    this.id = opened.thread.id;
    this.model = opened.model;
    this.modelProvider = opened.modelProvider;
    this.cwd = opened.cwd;
    this.effort = opened.reasoningEffort ?? undefined;
    this.#router = router;
    this.#options = options;
    this.#lane = router.open(this.id);
    this.#lane.approve = options.approve;
    this.#lane.rolloutPath = opened.thread.path ?? undefined;
    this.#opening = opening;
    this.#unsaved = isNew;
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
      return { ...compaction(this.#lane), ready: () => this.#ready() };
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
    // On a shared server, the thread may be another client's too.
    this.#closing ??= this.#letGo(this.#lane.link.local);
    return this.#closing;
  }

  /** @internal */
  discard(): Promise<void> {
    this.#closing ??= this.#letGo(true);
    return this.#closing;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  async #letGo(isOurs: boolean): Promise<void> {
    const lane = this.#lane;
    const { link } = lane;
    await Promise.all(lane.turns.map((turn) => turn.interrupt()));
    if (!this.#router.isOpen(lane) || link.connection.signal.aborted) return;
    if (isOurs) await lane.stopLeftovers();
    this.#router.close(lane);
    const release = async (): Promise<void> => {
      const options = { needs: [], timeoutMs: link.interruptGraceMs };
      await link.connection.request("thread/unsubscribe", { threadId: this.id }, options);
      // Codex would keep them running for up to half an hour.
      const hasLeftovers = this.#router.warnings.hasMcpServers(this.id) || lane.stoppedSubAgents;
      if (!isOurs || !hasLeftovers || !lane.rolloutPath) return;
      await unload(link, this.id).catch((error: CodexError) => {
        if (error.code !== "thread_not_found" || !this.#unsaved) throw error;
        return link.connection.request("thread/delete", { threadId: this.id }, options);
      });
    };
    await link
      .changeThread(this.id, release)
      .catch((error) => link.connection.log.failure("Letting go of a thread", error));
  }

  /** Sees to it that the next turn runs in this handle's folder and config, and wakes nothing that was stopped. */
  async #ready(): Promise<void> {
    const lane = this.#lane;
    // Codex would complete a turn in which no command and no hook could start.
    if (lane.link.local) existingFolder("The thread's folder", this.cwd);
    if (lane.loadedWith === this.#opening || !lane.rolloutPath) return;
    await reopen(lane, this.#opening).catch((error: CodexError) => {
      // Its first turn was stopped before the model was asked, so it has no script.
      if (error.code !== "thread_not_found" || !this.#unsaved) throw error;
      lane.loadedWith = this.#opening;
    });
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
      message: { clientId: params.clientUserMessageId, input },
      ready: () => this.#ready(),
      begin: async () => {
        this.#lane.approve = this.#options.approve;
        this.#changed.model ||= options.model !== undefined;
        this.#changed.effort ||= options.effort !== undefined;
        return (await connection.request("turn/start", params, { needs: ["turn.id"] })).turn.id;
      },
      conclude: ({ text }) => {
        this.#unsaved = false;
        return output?.parse(text) as Promise<Output>;
      },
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
