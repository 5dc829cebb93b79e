import { after, type Deferred, deferred, messageOf, withDeadline } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import type { Claim } from "../ledger/claim.js";
import type { InContext } from "../state/active-turn.js";
import { fromStored } from "../state/stored-outcome.js";
import type { Outgoing } from "../state/work.js";
import type { HostCalls } from "../telemetry/host-calls.js";
import type { WorkCell } from "./work-cell.js";

const FIRST_RETRY_MS = 1000;
const LONGEST_RETRY_MS = 300_000;

export interface OutboxParts {
  cell: WorkCell;
  claim: Claim;
  calls: HostCalls;
  timeoutMs: number;
  inOwnContext: InContext;
  hasStoreError(): boolean;
  onChange(): void;
}

/** Hands one kind of outgoing item to the host, in order, and tries a durable one again until it is taken. */
export class Outbox {
  readonly #type: Outgoing["type"];
  readonly #parts: OutboxParts;
  readonly #expected = new Map<string, { inContext: InContext; attempted: Deferred<CodexError | undefined> }>();
  #sending: Promise<void> | undefined;
  #retry: { error: CodexError; cancel(): void } | undefined;
  #retries = true;

  constructor(type: Outgoing["type"], parts: OutboxParts) {
    this.#type = type;
    this.#parts = parts;
  }

  get isBusy(): boolean {
    return this.#sending !== undefined;
  }

  /** Call before the item is added. Resolves after its first attempt, to the failure if there was one. */
  expect(id: string, inContext: InContext): Promise<CodexError | undefined> {
    const attempted = deferred<CodexError | undefined>();
    this.#expected.set(id, { inContext, attempted });
    return attempted.promise;
  }

  /** Sends what waits, unless it is behind one that waits for its next attempt. */
  pump(): void {
    const [next] = this.#items();
    if (this.#retry) {
      for (const { id } of this.#items()) this.#expected.get(id)?.attempted.resolve(this.#retry.error);
    } else if (next && !this.#sending && !this.#parts.claim.signal.aborted) {
      this.#sending = this.#attempt(next).then(() => {
        this.#sending = undefined;
        this.pump();
        this.#parts.onChange();
      });
    }
  }

  /** Drops what it knows of items that are no longer there. */
  prune(): void {
    if (this.#items().length > 0) return;
    this.#retry?.cancel();
    this.#retry = undefined;
    this.#expected.clear();
  }

  /** Tries nothing a second time from now on, and resolves when each first attempt has been made. */
  async close(): Promise<void> {
    this.#retries = false;
    this.#retry?.cancel();
    while (this.#sending) await this.#sending;
  }

  /** Tells whoever waits that no attempt will come. */
  fail(error: CodexError): void {
    for (const { attempted } of this.#expected.values()) attempted.resolve(error);
  }

  #items(): Outgoing[] {
    return this.#parts.cell.work.outbox.filter(({ type }) => type === this.#type);
  }

  async #attempt(item: Outgoing): Promise<void> {
    const { cell, claim, calls, timeoutMs, inOwnContext } = this.#parts;
    const { inContext = inOwnContext, attempted } = this.#expected.get(item.id) ?? {};
    try {
      // A reply waits until the one before is stored as delivered, so that a crash repeats only the latest.
      if (item.type === "end" && claim.stored.outbox.some(({ id }) => id === item.id)) claim.check();
      else await cell.committed();
    } catch {
      return;
    }
    // A reply that is not durable is safe only once the transcript has it.
    if (!item.durable) await claim.transcribed();
    const hand = (): Promise<unknown> => withDeadline("Delivery", { timeoutMs }, (signal) => this.#hand(item, signal));
    const spans = item.type === "reply" ? calls.spans : undefined;
    const error = await inContext(() => spans?.deliver(item, hand) ?? hand()).then(
      () => undefined,
      (cause) => this.#failure(item, cause),
    );
    const { effects } = cell.apply(
      error ? { type: "deliveryFailed", id: item.id, error } : { type: "delivered", id: item.id },
    );
    const again = error && this.#items().some(({ id }) => id === item.id);
    if (again) {
      error.details.willRetry = true;
      calls.log.write("warn", error.message);
      const waitMs = Math.min(FIRST_RETRY_MS * 2 ** item.failures, LONGEST_RETRY_MS);
      const retry = (): void => {
        this.#retry = undefined;
        this.pump();
      };
      this.#retry = { error, cancel: after(this.#retries ? waitMs : Infinity, retry) };
    } else this.#expected.delete(item.id);
    if (error && effects.some(({ type }) => type === "giveUp")) {
      if (item.type === "reply") inContext(() => calls.notify({ type: "deliveryFailed", reply: item.reply, error }));
      else calls.log.write("error", error.message);
    }
    attempted?.resolve(error);
  }

  #hand(item: Outgoing, signal: AbortSignal): unknown {
    const { host, conversationId } = this.#parts.calls;
    if (item.type === "reply") return host.deliver?.(conversationId, structuredClone(item.reply), { signal });
    const { status, text, error, usage, subAgentUsage, threadId, turnId } = fromStored(item.outcome);
    const { id, messageIds, sender } = item;
    const told = host.onOutcome?.(conversationId, {
      id,
      status,
      messageIds: [...messageIds],
      sender,
      text,
      error,
      usage,
      subAgentUsage,
      threadId,
      turnId,
    });
    // Nobody waits for the host to finish with it, so the host may itself wait for the conversation.
    this.#expected.get(id)?.attempted.resolve(undefined);
    return told;
  }

  #failure({ type }: Outgoing, cause: unknown): CodexError {
    const kept = this.#parts.hasStoreError()
      ? "and it may be missing from the transcript too"
      : "but it is in the transcript";
    const what = type === "reply" ? `The reply was not delivered, ${kept}.` : "host.onOutcome failed:";
    const timedOut = cause instanceof CodexError && cause.code === "request_timeout";
    const retryable = timedOut || (cause as { retryable?: unknown } | undefined)?.retryable !== false;
    return new CodexError("delivery_failed", this.#parts.calls.log.redact(`${what} ${messageOf(cause)}`), {
      cause,
      retryable,
    });
  }
}
