import { type Deferred, deferred, messageOf, withDeadline } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import type { Reply } from "../api/host.js";
import type { Ledger } from "../ledger/ledger.js";
import { nextAttemptOf } from "../state/line.js";
import type { Outgoing, Queue } from "../state/state.js";
import { fromStored } from "../state/stored-outcome.js";
import type { HostCalls } from "../telemetry/host-calls.js";
import type { InContext } from "../telemetry/spans.js";

const FIRST_RETRY_MS = 1000;
const LONGEST_RETRY_MS = 300_000;
const GIVE_UP_MS = 86_400_000;

export interface Delivery {
  ledger: Ledger;
  calls: HostCalls;
  timeoutMs: number;
  inOwnContext: InContext;
  onChange(): void;
}

interface Expected {
  inContext: InContext;
  /** As it was said. The stored one has lost any secret answer that it repeats. */
  reply?: Reply;
  attempted: Deferred<CodexError | undefined>;
}

/** Hands one kind of outgoing item to the host, in order, and tries each again until it is taken. */
export class Outbox {
  sending: Promise<void> | undefined;
  readonly #kind: Outgoing["type"];
  readonly #delivery: Delivery;
  /** By place in the queue: who waits for an item's first attempt. */
  readonly #expected = new Map<number, Expected>();
  #lastFailure: CodexError | undefined;
  #isWithHost = false;

  constructor(kind: Outgoing["type"], delivery: Delivery) {
    this.#kind = kind;
    this.#delivery = delivery;
  }

  get queue(): Queue {
    return this.#delivery.ledger.state.outbox[this.#kind];
  }

  /** Whether anybody waits for a first attempt. */
  get isExpected(): boolean {
    return this.#expected.size > 0;
  }

  /** Resolves after the first attempt of the item that was added last, to the failure if there was one. */
  expectLast(inContext: InContext, reply?: Reply): Promise<CodexError | undefined> {
    const { first, next, failures } = this.queue;
    if (first === next) return Promise.resolve(undefined);
    // It waits behind one that has failed.
    if (failures > 0)
      return Promise.resolve(this.#lastFailure ?? this.#failure(new Error("An earlier one has failed.")));
    const expected = this.#expected.get(next - 1) ?? {
      inContext,
      reply,
      attempted: deferred<CodexError | undefined>(),
    };
    this.#expected.set(next - 1, expected);
    // The host may be waiting for the conversation while it has an end in hand.
    if (this.#isWithHost && this.#kind === "end") expected.attempted.resolve(undefined);
    return expected.attempted.promise;
  }

  /** Sends the first item, if its time has come. */
  pump(): void {
    if (this.sending || (nextAttemptOf(this.queue) ?? Infinity) > Date.now()) return;
    // Only the store fails here, and that ends the claim.
    this.sending = this.#attempt()
      .catch((error) => this.#delivery.ledger.abandon(error))
      .then(() => {
        this.sending = undefined;
        this.#delivery.onChange();
      });
  }

  /** Tells whoever waits that no attempt will come. */
  release(error: CodexError | undefined): void {
    for (const { attempted } of this.#expected.values()) attempted.resolve(error);
    this.#expected.clear();
  }

  async #attempt(): Promise<void> {
    const { ledger, calls, timeoutMs, inOwnContext } = this.#delivery;
    // The caller of `apply` may have more to add to the commit, and an `expectLast` to make.
    await undefined;
    const [kind, { first, failures }, { erasures }] = [this.#kind, this.queue, ledger];
    const stored = await ledger.outgoing(kind, first);
    ledger.claim.check();
    if (ledger.erasures !== erasures) return;
    const { inContext = inOwnContext, reply } = this.#expected.get(first) ?? {};
    const item = stored && ({ ...stored, ...(reply && { reply: structuredClone(reply) }) } as Outgoing);
    const hand = (): Promise<unknown> =>
      withDeadline("Delivery", { timeoutMs }, (signal) => item && this.#hand(item, signal));
    this.#isWithHost = true;
    const error = await inContext(
      () => (item?.type === "reply" && calls.spans?.deliver(item, failures, hand)) || hand(),
    ).then(
      () => undefined,
      (cause) => this.#failure(cause),
    );
    this.#isWithHost = false;
    // The queue has begun anew, and its first item is another.
    if (ledger.erasures !== erasures) return;
    const again = item && error?.retryable && Date.now() - item.since < GIVE_UP_MS;
    const retryAt = again ? Date.now() + Math.min(FIRST_RETRY_MS * 2 ** failures, LONGEST_RETRY_MS) : undefined;
    ledger.apply({ type: "handed", kind, retryAt });
    this.#expected.get(first)?.attempted.resolve(error);
    this.#expected.delete(first);
    this.#lastFailure = again ? error : undefined;
    if (!error) return;
    error.details.willRetry = Boolean(again);
    if (again) {
      calls.log.write("warn", error.message);
      this.release(error);
    } else if (item?.type === "reply")
      inContext(() => calls.notify({ type: "deliveryFailed", reply: item.reply, error }));
    else calls.log.write("error", error.message);
  }

  #hand(item: Outgoing, signal: AbortSignal): unknown {
    const { calls } = this.#delivery;
    const { host, conversationId } = calls;
    if (item.type === "reply")
      return calls.blocking("host.deliver", () => host.deliver?.(conversationId, item.reply, { signal }));
    const { status, text, error, usage, subAgentUsage, threadId, turnId } = fromStored(item.outcome);
    const { id, messageIds, sender } = item;
    const end = { id, status, messageIds, sender, text, error, usage, subAgentUsage, threadId, turnId };
    // Nobody waits for the host to finish with it, so the host may itself wait for the conversation.
    for (const { attempted } of this.#expected.values()) attempted.resolve(undefined);
    return host.onOutcome?.(conversationId, end);
  }

  #failure(cause: unknown): CodexError {
    const what =
      this.#kind === "reply" ? "The reply was not delivered, but it is in the transcript." : "host.onOutcome failed:";
    const timedOut = cause instanceof CodexError && cause.code === "request_timeout";
    const retryable = timedOut || (cause as { retryable?: unknown } | undefined)?.retryable !== false;
    const message = this.#delivery.calls.log.redact(`${what} ${messageOf(cause)}`);
    return new CodexError("delivery_failed", message, { cause, retryable });
  }
}
