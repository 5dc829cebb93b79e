import type { ParamsOf, Thread, Turn } from "@codex-harness/protocol";
import type { Notification, RequestContext } from "@codex-harness/transport";
import type { AnyRequest } from "@codex-harness/transport/internal";
import type { Link } from "../link/link.js";
import { readHistory } from "../rollout/history.js";
import { UsageMeter } from "../turn/usage.js";
import { Lane } from "./lane.js";
import { confined } from "./opening.js";
import { reopen } from "./reopen.js";
import { askHost, refusal } from "./requests.js";
import { RunningHooks } from "./running-hooks.js";
import { Warnings } from "./warnings.js";

/** A thread that we did not open, which may turn out to be a sub-agent of one that we did. */
interface ForeignThread {
  owner: Promise<Lane | undefined>;
  resolvedOwner?: Lane;
  runningTurnId?: string;
  hooks: RunningHooks;
  meter: UsageMeter;
}

const MAX_NESTING = 32;

/** Hands each notification and server request to the thread that it concerns. */
export class Router {
  readonly warnings: Warnings;
  readonly #link: Link;
  readonly #lanes = new Map<string, Lane>();
  readonly #foreign = new Map<string, ForeignThread>();
  /** Deltas come in long runs, and comparing the id is cheaper than hashing it. */
  #lastLane: Lane | undefined;

