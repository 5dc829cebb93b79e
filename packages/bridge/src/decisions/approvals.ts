import type { Approval, ApprovalDecision } from "../api/host.js";
import type { ActiveTurn, ApprovalSubject } from "../state/active-turn.js";
import { fingerprint } from "../state/fingerprint.js";
import type { HostCalls } from "../telemetry/host-calls.js";
import type { Asker, Decisions } from "./decisions.js";

export const DECISIONS: readonly string[] = ["allow-once", "allow-always", "deny"] satisfies ApprovalDecision[];
const MAX_REMEMBERED = 10_000;

/** Asks the host, and remembers "allow-always" here: Codex's own memory is wider, and is written to its config. */
export class Approvals {
  readonly #decisions: Decisions;
  readonly #allowAlwaysMs: number;
  readonly #allowed = new Map<string, { conversationId: string; until: number }>();

  constructor(decisions: Decisions, allowAlwaysMs: number) {
    this.#decisions = decisions;
    this.#allowAlwaysMs = allowAlwaysMs;
  }

  /** Whether the request is allowed. Nothing when the host has no handler, threw or did not answer in time. */
  async decide(
    calls: HostCalls,
    turn: ActiveTurn,
    subject: ApprovalSubject,
    signal: AbortSignal,
  ): Promise<boolean | undefined> {
    const { conversationId, sender, place } = turn;
    // All but what differs between two requests for the very same thing.
    const { threadId, itemId, reason, ...what } = subject;
    const key = fingerprint({ conversationId, sender: sender?.id, provider: place.provider, cwd: place.cwd, what });
    if (Date.now() < (this.#allowed.get(key)?.until ?? 0)) return true;
    this.#allowed.delete(key);

    const decision = await this.ask(calls, turn, subject, signal);
    if (decision === "allow-always") {
      const [oldest] = this.#allowed.keys();
      if (oldest && this.#allowed.size >= MAX_REMEMBERED) this.#allowed.delete(oldest);
      this.#allowed.set(key, { conversationId, until: Date.now() + this.#allowAlwaysMs });
    }
    return decision && decision !== "deny";
  }

  /** Asks, whatever is remembered. */
  async ask(
    calls: HostCalls,
    asker: Asker,
    subject: ApprovalSubject,
    signal?: AbortSignal,
  ): Promise<ApprovalDecision | undefined> {
    const { host, conversationId, log } = calls;
    if (!host.approve) return undefined;
    return this.#decisions.ask<ApprovalDecision>(calls, asker, {
      kind: "approval",
      key: fingerprint([subject.threadId, subject.itemId, subject.kind, "command" in subject && subject.command]),
      signal,
      prepare: ({ id, signal: over, settle }) => {
        // A host that has answered by itself is not told to take its prompt down.
        const elsewhere = new AbortController();
        let answered = false;
        over.addEventListener("abort", () => answered || elsewhere.abort());
        const show = async (): Promise<void> => {
          const request = { ...subject, id, conversationId, sender: asker.sender } as Approval;
          const answer = await host.approve?.(request, { signal: elsewhere.signal });
          if (answer === "pending") return;
          answered = true;
          if (answer === undefined || DECISIONS.includes(answer)) return void settle(answer);
          log.write(
            "error",
            `host.approve must return pending or one of ${DECISIONS.join(", ")}. Its answer counts as deny.`,
          );
          settle("deny");
        };
        return { handle: { decide: settle }, show };
      },
    });
  }

  forget(conversationId: string): void {
    for (const [key, allowed] of this.#allowed)
      if (allowed.conversationId === conversationId) this.#allowed.delete(key);
  }
}
