import type { ParamsOf } from "@codex-harness/protocol";
import type { Notification } from "@codex-harness/transport";
import type { ActiveTurn } from "../state/active-turn.js";

/** Which turn each of a conversation's threads acts for. A sub-agent acts for the turn that set it to work, until it rests. */
export class TurnOwners {
  /** The turn that runs on the conversation's own thread, or the last one. */
  current: ActiveTurn;
  readonly #owners = new Map<string, ActiveTurn>();
  readonly #parents = new Map<string, string>();

  constructor(first: ActiveTurn) {
    this.current = first;
  }

  of(threadId: string): ActiveTurn {
    return this.#owners.get(threadId) ?? this.current;
  }

  hear({ method, params }: Notification): void {
    const root = this.current.place.threadId;
    if (method === "turn/started") {
      const { threadId } = params as ParamsOf<typeof method>;
      if (threadId !== root) this.#owners.set(threadId, this.of(this.#parents.get(threadId) ?? root));
    }
    if (method !== "item/started" && method !== "item/completed") return;
    const { threadId, item } = params as ParamsOf<typeof method>;
    const named =
      item.type === "subAgentActivity"
        ? [item.agentThreadId]
        : item.type === "collabAgentToolCall"
          ? item.receiverThreadIds
          : [];
    // The first thread to name a sub-agent is the one that spawned it.
    for (const child of named.filter((id) => id !== root && !this.#parents.has(id))) {
      this.#parents.set(child, threadId);
      this.#owners.set(child, this.of(threadId));
    }
  }
}