  constructor(link: Link) {
    this.#link = link;
    this.warnings = new Warnings(link);
    link.connection.onAnyNotification((notification) => this.#route(notification));
    link.connection.onAnyRequest((request, context) => this.#answer(request, context));
    void link.connection.closed.then((cause) => {
      for (const lane of this.#lanes.values()) {
        lane.close();
        for (const turn of lane.turns) void turn.lose(cause);
      }
    });
  }

  /** The lane of a thread that is open. */
  find(threadId: string): Lane | undefined {
    const lane = this.#lanes.get(threadId);
    return lane?.detached ? undefined : lane;
  }

  /** A thread that is opened twice has one lane, and so one line of turns. */
  open(threadId: string): Lane {
    const lane: Lane =
      this.find(threadId) ??
      new Lane(this.#link, threadId, {
        warnings: () => this.warnings.about(threadId),
        subAgents: () => this.subAgentsOf(lane),
        subAgentRunsHook: () => [...this.#foreign.values()].some((one) => one.resolvedOwner === lane && one.hooks.any),
        loadAnew: async () => lane.opening && lane.plan && reopen(lane, confined(lane.opening, lane.plan)),
      });
    this.#lanes.set(threadId, lane);
    this.#lastLane = undefined;
    this.#foreign.delete(threadId);
    return lane;
  }

  get lanes(): Lane[] {
    return [...this.#lanes.values()];
  }

  isOpen(lane: Lane): boolean {
    return this.#lanes.get(lane.threadId) === lane;
  }

  close(lane: Lane): void {
    lane.close();
    this.#lastLane = undefined;
    if (this.isOpen(lane)) this.#lanes.delete(lane.threadId);
    for (const [id, foreign] of this.#foreign) if (foreign.resolvedOwner === lane) this.#foreign.delete(id);
  }

  #route(notification: Notification): void {
    if (this.warnings.hear(notification)) for (const lane of this.#lanes.values()) lane.turns[0]?.tellWarnings();
    if (notification.method === "account/rateLimits/updated") {
      this.#tellRateLimits(notification);
      for (const lane of this.#lanes.values()) lane.countCalls();
    }
    const threadId = (notification.params as { threadId?: unknown } | undefined)?.threadId;
    if (typeof threadId !== "string") return;
    this.#link.stoppedTurns.hear(notification);
    if (this.#lastLane?.threadId !== threadId) this.#lastLane = this.#lanes.get(threadId);
    if (this.#lastLane) this.#lastLane.receive(notification);
    else if (this.#lanes.size > 0) this.#trackForeignThread(threadId, notification);
  }

  /** They are the account's, so every turn that runs hears them. A provider that reports none gives empty ones. */
  #tellRateLimits({ params }: Notification): void {
    const { rateLimits } = params as ParamsOf<"account/rateLimits/updated">;
    if (!rateLimits?.primary && !rateLimits?.secondary && !rateLimits?.credits) return;
    for (const lane of this.#lanes.values()) lane.turns[0]?.tell({ type: "rateLimits", rateLimits });
  }

  /** Takes up a turn, of an open thread or of its sub-agent, that began before we listened. */
  async catchUp(lane: Lane, { id: threadId, path }: Pick<Thread, "id" | "path">, found: Turn): Promise<Turn> {
    if (!this.#lanes.has(threadId)) this.#meet(threadId, 0).runningTurnId = found.id;
    const history = path ? await readHistory(this.#link, path).catch(() => undefined) : undefined;
    const turn = lane.duties.identities.catchUp(threadId, found, history?.endedCalls);
    for (const item of turn.items)
      if (item.type === "dynamicToolCall" && item.status === "inProgress") lane.duties.repeatedCalls.add(item.id);
    return turn;
  }

  #trackForeignThread(threadId: string, notification: Notification): void {
    const { method, params } = notification;
    const foreign = method === "turn/started" ? this.#meet(threadId, 0) : this.#foreign.get(threadId);
    if (!foreign) return;
    if (method === "turn/started") foreign.runningTurnId = (params as ParamsOf<typeof method>).turn.id;
    foreign.hooks.hear(method);
    if (method === "turn/completed") {
      foreign.runningTurnId = undefined;
      foreign.hooks.forget();
    }
    if (method === "thread/closed") this.#foreign.delete(threadId);
    const used =
      method === "thread/tokenUsage/updated" && foreign.meter.advance((params as ParamsOf<typeof method>).tokenUsage);
    void foreign.owner.then((lane) => {
      if (used) lane?.addSubAgentUsage(used);
      lane?.announce(lane.duties.identities.hear(notification));
    });
    // A parent that waits for a working sub-agent has not stalled.
    if (foreign.resolvedOwner) foreign.resolvedOwner.lastActivityAt = this.#link.connection.lastReadAt;
  }

  /** Codex announces no sub-agent, so its parent has to be read. */
  #meet(threadId: string, depth: number): ForeignThread {
    const findOwner = async (): Promise<Lane | undefined> => {
      const { thread } = await this.#link.connection.request("thread/read", { threadId }, { needs: ["thread"] });
      const parent = depth < MAX_NESTING && thread.parentThreadId !== threadId ? thread.parentThreadId : undefined;
      foreign.resolvedOwner = parent ? await this.ownerOf(parent, depth + 1) : undefined;
      return foreign.resolvedOwner;
    };
    const foreign: ForeignThread = this.#foreign.get(threadId) ?? {
      owner: findOwner().catch(() => void this.#foreign.delete(threadId)),
      hooks: new RunningHooks(),
      meter: new UsageMeter(),
    };
    this.#foreign.set(threadId, foreign);
    return foreign;
  }

  async ownerOf(threadId: string, depth = 0): Promise<Lane | undefined> {
    return this.#lanes.get(threadId) ?? (this.#lanes.size > 0 ? this.#meet(threadId, depth).owner : undefined);
  }

  async subAgentsOf(lane: Lane): Promise<Map<string, string | undefined>> {
    const found = new Map<string, string | undefined>();
    for (const [id, foreign] of this.#foreign) {
      if ((await foreign.owner) === lane) found.set(id, foreign.runningTurnId);
    }
    return found;
  }

  async #answer(request: AnyRequest, context: RequestContext): Promise<unknown> {
    const { threadId, conversationId } = (request.params ?? {}) as { threadId?: string; conversationId?: string };
    const asker = threadId ?? conversationId;
    const lane = typeof asker === "string" ? await this.ownerOf(asker) : undefined;
    if (lane?.released) await lane.released;
    if (!lane || context.signal.aborted) return undefined;
    if (lane.detached) return request.abstain();
    const { turnId } = request.params as { turnId?: string | null };
    if (turnId && this.#link.stoppedTurns.has(turnId)) return refusal(request);
    if (!this.#link.local && turnId && asker === lane.threadId && !lane.runs(turnId)) {
      // No handler may see it: it is a repeat, or it belongs to another client's turn.
      return (await lane.orphan) === turnId ? refusal(request) : request.abstain();
    }
    void lane.waitForHost(request);
    return askHost({ lane, threadId: asker as string, request, context });
  }
}
