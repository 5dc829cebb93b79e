import { randomUUID } from "node:crypto";
import { pickOptions } from "@codex-harness/internal";
import type { CodexError, ParamsOf } from "@codex-harness/protocol";
import type { Sender, ThreadHooks } from "@codex-harness/runtime";
import { type Actor, failedCall, forModel, internalsOf, THREAD_HOOKS } from "@codex-harness/runtime/internal";
import type { TurnContext } from "../api/options.js";
import type { EntryBody } from "../api/transcript.js";
import type { Asker } from "../people/decisions.js";
import { elicit, isApproval } from "../people/elicitation.js";
import { askPerson } from "../people/questions.js";
import { type Command, isMessage } from "../state/commands.js";
import { canAttach } from "../state/ending.js";
import { replayKey } from "../state/next.js";
import type { OpenDecision } from "../state/state.js";
import type { InContext } from "../telemetry/spans.js";
import type { OpenThread } from "../thread/conversation-thread.js";
import { SPEAKER, type Speaker } from "../tools/built-in.js";
import type { Toolbox } from "../tools/toolbox.js";
import type { Workbench } from "./services.js";
import { Steering } from "./steering.js";
import { ToolCalls } from "./tool-calls.js";

/** One attempt at a job's turn, as it runs in this process. A sub-agent keeps acting for it after it has ended. */
export class LiveTurn implements Asker, Speaker {
  readonly bench: Workbench;
  readonly command: Command;
  readonly kind: TurnContext["kind"];
  readonly sender: Sender | undefined;
  readonly toolCalls: ToolCalls;
  readonly steering: Steering;
  /** Runs a callback in the async context of the call that caused the turn's present work. */
  inContext: InContext;
  place: Speaker["place"] & { provider: string } = { provider: "", cwd: "", hidden: [] };
  /** Set once the thread is open. */
  open: OpenThread | undefined;
  /** Marks its entries. */
  id = "";
  /** The messages that what it says now is an answer to. */
  inReplyTo: string[] = [];
  heartbeat?: { notification?: string };
  /** The first attempt of each reply. */
  readonly deliveries: Promise<CodexError | undefined>[] = [];
  /** Set once this host has given the turn up, for the next owner to go on with. */
  isHandedOver = false;
  isOver = false;
  readonly #stop = new AbortController();
  readonly signal: AbortSignal = this.#stop.signal;
  /** The decisions that wait in this process. Any other in the state waits for an attach. */
  readonly #asking = new Set<string>();
  /** What was recorded before an attach, and has yet to be played again. */
  readonly #replaying: string[];
  #leavePlace: () => void;
  #waitsForPeople = 0;

  constructor(bench: Workbench, command: Command, inContext: InContext, leavePlace: () => void) {
    this.bench = bench;
    this.command = command;
    this.kind = isMessage(command) ? "chat" : command.type === "heartbeat" ? "heartbeat" : "compaction";
    this.sender = isMessage(command) ? command.sender : undefined;
    this.inContext = inContext;
    this.toolCalls = new ToolCalls(bench, command.token);
    this.steering = new Steering(bench);
    this.#replaying = [...(bench.ledger.state.job?.said ?? [])];
    this.#leavePlace = leavePlace;
  }

  get isCut(): boolean {
    return this.isHandedOver || this.open?.codex.signal.aborted === true;
  }

  get isSuspended(): boolean {
    return this.isCut && !this.signal.aborted && canAttach(this.bench.ledger.state.job);
  }

  interrupt(): void {
    this.#stop.abort();
  }

  /** Gives the turn up. One that another owner can attach to runs on. With `onlyThen`, any other does too, here. */
  handOver({ onlyThen = false } = {}): void {
    const attaches = canAttach(this.bench.ledger.state.job) && this.open !== undefined;
    if (this.isHandedOver || this.isOver || (onlyThen && !attaches)) return;
    this.isHandedOver = true;
    if (attaches) return void this.open?.thread.detach();
    // Codex notes an interrupt in the history as the user's wish.
    if (this.bench.services.rules.retryForMs > 0) this.bench.thread.freeze();
    this.interrupt();
  }

  /** Gives the place back, which a slow delivery need not hold. */
  end(): void {
    this.isOver = true;
    this.#leavePlace();
  }

  /** Returns whether any of them is new. */
  record(...given: EntryBody[]): boolean {
    const entries = given.filter((entry) => !this.#isReplayed(entry)).map((entry) => ({ ...entry, turn: this.id }));
    if (entries.length > 0) this.bench.ledger.apply({ type: "recorded", entries });
    return entries.length > 0;
  }

