import { isDeepStrictEqual } from "node:util";
import type { Report } from "../fleet/host.js";
import { asksForPayment } from "./model.js";

/** What a conversation holds at the end, as lists of its messages. */
export interface Kept {
  history: string[];
  transcript: string[];
}

/** Hears what befalls each message, and names each broken promise. */
export class Audit {
  /** By conversation, in order. */
  readonly acknowledged = new Map<string, string[]>();
  /** By message: nothing if it completed, or else why not. */
  readonly endings = new Map<string, string | undefined>();
  /** By message, in the order of their first replies. */
  readonly #replyIds = new Map<string, Set<string>>();
  readonly #payments = new Map<string, number>();

  hear(report: Report): void {
    if (report.type === "paid") this.#payments.set(report.message, (this.#payments.get(report.message) ?? 0) + 1);
    if (report.type !== "reply") return;
    for (const message of report.inReplyTo)
      this.#replyIds.set(message, (this.#replyIds.get(message) ?? new Set<string>()).add(report.id));
  }

  /** A host that ends between a call's commit and its start leaves it unknown, and never runs it. */
  get unpaid(): number {
    return [...this.endings.keys()].filter((message) => asksForPayment(message) && !this.#payments.has(message)).length;
  }

  *faultsOf(conversationId: string, kept: Kept): Generator<string> {
    const messages = this.acknowledged.get(conversationId) ?? [];
    for (const message of messages) {
      const [ending, replies] = [this.endings.get(message), this.#replyIds.get(message)?.size ?? 0];
      if (ending) yield `${message} did not complete: ${ending}`;
      if (replies !== 1) yield `${message} has ${replies} reply ids.`;
      if ((this.#payments.get(message) ?? 0) > 1) yield `The tool ran more than once for ${message}.`;
    }
    const replies = [...this.#replyIds.keys()].filter((message) => messages.includes(message));
    for (const [where, found] of Object.entries({ ...kept, replies })) {
      if (!isDeepStrictEqual(found, messages))
        yield `Each of ${messages.length} messages should be once and in order in the ${where} of ${conversationId}: ${found.join(", ")}`;
    }
  }
}
