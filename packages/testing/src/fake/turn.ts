import { randomUUID } from "node:crypto";
import type { Turn, TurnStatus } from "@codex-harness/protocol";
import type { FakeCall, FakePeer } from "./peer.js";

/** A `turn/start` that the fake server received, with helpers that send what Codex would. */
export class FakeTurn {
  readonly id: string = randomUUID();
  readonly threadId: string;
  readonly peer: FakePeer;
  readonly call: FakeCall;
  /** The turn as `thread/turns/list` reports it. */
  readonly record: Turn = { id: this.id, items: [], status: "inProgress" };
  #messageId: string | undefined;

  /** @internal */
  constructor(call: FakeCall) {
    this.call = call;
    this.peer = call.peer;
    this.threadId = String(call.params.threadId);
  }

  /** Answers `turn/start`. */
  reply(): void {
    this.call.reply({ turn: { id: this.id, items: [], status: "inProgress" } });
  }

  /** Sends `turn/started`. */
  started(): void {
    this.peer.notify("turn/started", { threadId: this.threadId, turn: this.record });
  }

  /** Both of the above, in Codex's order. */
  begin(): void {
    this.reply();
    this.started();
  }

  /** Sends a notification that carries this turn's ids. */
  notify(method: string, params: object): void {
    this.peer.notify(method, { threadId: this.threadId, turnId: this.id, ...params });
  }

  delta(delta: string): void {
    this.#messageId ??= randomUUID();
    this.notify("item/agentMessage/delta", { itemId: this.#messageId, delta });
  }

  /** Completes any item. */
  item(item: object): void {
    this.record.items.push(item as Turn["items"][number]);
    this.notify("item/completed", { item, completedAtMs: Date.now() });
  }

  /** Completes the final message. */
  message(text: string): void {
    this.item({ type: "agentMessage", id: this.#messageId ?? randomUUID(), text, phase: "final_answer" });
    this.#messageId = undefined;
  }

  /** Reports the thread's token total, and the part of it that the last model call used. */
  usage(total: number, last: number): void {
    this.notify("thread/tokenUsage/updated", { tokenUsage: tokenUsage(total, last) });
  }

  complete(status: TurnStatus = "completed"): void {
    this.record.status = status;
    this.peer.notify("turn/completed", { threadId: this.threadId, turn: { ...this.record, items: [] } });
  }

  /** Sends the final message and completes the turn. */
  finish(text: string): void {
    this.message(text);
    this.complete();
  }
}

export function tokenUsage(total: number, last: number): object {
  const zero = { cachedInputTokens: 0, outputTokens: 0, reasoningOutputTokens: 0 };
  const counts = (tokens: number): object => ({ ...zero, inputTokens: tokens, totalTokens: tokens });
  return { total: counts(total), last: counts(last) };
}
