import { fingerprint } from "@codex-harness/internal";
import type { ParamsOf, ThreadItem } from "@codex-harness/protocol";
import type { Notification } from "@codex-harness/transport";
import type { ApprovalRequest } from "../decisions/approvals.js";
import type { Duty } from "./duty.js";
import { Identities } from "./identities.js";

const isSpawn = (item: ThreadItem): boolean =>
  item.type === "subAgentActivity" ? item.kind === "started" : "tool" in item && item.tool === "spawnAgent";

/** Which turn a thread and each of its sub-agents act for. A sub-agent acts for the turn that set it to work, until it rests. */
export class Duties {
  /** That of the turn that runs on the thread itself, or of the last one. */
  current: Duty | undefined;
  readonly identities: Identities = new Identities();
  /** By item: the calls that were pending when we attached. Another host may have run them. */
  readonly repeatedCalls: Set<string> = new Set();
  readonly #rootId: string;
  readonly #ofSubAgents = new Map<string, Duty | undefined>();
  readonly #parents = new Map<string, string>();
  /** Spawned, and yet to start. That can take until the next turn has begun. */
  readonly #unstarted = new Set<string>();
  readonly #allowedForSession = new Set<string>();

  constructor(rootId: string) {
    this.#rootId = rootId;
  }

  of(threadId: string): Duty | undefined {
    return this.#ofSubAgents.get(threadId) ?? this.current;
  }

  /** Asks about a call for which a hook wants approval. Codex knows nothing of that, so "session" is remembered here. */
  async approveTool(duty: Duty, request: ApprovalRequest & { kind: "tool" }, signal: AbortSignal): Promise<boolean> {
    const key = fingerprint([request.tool, request.input]);
    if (this.#allowedForSession.has(key)) return true;
    const answer = await duty
      .approve(request, signal)
      .catch((error) => void (signal.aborted || duty.log.failure("approve", error)));
    if (answer === "session") this.#allowedForSession.add(key);
    return Boolean(answer);
  }

  hear({ method, params }: Notification): void {
    const root = this.#rootId;
    if (method === "turn/started") {
      const { threadId } = params as ParamsOf<typeof method>;
      if (threadId !== root && !this.#unstarted.delete(threadId))
        this.#ofSubAgents.set(threadId, this.of(this.#parents.get(threadId) ?? root));
    }
    if (method !== "item/started" && method !== "item/completed") return;
    const { threadId, item } = params as ParamsOf<typeof method>;
    const named =
      item?.type === "subAgentActivity"
        ? [item.agentThreadId]
        : item?.type === "collabAgentToolCall"
          ? item.receiverThreadIds
          : [];
    // The first thread to name a sub-agent is the one that spawned it.
    for (const child of named.filter((id) => id !== root && !this.#parents.has(id))) {
      if (isSpawn(item) && !this.#ofSubAgents.has(child)) this.#unstarted.add(child);
      this.#parents.set(child, threadId);
      this.#ofSubAgents.set(child, this.of(threadId));
    }
  }
}
