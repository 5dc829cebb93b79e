import type { ParamsOf, ThreadItem } from "@codex-harness/protocol";
import type { Notification } from "@codex-harness/transport";
import type { EndedCall } from "./hooks.js";
import { nativeCallId } from "./identities.js";

type Ended = Omit<EndedCall, "conversationId" | "sender">;
const MAX_REMEMBERED = 1000;

/** Gives `afterToolCall` each of Codex's own calls once, though the relay and the items each miss some. */
export class NativeCalls {
  readonly #observe: (call: Ended) => void;
  readonly #relayed: boolean;
  /** Items whose report from the relay, which comes later and has the model's own input, may yet come. */
  readonly #held = new Map<string, Ended>();
  readonly #running = new Set<string>();
  readonly #reported = new Set<string>();

  constructor(observe: (call: Ended) => void, relayed: boolean) {
    this.#observe = observe;
    this.#relayed = relayed;
  }

  fromRelay(call: Ended): void {
    this.#report({ ...call, success: this.#held.get(call.callId)?.success });
  }

  hear({ method, params }: Notification): void {
    if (method === "turn/started") this.#running.add((params as ParamsOf<typeof method>).threadId);
    if (method === "turn/completed") {
      const { threadId } = params as ParamsOf<typeof method>;
      this.#running.delete(threadId);
      this.flush(threadId);
    }
    if (method !== "item/completed") return;
    const { item, threadId, turnId } = params as ParamsOf<typeof method>;
    const described = describe(item);
    if (!described || !("status" in item) || item.status === "declined") return;
    const callId = nativeCallId({ turnId, itemId: item.id });
    const call = { ...described, threadId, callId, success: item.status === "completed" };
    // A command can end after its turn has, and then no hook follows.
    if (this.#relayed && this.#running.has(threadId)) this.#held.set(callId, call);
    else this.#report(call);
  }

  /** Reports what the relay has not, for one thread or for all. */
  flush(threadId?: string): void {
    for (const call of this.#held.values()) if (call.threadId === (threadId ?? call.threadId)) this.#report(call);
  }

  #report(call: Ended): void {
    this.#held.delete(call.callId);
    if (this.#reported.has(call.callId)) return;
    const [oldest] = this.#reported.add(call.callId);
    if (oldest && this.#reported.size > MAX_REMEMBERED) this.#reported.delete(oldest);
    this.#observe(call);
  }
}

function describe(item: ThreadItem): Pick<Ended, "kind" | "name" | "input" | "output"> | undefined {
  switch (item.type) {
    case "commandExecution":
      return { kind: "shell", name: "Bash", input: { command: item.command }, output: item.aggregatedOutput ?? "" };
    case "fileChange":
      return {
        kind: "patch",
        name: "apply_patch",
        input: { command: item.changes.map(({ kind, path, diff }) => `${kind.type} ${path}\n${diff}`).join("\n") },
        output: item.status,
      };
    case "mcpToolCall":
      return {
        kind: "mcp",
        name: `mcp__${item.server}__${item.tool}`,
        input: item.arguments,
        output: item.result ?? item.error,
      };
    default:
      return undefined;
  }
}
