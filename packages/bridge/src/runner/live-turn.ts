import { randomUUID } from "node:crypto";
import { settlesWithin } from "@codex-harness/internal";
import type { CodexError } from "@codex-harness/protocol";
import type { Sender } from "@codex-harness/runtime";
import { failedCall, type ToolCallResponse } from "@codex-harness/runtime/internal";
import type { TurnContext } from "../api/options.js";
import type { EntryBody } from "../api/transcript.js";
import type { Approvals } from "../decisions/approvals.js";
import type { ActiveTurn, ApprovalSubject, InContext, TurnPlace } from "../state/active-turn.js";
import { canAttach, replayKey } from "../state/recovery.js";
import { isDurable, type OpenDecision } from "../state/work.js";
import type { HostCalls } from "../telemetry/host-calls.js";
import type { DraftCheck } from "../tools/draft-check.js";
import type { Outbox } from "./outbox.js";
import type { WorkCell } from "./work-cell.js";

/** How long a stop waits for the records of the tool calls that it cut short. */
const LAST_RECORDS_MS = 2000;
/** A larger result is not kept for a repeat of its call. */
const MAX_KEPT_RESULT_CHARACTERS = 64_000;
const UNKNOWN = "The call was made before, and its result is unknown. Check what it did before you make it again.";

/** The calls to host tools that run in one conversation. */
export class ToolCalls {
  readonly #running = new Map<Promise<unknown>, AbortController>();

  get any(): boolean {
    return this.#running.size > 0;
  }

