import { withDeadline } from "@codex-harness/internal";
import type { Shared } from "../conversation/scope.js";
import { fingerprint } from "../fingerprint.js";
import type { Approval, ApprovalDecision } from "../host.js";
import { ANSWER_TIMEOUT_MS } from "../options.js";

const DECISIONS: ApprovalDecision[] = ["allow-once", "allow-always", "deny"];
const MOST_REMEMBERED = 10_000;

/** Asks the host, and remembers "allow-always" here: Codex's own memory is wider, and is written to its config. */
export class Approvals {
  readonly #shared: Pick<Shared, "options" | "log" | "cwd">;
  readonly #allowed = new Map<string, { conversationId: string; until: number }>();

  constructor(shared: Pick<Shared, "options" | "log" | "cwd">) {
    this.#shared = shared;
  }

  /** Whether the request is allowed. Nothing when the host has no handler, threw or did not answer in time. */
  async decide(request: Approval, provider: string, signal?: AbortSignal): Promise<boolean | undefined> {
    const { options, cwd } = this.#shared;
    const { allowAlwaysMs = 3_600_000 } = options;
    // All but what differs between two requests for the very same thing.
    const { threadId, itemId, reason, ...subject } = request;
    const key = fingerprint({ provider, cwd, subject });
    if (Date.now() < (this.#allowed.get(key)?.until ?? 0)) return true;
    this.#allowed.delete(key);

    const decision = await this.ask(request, signal);
    if (decision !== undefined && !DECISIONS.includes(decision)) {
      this.#shared.log.write(
        "error",
        `host.approve must return one of ${DECISIONS.join(", ")}. Its answer counts as deny.`,
      );
    }
    if (decision === "allow-always") {
      const [oldest] = this.#allowed.keys();
      if (oldest && this.#allowed.size >= MOST_REMEMBERED) this.#allowed.delete(oldest);
      this.#allowed.set(key, { conversationId: request.conversationId, until: Date.now() + allowAlwaysMs });
    }
    return decision === undefined ? undefined : decision === "allow-once" || decision === "allow-always";
  }

  /** Asks, whatever is remembered. */
  ask(request: Approval, signal?: AbortSignal): Promise<ApprovalDecision | undefined> {
    const { options, log } = this.#shared;
    const { host, answerTimeoutMs: timeoutMs = ANSWER_TIMEOUT_MS } = options;
    return withDeadline("The approval", { timeoutMs, signal }, (own) =>
      host?.approve?.(request, { signal: own }),
    ).catch((error) => void (signal?.aborted || log.failure("host.approve", error)));
  }

  forget(conversationId: string): void {
    for (const [key, allowed] of this.#allowed)
      if (allowed.conversationId === conversationId) this.#allowed.delete(key);
  }
}
