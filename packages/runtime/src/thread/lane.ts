import { AsyncLocalStorage } from "node:async_hooks";
import { type Deferred, deferred, inOrder, messageOf } from "@codex-harness/internal";
import { CodexError, type ParamsOf, type Turn } from "@codex-harness/protocol";
import type { Notification } from "@codex-harness/transport";
import type { AnyRequest, AnyRequestHandler } from "@codex-harness/transport/internal";
import type { Plan } from "../confinement/confinement.js";
import { removeScratch } from "../confinement/site.js";
import { Duties } from "../guards/duties.js";
import type { Guards } from "../guards/guards.js";
import type { Link } from "../link/link.js";
import { mayHaveLostSession } from "../link/mcp-servers.js";
import { scriptSince } from "../turn/history.js";
import type { InContext, Track, TrackedTurn } from "../turn/track.js";
import { UnreportedCalls } from "../turn/unreported-calls.js";
import { type Usage, UsageMeter } from "../turn/usage.js";
import type { Told } from "./briefing.js";
import { LooseCommands } from "./loose-commands.js";
import type { Opening } from "./opening.js";
import { OtherWriters } from "./other-writers.js";
import { RunningHooks } from "./running-hooks.js";
import { ThreadSpans } from "./spans.js";
import type { TurnsOptions } from "./stored-turns.js";

/** What the router knows about a thread, and does for it. */
interface RouterView {
  /** Each sub-agent's id, with its running turn. */
  subAgents(): Promise<Map<string, string | undefined>>;
  subAgentRunsHook(): boolean;
  warnings(): string[];
  loadAnew(): Promise<unknown>;
}

/** One thread on one connection: its line of turns, and what Codex last said of it. */
export class Lane implements Track {
  readonly link: Link;
  readonly threadId: string;
  readonly meter: UsageMeter = new UsageMeter();
  readonly unreportedCalls: UnreportedCalls = new UnreportedCalls(this);
  /** These hear the thread's sub-agents too. */
  readonly handlers: Set<AnyRequestHandler> = new Set();
  readonly listeners: Set<(notification: Notification) => unknown> = new Set();
  readonly duties: Duties;
  /** Those of the handle that sent the turn that runs, or the last one. */
  guards: Guards | undefined;
  /** Those of every handle. The thread may be loaded with any of them. */
  readonly allGuards: Set<Guards> = new Set();
  /** Set once the host has let go of the thread without stopping it. Its requests are then left to another client. */
  detached = false;
  /** Whether the thread is in plan mode. Unknown at first for one with a history. */
  planning: boolean | undefined;
  /** What the last turn was allowed. */
  lastSandbox: object | undefined;
  /** These are of the handle that opened it last. */
  cwd: string | undefined;
  opening: Opening | undefined;
  /** The name of its private temporary folder. */
  scratch: string | undefined;
  told: Told | undefined;
  answerCheck: Omit<TurnsOptions, "signal"> = {};
  /** Set while any turn runs, ours or not. A `turn/start` then would join it under an id that never ends. */
  busy: (Deferred<void> & { turnId?: string }) | undefined;
  /** After a resume: the turn from a lost connection that was stopped, if any. */
  orphan: Promise<string | undefined> | undefined;
  lastActivityAt: number = performance.now();
  /** What Codex has loaded the thread with. Absent when it must be loaded anew before its next turn. */
  loadedWith: Opening | undefined;
  /** Readies the thread for one turn at a time, since that goes on for a while after a stop. */
  readonly readying: ReturnType<typeof inOrder> = inOrder();
  /** The confinement that it was last loaded with. */
  plan: Plan | undefined;
  /** The writable roots that Codex has for it, where they are known. They last from turn to turn. */
  workspaceRoots: string[] | undefined;
  /** Set when a stop caught sub-agents. Loading their parent anew does not end their scripts. */
  stoppedSubAgents = false;
  /** How often Codex has dropped the thread from memory. */
  unloads = 0;
  /** Absent for a thread that is never saved. */
  rolloutPath: string | undefined;
  /** The async context of the turn that runs, or of the last one. The host's callbacks run in it. */
  inContext: InContext = AsyncLocalStorage.snapshot();
  /** Absent without a tracer. */
  readonly spans: ThreadSpans | undefined;
  readonly otherWriters: OtherWriters;
  readonly #surroundings: RouterView;
  readonly #toldWarnings = new Set<string>();
  readonly #hooks = new RunningHooks();
  readonly #looseCommands = new LooseCommands();
  readonly #line = new Set<TrackedTurn>();
  #current: TrackedTurn | undefined;
  #last: TrackedTurn | undefined;
  #hasHadTurn = false;
  #checkedBytes = 0;
  #held: { notifications: Notification[]; released: Deferred<void> } | undefined;
  readonly #owedAnswers = new Set<AnyRequest>();

