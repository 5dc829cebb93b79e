import { fingerprint } from "@codex-harness/internal";
import type { Approval, ApprovalDecision } from "../api/host.js";
import type { Ledger } from "../ledger/ledger.js";
import type { HostCalls } from "../telemetry/host-calls.js";
import type { Asker, Decisions } from "./decisions.js";

type Without<Union, Key extends string> = Union extends unknown ? Omit<Union, Key> : never;
export type ApprovalSubject = Without<Approval, "id" | "conversationId" | "sender">;

export const DECISIONS: readonly string[] = ["allow-once", "allow-always", "deny"] satisfies ApprovalDecision[];

/** Asks the host, and stores "allow-always" with the conversation: Codex's own memory is wider, and is written to its config. */
export class Approvals {
  readonly #decisions: Decisions;
  readonly #allowAlwaysMs: number;

  constructor(decisions: Decisions, allowAlwaysMs: number) {
    this.#decisions = decisions;
    this.#allowAlwaysMs = allowAlwaysMs;
  }

  /** Whether the request is allowed. Nothing when the host has no handler, threw or did not answer in time. */
  async decide(
    { calls, ledger }: { calls: HostCalls; ledger: Ledger },
    turn: Asker & { place: { provider: string; cwd: string } },
    subject: ApprovalSubject,
    signal: AbortSignal,
  ): Promise<boolean | undefined> {
    const { sender, place } = turn;
    // All but what differs between two requests for the very same thing.
    const { threadId, itemId, reason, ...what } = subject;
    const key = {
      kind: "allowed",
      name: fingerprint({ sender: sender?.id, provider: place.provider, cwd: place.cwd, what }),
    };
    const [allowed] = await ledger.records({ ...key, limit: 1 });
    if (allowed && Date.now() < (allowed.value as { until: number }).until) return true;

    const decision = await this.ask(calls, turn, subject, signal);
    const until = Math.min(Date.now() + this.#allowAlwaysMs, Number.MAX_SAFE_INTEGER);
    if (decision === "allow-always") ledger.stage({ records: [{ ...key, index: 0, value: { until } }] });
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
}
