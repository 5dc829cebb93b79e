import { type Log, REDACTED, redactDeep } from "@codex-harness/internal";
import type { Traffic } from "@codex-harness/transport";
import type { TrajectoryEvent } from "../api/diagnostics.js";
import { shorten } from "../api/transcript.js";
import type { SecretAnswers } from "./secret-answers.js";

const MAX_KEPT_CHARACTERS = 8_000_000;
const MAX_STRING_CHARACTERS = 20_000;
const MAX_OPEN_REQUESTS = 1000;

/** The latest traffic of all of a bridge's servers. */
export class Trajectory {
  readonly #log: Log;
  readonly #listener: ((event: TrajectoryEvent) => unknown) | undefined;
  readonly #kept = new Set<{ threadId?: string; line: string }>();
  readonly #secrets: SecretAnswers;
  #size = 0;

  constructor(log: Log, secrets: SecretAnswers, listener: ((event: TrajectoryEvent) => unknown) | undefined) {
    this.#log = log;
    this.#secrets = secrets;
    this.#listener = listener;
  }

  /** A listener for one connection, within which ids are unique. */
  tap(): (traffic: Traffic) => void {
    const open = new Map<string, Pick<TrajectoryEvent, "method" | "threadId">>();
    return ({ direction, message: { id, method, params, result, error } }) => {
      if (typeof method !== "string") {
        const key = `${direction === "sent" ? "received" : "sent"} ${id}`;
        const request = open.get(key) ?? { method: "" };
        open.delete(key);
        const threadId = request.threadId ?? threadOf(result);
        return this.#add({ direction, kind: "reply", method: request.method, threadId, data: error ?? result });
      }
      // The items repeat their deltas, and a secret that is split over several could not be found.
      if (/delta$/i.test(method)) return;
      const about = { method, threadId: threadOf(params) };
      const [oldest] = open.keys();
      if (oldest && open.size >= MAX_OPEN_REQUESTS) open.delete(oldest);
      if (id !== undefined) open.set(`${direction} ${id}`, about);
      this.#add({ direction, kind: id === undefined ? "notification" : "request", ...about, data: params });
    };
  }

  /** As JSON Lines. With `threadIds`, only what concerns those threads. */
  export(threadIds?: string[]): string {
    const wanted = [...this.#kept].filter(({ threadId }) => !threadIds || threadIds.includes(threadId ?? ""));
    return wanted.map(({ line }) => `${line}\n`).join("");
  }

  #add(event: Omit<TrajectoryEvent, "at">): void {
    const line = JSON.stringify({ at: Date.now(), ...event, data: this.#redacted(event) });
    this.#kept.add({ threadId: event.threadId, line });
    this.#size += line.length;
    for (const oldest of this.#kept) {
      if (this.#size <= MAX_KEPT_CHARACTERS) break;
      this.#kept.delete(oldest);
      this.#size -= oldest.line.length;
    }
    if (this.#listener) this.#log.guard("host.onTrajectory", this.#listener, JSON.parse(line));
  }

  #redacted({ method, kind, threadId, data }: Omit<TrajectoryEvent, "at">): unknown {
    // The config holds MCP servers' environments and headers, under any names.
    if (method === "config/read" && kind === "reply") return REDACTED;
    const owner = this.#secrets.ownerOf(threadId);
    if (owner !== undefined) for (const child of subAgentsIn(data)) this.#secrets.claimThread(child, owner);
    const hideAnswers = this.#secrets.inConversation(owner) ?? String;
    return redactDeep(data, (text) => shorten(this.#log.redact(hideAnswers(text)), MAX_STRING_CHARACTERS), true);
  }
}

function subAgentsIn(payload: unknown): string[] {
  const { item } = (payload ?? {}) as { item?: { agentThreadId?: string; receiverThreadIds?: string[] } };
  return [item?.agentThreadId ?? [], item?.receiverThreadIds ?? []].flat();
}

function threadOf(payload: unknown): string | undefined {
  const { threadId, thread } = (payload ?? {}) as { threadId?: string; thread?: { id?: string } };
  return threadId ?? thread?.id;
}