  constructor(link: Link, threadId: string, surroundings: RouterView) {
    this.link = link;
    this.threadId = threadId;
    this.#surroundings = surroundings;
    this.duties = new Duties(threadId);
    this.otherWriters = new OtherWriters(link);
    this.spans = link.tracing && new ThreadSpans(link.tracing, threadId);
    if (this.spans) this.listeners.add(this.spans.hear);
  }

  get turns(): TrackedTurn[] {
    return [...this.#line];
  }

  readonly silentForMs = (): number =>
    this.#owedAnswers.size > 0 || this.#hooks.any || this.#surroundings.subAgentRunsHook()
      ? 0
      : performance.now() - this.lastActivityAt;

  /** Whether a request of this turn may be meant for us, and not for another client of a shared server. */
  runs(turnId: string): boolean {
    return this.#current?.id === turnId || this.#current?.isStarting === true;
  }

  enter(turn: TrackedTurn): void {
    const { signal, closed } = this.link.connection;
    if (this.#line.size > 0) this.spans?.wait(turn);
    this.#line.add(turn);
    if (signal.aborted) void closed.then((cause) => turn.lose(cause));
    else this.#advance();
  }

  leave(turn: TrackedTurn): void {
    this.#line.delete(turn);
    if (turn.id && turn.id === this.busy?.turnId) this.markIdle();
    if (this.#current === turn) {
      this.#current = undefined;
      this.spans?.endTools(this.threadId);
    }
    this.#advance();
  }

  /** Holds back what Codex sends, until the returned function is called. */
  hold(): () => void {
    const held = { notifications: [], released: deferred() };
    this.#held = held;
    return () => {
      this.#held = undefined;
      for (const notification of held.notifications) this.receive(notification);
      // The caller of a resume gets a moment to add its own handlers.
      setImmediate(held.released.resolve);
    };
  }

  /** Resolves when the thread's requests may be answered. */
  get released(): Promise<void> | undefined {
    return this.#held?.released.promise;
  }

  /** Ends the thread's turns for us and answers nothing more, so that Codex runs on. */
  async detach(): Promise<void> {
    this.detached = true;
    for (const request of this.#owedAnswers) request.abstain();
    await Promise.all(this.turns.toReversed().map((turn) => turn.detach()));
  }

  subAgents(): Promise<Map<string, string | undefined>> {
    return this.#surroundings.subAgents();
  }

  countCalls(): void {
    this.#last?.countCalls();
  }

  addSubAgentUsage(used: Usage): void {
    this.#last?.addSubAgentUsage(used);
  }

  receive(sent: Notification): void {
    if (this.#held) return void this.#held.notifications.push(sent);
    const notification = this.duties.identities.hear(sent);
    this.lastActivityAt = this.link.connection.lastReadAt;
    const { method, params } = notification;
    if (method === "turn/started") this.markBusy((params as ParamsOf<typeof method>).turn.id);
    else if (method === "turn/completed") {
      const { id } = (params as ParamsOf<typeof method>).turn;
      if (id === (this.busy?.turnId ?? id)) this.markIdle();
    } else if (method === "item/started") {
      // A review's `turn/started` comes late, and until then Codex 0.146.0 would take a message and lose it.
      const { item, turnId } = params as ParamsOf<typeof method>;
      if (item?.type === "enteredReviewMode") this.markBusy(turnId);
    } else if (method === "item/completed") {
      if (mayHaveLostSession((params as ParamsOf<typeof method>).item)) this.loadedWith = undefined;
    } else if (method === "thread/status/changed") {
      const { type } = (params as ParamsOf<typeof method>).status;
      if (type !== "active") this.markIdle();
      if (type === "notLoaded") {
        this.unloads++;
        this.#looseCommands.forget();
        this.loadedWith = undefined;
      }
    } else if (method === "thread/tokenUsage/updated" && !this.#current) {
      this.meter.advance((params as ParamsOf<typeof method>).tokenUsage);
    }
    this.#hooks.hear(method);
    this.#current?.receive(notification);
    this.announce(notification);
  }

  /** Takes a notification of the thread or of a sub-agent. */
  announce(notification: Notification): void {
    this.duties.hear(notification);
    const begunBy = this.#looseCommands.hear(notification);
    if (begunBy && this.link.stoppedTurns.has(begunBy)) void this.#endLooseCommands();
    // A sub-agent can outlive its turn, but not its guard.
    if (this.guards?.hear(notification) && !this.#current) void this.stopLeftovers();
    if (this.listeners.size === 0) return;
    this.inContext(() => {
      for (const listener of this.listeners) this.link.connection.log.guard("A listener", listener, notification);
    });
  }

  /** The warnings that no turn of this thread has told yet. */
  takeWarnings(): string[] {
    const untold = this.#surroundings.warnings().filter((warning) => !this.#toldWarnings.has(warning));
    for (const warning of untold) this.#toldWarnings.add(warning);
    return untold;
  }

  markBusy(turnId?: string): void {
    this.#hasHadTurn = true;
    if (turnId) this.otherWriters.noteOwn(turnId);
    this.busy = { ...(this.busy ?? deferred()), turnId };
  }

  /** Holds the line for a turn that a raw request is about to begin. */
  expectTurn(reply: Promise<unknown>): void {
    if (this.busy) return;
    this.markBusy();
    const expected = this.busy;
    reply.catch(() => this.busy === expected && this.markIdle());
  }

  /** Time that the host takes to answer is not Codex's silence. */
  async waitForHost(request: AnyRequest): Promise<void> {
    this.#owedAnswers.add(request);
    await request.settled;
    this.#owedAnswers.delete(request);
    this.lastActivityAt = performance.now();
  }

  /** Whether Codex took the interrupt. */
  async interrupt(turnId: string, threadId: string = this.threadId): Promise<boolean> {
    const options = { needs: [], timeoutMs: this.link.interruptGraceMs };
    this.link.stoppedTurns.add(turnId);
    return this.link.connection.request("turn/interrupt", { threadId, turnId }, options).then(
      () => true,
      () => false,
    );
  }

  /** Ends the thread's sub-agents and the commands that it and they left running. */
  async stopLeftovers(): Promise<void> {
    await this.stopBeforeLoading();
    await this.#endLooseCommands();
  }

  /** As `stopLeftovers`, less what loading the thread anew will end. */
  async stopBeforeLoading(): Promise<void> {
    const { connection, interruptGraceMs: timeoutMs } = this.link;
    const stop = async ([threadId, turnId]: [string, string | undefined]): Promise<void> => {
      if (turnId) await this.interrupt(turnId, threadId);
      await connection
        .request("thread/backgroundTerminals/clean", { threadId }, { needs: [], timeoutMs })
        .catch((error) => this.#warnOfCommands(error));
    };
    // A script in code mode sleeps through a stop, and would wake in the next turn.
    this.loadedWith = undefined;
    const subAgents = [...(await this.#surroundings.subAgents())];
    this.stoppedSubAgents ||= subAgents.some(([, turnId]) => turnId !== undefined);
    await Promise.all([stop([this.threadId, undefined]), ...subAgents.map(stop)]);
  }

  /** A recent turn as Codex has stored it. */
  async readTurn(id: string): Promise<Turn | undefined> {
    return (await this.recentTurns(5)).find((turn) => turn.id === id);
  }

  /** Latest first. None if they cannot be read. */
  async recentTurns(limit: number): Promise<Turn[]> {
    const { connection } = this.link;
    try {
      return (await connection.request("thread/turns/list", { threadId: this.threadId, limit }, { needs: ["data"] }))
        .data;
    } catch (error) {
      connection.log.write("warn", `The thread's turns could not be read back: ${messageOf(error)}`);
      return [];
    }
  }

  /** A script can outlive its turn, and then runs on with the rights of the next. This has any such script ended first. */
  async endScripts(): Promise<void> {
    if (!this.rolloutPath || !this.#hasHadTurn) return;
    const seen = await scriptSince(this.link, this.rolloutPath, this.#checkedBytes).catch(() => undefined);
    this.#checkedBytes = seen?.size ?? 0;
    if (seen?.found !== false) this.loadedWith = undefined;
  }

  /** The last resort for a turn that may be running and cannot be stopped. */
  retire(cause: CodexError): void {
    const message = `Codex did not confirm the end of a turn, so its connection was closed. ${cause.message}`;
    this.link.connection.log.write("error", message);
    void this.link.connection.close(new CodexError("turn_unconfirmed", message, { cause, retryable: true }));
  }

  close(): void {
    this.spans?.endTools();
    for (const guards of this.allGuards) guards.close();
    // On a shared server, a turn may go on without us.
    if (!this.detached && (this.link.local || !this.link.connection.signal.aborted)) this.removeScratch();
  }

  removeScratch(): void {
    if (this.scratch) void removeScratch(this.link, this.scratch);
    this.scratch = undefined;
  }

  markIdle(): void {
    this.busy?.resolve();
    this.busy = undefined;
  }

  async #endLooseCommands(): Promise<void> {
    if (!this.#looseCommands.any || !this.rolloutPath || this.detached) return;
    // A turn that is on its way loads the thread anew itself.
    if (this.busy || this.#current?.isOver === false) return;
    this.#looseCommands.forget();
    await this.#surroundings.loadAnew().catch((error) => this.#warnOfCommands(error));
  }

  #warnOfCommands(error: unknown): void {
    this.link.connection.log.write("warn", `Commands may still be running: ${messageOf(error)}`);
  }

  #advance(): void {
    const [next] = this.#line;
    if (this.#current || !next) return;
    this.#current = next;
    this.#last = next;
    this.#hooks.forget();
    this.lastActivityAt = performance.now();
    this.inContext = this.spans?.begin(next) ?? next.inContext;
    void this.inContext(() => next.run());
  }
}