  say(text: string, media: string[]): Promise<CodexError | undefined> {
    const { ledger, replies, calls } = this.bench;
    const isNew = this.record({ type: "assistant", text, media: media.length > 0 ? media : undefined });
    if (!isNew || !calls.host.deliver) return Promise.resolve(undefined);
    const reply = { id: randomUUID(), inReplyTo: this.inReplyTo, text, media };
    ledger.apply({ type: "replied", reply });
    const attempt = replies.expectLast(this.inContext, reply);
    this.deliveries.push(attempt);
    return attempt;
  }

  async requirePassed(text: string, signal: AbortSignal): Promise<void> {
    const thread = this.open?.thread;
    await (thread && internalsOf(thread).draftsOf(thread.id))?.require(text, signal);
  }

  async openDecision(asked: OpenDecision): ReturnType<Asker["openDecision"]> {
    const { ledger } = this.bench;
    const standing = ledger.state.decisions.find(({ id, key }) => key === asked.key && !this.#asking.has(id));
    const decision = standing ?? asked;
    this.#asking.add(decision.id);
    if (!standing) ledger.apply({ type: "asked", decision });
    await ledger.fence();
    const close = (isAnswered: boolean): Promise<void> => {
      const wasUnapproved = decision.kind === "approval" && !isAnswered && this.isCut;
      ledger.apply({ type: "decided", id: decision.id, wasUnapproved });
      return ledger.commit();
    };
    return { ...decision, close };
  }

  /** What the runtime calls for this turn. */
  actor(toolbox: Toolbox): Actor {
    const { calls, services } = this.bench;
    const { host, conversationId, log, spans } = calls;
    const { decisions, approvals, answerTimeoutMs } = services;
    const { sender, kind, toolCalls } = this;
    return {
      ...{ conversationId, sender, toolbox, log, answerTimeoutMs },
      hooks: this.#hooks(),
      toolContext: { [SPEAKER]: this },
      inContext: (work) => (spans ? spans.carry(this.inContext, work) : this.inContext(work)),
      approve:
        host.approve &&
        ((request, { signal }) => this.#withoutPlace(approvals.decide(this.bench, this, request, signal))),
      // In a heartbeat nobody is waiting to be asked.
      ask:
        host.ask && kind === "chat"
          ? (question, { signal }) => this.#withoutPlace(askPerson({ decisions, calls }, this, question, signal))
          : undefined,
      handle: ({ method, params }, { signal }) => {
        const call = params as ParamsOf<"item/tool/call">;
        if (method === "item/tool/call" && !toolbox.find(call.namespace, call.tool))
          return forModel(failedCall(`The host no longer has the tool ${call.tool}.`));
        const form = params as ParamsOf<"mcpServer/elicitation/request">;
        if (method !== "mcpServer/elicitation/request" || isApproval(form)) return undefined;
        return this.#withoutPlace(elicit(calls, this, form, { timeoutMs: answerTimeoutMs, signal }));
      },
      recall: (call, about) => toolCalls.recall(call, about),
      record: (call) => toolCalls.record(call, this),
      explainCut: (call) => toolCalls.explainCut(call),
      onHookFailed: (error) => calls.notify({ type: "hookFailed", error }),
      onWithheld: (text, error) => {
        this.record({ type: "assistant", text, private: true });
        calls.notify({ type: "replyWithheld", text, error });
      },
    };
  }

  #hooks(): ThreadHooks {
    const { calls } = this.bench;
    const { hooks } = calls;
    const { beforeToolCall, afterToolCall, beforeFinalize } = hooks;
    return {
      ...pickOptions<ThreadHooks>(hooks, THREAD_HOOKS),
      afterToolCall: afterToolCall?.bind(hooks),
      beforeToolCall:
        beforeToolCall && ((...given) => calls.blocking("beforeToolCall", () => beforeToolCall.apply(hooks, given))),
      beforeFinalize:
        beforeFinalize && ((...given) => calls.blocking("beforeFinalize", () => beforeFinalize.apply(hooks, given))),
    };
  }

  /** A turn that waits for a person holds no place. It takes one again before Codex gets the answer. */
  async #withoutPlace<Value>(waiting: Promise<Value>): Promise<Value> {
    if (this.#waitsForPeople++ === 0) this.#leavePlace();
    try {
      return await waiting;
    } finally {
      if (this.#waitsForPeople === 1 && !this.isOver && !this.isCut) {
        this.#leavePlace = await this.bench.services.places.take(this.signal, { returns: true }).catch(() => () => {});
        if (this.isOver || this.#waitsForPeople > 1) this.#leavePlace();
      }
      this.#waitsForPeople--;
    }
  }

  #isReplayed(entry: EntryBody): boolean {
    const at = this.#replaying.length > 0 ? this.#replaying.indexOf(replayKey(entry)[0] ?? "") : -1;
    return at >= 0 && this.#replaying.splice(at, 1).length > 0;
  }
}