  /** The signal aborts when it is too late to record the call. */
  track<Value>(call: (tooLate: AbortSignal) => Promise<Value>): Promise<Value> {
    const tooLate = new AbortController();
    const running = call(tooLate.signal).finally(() => this.#running.delete(running));
    this.#running.set(running, tooLate);
    return running;
  }

  /** Gives the calls of a thread that was stopped a moment to be recorded. After it, none is. */
  async end(): Promise<void> {
    await settlesWithin(LAST_RECORDS_MS, Promise.allSettled(this.#running.keys()));
    for (const tooLate of this.#running.values()) tooLate.abort();
  }
}

export interface TurnParts {
  cell: WorkCell;
  calls: HostCalls;
  replies: Outbox;
  approvals: Approvals;
  toolCalls: ToolCalls;
  /** For a guard that fails after the turn has ended, in a sub-agent that must not go on without it. */
  onLateFailure(): void;
}

/** The turn that runs in this process. */
export class LiveTurn implements ActiveTurn {
  readonly conversationId: string;
  readonly kind: TurnContext["kind"];
  readonly sender: Sender | undefined;
  readonly signal: AbortSignal;
  readonly deferred = new Map<string, string | undefined>();
  inContext: InContext;
  place: TurnPlace = {
    threadId: "",
    provider: "",
    cwd: "",
    hidden: [],
    approvalPolicy: undefined,
    patchesAreAsked: false,
  };
  drafts?: DraftCheck;
  heartbeat?: { notification?: string };
  /** Marks its entries. It is the client id of its first message. */
  id: string | undefined;
  /** The messages that what it says now is an answer to. */
  inReplyTo: string[] = [];
  failure: CodexError | undefined;
  ended = false;
  /** The first attempt of each reply. */
  readonly deliveries: Promise<CodexError | undefined>[] = [];
  readonly #parts: TurnParts;
  readonly #stop = new AbortController();
  readonly #handOver = new AbortController();
  readonly handedOver: AbortSignal = this.#handOver.signal;
  /** Aborts when the connection that follows the turn has ended. */
  connection: AbortSignal | undefined;
  /** The decisions that wait in this process. Any other in the work waits for an attach. */
  readonly asking = new Set<string>();
  /** What was recorded before the last attach, and has yet to be replayed. */
  #replaying: string[] = [];

  constructor(parts: TurnParts, { kind, sender, inContext }: Pick<ActiveTurn, "kind" | "sender" | "inContext">) {
    this.conversationId = parts.calls.conversationId;
    this.kind = kind;
    this.sender = sender;
    this.inContext = inContext;
    this.signal = this.#stop.signal;
    this.#parts = parts;
  }

  get isSuspended(): boolean {
    const isCutOff = this.handedOver.aborted || this.connection?.aborted === true;
    return isCutOff && !this.ended && !this.signal.aborted && canAttach(this.#parts.cell.work.running);
  }

  /** Lets go of the turn without stopping it, if another owner can attach. Returns whether it did. */
  handOver(): boolean {
    const { running } = this.#parts.cell.work;
    if (canAttach(running) && isDurable(running)) this.#handOver.abort();
    return this.handedOver.aborted;
  }

  /** Call before each attach. */
  expectReplay(): void {
    this.#replaying = [...(this.#parts.cell.work.running?.recorded ?? [])];
    this.asking.clear();
  }

  interrupt(): void {
    this.#stop.abort();
  }

  fail(error: CodexError): void {
    if (this.ended) return this.#parts.onLateFailure();
    this.failure ??= error;
    this.interrupt();
  }

  record(...given: EntryBody[]): boolean {
    const entries = given.filter((entry) => !this.#isReplayed(entry)).map((entry) => ({ ...entry, turn: this.id }));
    this.#parts.cell.apply({ type: "recorded", entries });
    return entries.length > 0;
  }

  say(text: string, media: string[], inReplyTo = this.inReplyTo): Promise<CodexError | undefined> {
    const { cell, replies } = this.#parts;
    if (!this.record({ type: "assistant", text, media: media.length > 0 ? media : undefined }))
      return Promise.resolve(undefined);
    const reply = { id: randomUUID(), inReplyTo, text, media };
    const attempt = replies.expect(reply.id, this.inContext);
    this.deliveries.push(attempt);
    cell.apply({ type: "replied", reply });
    replies.pump();
    return attempt;
  }

  approve(subject: ApprovalSubject, signal: AbortSignal): Promise<boolean | undefined> {
    return this.#parts.approvals.decide(this.#parts.calls, this, subject, signal);
  }

  callOnce(callId: string, run: (tooLate: AbortSignal) => Promise<ToolCallResponse>): Promise<ToolCallResponse> {
    const { cell, toolCalls } = this.#parts;
    return toolCalls.track(async (tooLate) => {
      const earlier = cell.work.running?.calls.find((call) => call.callId === callId);
      if (earlier) return earlier.response ?? failedCall(UNKNOWN);
      await cell.apply({ type: "toolCalled", callId }).committed;
      const response = await run(tooLate);
      // A call that the loss of its connection cut short has not really failed.
      const isUnknown =
        (this.isSuspended && !response.success) || JSON.stringify(response).length > MAX_KEPT_RESULT_CHARACTERS;
      const kept = isUnknown ? failedCall(UNKNOWN) : response;
      if (!tooLate.aborted) await cell.apply({ type: "toolCalled", callId, response: kept }).committed;
      return response;
    });
  }

  async openDecision(asked: OpenDecision): ReturnType<ActiveTurn["openDecision"]> {
    const { cell } = this.#parts;
    const standing = cell.work.decisions.find(({ id, key }) => key === asked.key && !this.asking.has(id));
    const decision = standing ?? asked;
    this.asking.add(decision.id);
    if (!standing) await cell.apply({ type: "asked", decision }).committed;
    return { ...decision, close: () => cell.apply({ type: "decided", id: decision.id }).committed };
  }

  #isReplayed(entry: EntryBody): boolean {
    const at = this.#replaying.length > 0 ? this.#replaying.indexOf(replayKey(entry)[0] ?? "") : -1;
    return at >= 0 && this.#replaying.splice(at, 1).length > 0;
  }
}
