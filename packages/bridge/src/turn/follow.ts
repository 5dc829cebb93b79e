import type { Outcome, Turn, TurnEvent, Usage } from "@codex-harness/runtime";
import { AnswerPicker, addUsage, isAnswer, isAside, NO_USAGE } from "@codex-harness/runtime/internal";
import type { HeartbeatOutcome } from "../api/outcome.js";
import { shorten } from "../api/transcript.js";
import { messagesOf } from "../state/step.js";
import type { LiveTurn } from "./live-turn.js";

const MAX_NOTE_CHARACTERS = 2000;
const TALK = ["userMessage", "agentMessage", "reasoning"];

export interface Moments {
  onStarted(): void;
  /** The model has the turn's first message. */
  onTaken(): void;
  /** The provider has begun to answer. */
  onAnswering(): void;
  /** A compaction has ended, well or not. */
  onCompacted(): void;
}

/** Reads a turn of any kind to its end: streams it to the host, records it, and says what it answers on the way. */
export class Follower {
  readonly #turn: LiveTurn;
  readonly #moments: Moments;
  /** Whether final answers are private. */
  readonly #isQuiet: boolean;
  readonly #answers = new AnswerPicker();
  readonly #media: string[] = [];
  readonly #asides: string[] = [];
  readonly #over = new AbortController();
  readonly #earlier: { usage: Usage; subAgentUsage: Usage; steps: number };
  #steps = 0;
  #isCompacting = false;
  #isSaving = false;
  #lastPlan: string | undefined;

  constructor(turn: LiveTurn, moments: Moments) {
    const { services, ledger } = turn.bench;
    this.#turn = turn;
    this.#moments = moments;
    this.#isQuiet = turn.kind === "heartbeat" || services.threads.visibleReplies === "message_tool";
    this.#earlier = ledger.state.job?.spent ?? { usage: NO_USAGE, subAgentUsage: NO_USAGE, steps: 0 };
  }

  async follow(sent: Turn): Promise<Outcome> {
    const { calls, ledger } = this.#turn.bench;
    const listener = calls.host.onEvent?.bind(calls.host, calls.conversationId);
    const stream = (event: TurnEvent): unknown =>
      listener && this.#turn.inContext(() => calls.log.guard("host.onEvent", listener, event));
    const { retry } = ledger.state.job ?? {};
    // A host drops its draft at this event, as when Codex itself tries again.
    if (retry) stream({ type: "retry", error: { message: retry.error.message } });
    for await (const event of sent) {
      const speaks = event.type === "text" || ("item" in event && event.item.type === "agentMessage");
      if (!(this.#isQuiet && speaks)) stream(event);
      if (!("delta" in event)) this.#hear(event);
    }
    this.#over.abort();
    // Codex completes no item after an interrupt or a failure.
    if (this.#isCompacting) this.#noteCompaction("failed");
    const outcome = await sent.outcome;
    this.#spend(outcome.usage, outcome.subAgentUsage);
    return outcome;
  }

  /** Says the turn's last words, which are then committed together with its outcome. */
  finish(outcome: Outcome): HeartbeatOutcome {
    const turn = this.#turn;
    if (turn.kind === "heartbeat") {
      const notification = [...this.#asides, turn.heartbeat?.notification].filter(Boolean).join("\n\n") || undefined;
      // A failure after the agent has decided does not take the decision back, but a stop does. Silence keeps its images too.
      if (outcome.status === "interrupted" || (!notification && (turn.heartbeat || this.#media.length === 0)))
        return outcome;
      void turn.say(notification ?? "", this.#media);
      return { ...outcome, notification };
    }
    if (turn.kind === "chat" && outcome.status === "completed") {
      // Only a turn that had the message can have completed.
      turn.bench.ledger.apply({ type: "taken", clientId: turn.id });
      // A message that was streamed and never completed has no item.
      const hasItems = outcome.items.some((item) => isAnswer(item) || item.type === "plan");
      for (const text of hasItems ? this.#answers.takeAtEnd().map((item) => item.text) : [outcome.text.trim()])
        this.#say(text);
    }
    if (turn.kind === "chat") this.#say("");
    return outcome;
  }

  #hear(event: TurnEvent): void {
    const turn = this.#turn;
    const { ledger, thread } = turn.bench;
    this.#answers.hear(event);
    if (event.type === "started") {
      ledger.apply({ type: "started", turnId: event.turnId });
      // Only a turn that another owner can take over needs its id stored at once.
      if (ledger.state.job?.takeover) void ledger.commit();
      this.#moments.onStarted();
    } else if (event.type === "usage") {
      this.#steps++;
      this.#spend(event.usage, NO_USAGE);
    } else if (event.type === "plan") {
      const text = event.plan?.map(({ status, step }) => `[${status}] ${step}`).join("\n");
      if (text !== this.#lastPlan) this.#note("plan", text);
      this.#lastPlan = text;
    } else if (event.type === "other" && event.method === "turn/completed" && turn.kind === "chat") {
      // The turn now waits for the answer to a question, and what the model has said need not wait with it.
      for (const { text } of this.#answers.takeBeforeMessage()) this.#say(text);
    }
    if (!("item" in event)) return;
    const { item } = event;
    if (item.type !== "userMessage" && item.type !== "contextCompaction") this.#moments.onAnswering();
    if (!this.#isSaving && !TALK.includes(item.type)) {
      this.#isSaving = true;
      thread.saveUntil(this.#over.signal);
    }
    if (item.type === "contextCompaction")
      return this.#noteCompaction(event.type === "itemStarted" ? "started" : "completed");
    if (event.type === "itemStarted") return;
    if (item.type === "reasoning") this.#note("reasoning", item.summary?.join("\n"));
    if (item.type === "plan") this.#note("plan", item.text);
    if (item.type === "imageGeneration" && item.savedPath) this.#media.push(item.savedPath);
    if (item.type === "userMessage") this.#take(item.clientId ?? turn.id);
    if (item.type === "agentMessage" && isAside(item) && item.text.trim()) {
      if (turn.kind === "chat") void turn.say(item.text, []);
      else this.#asides.push(item.text);
    }
  }

  #take(clientId: string): void {
    const turn = this.#turn;
    const { ledger, contextOf } = turn.bench;
    this.#moments.onTaken();
    if (turn.kind !== "chat") return;
    // A steered message can come after a final answer, and then gets one of its own.
    const earlier = this.#answers.takeBeforeMessage();
    for (const { text } of earlier) this.#say(text);
    const messages = messagesOf(
      ledger.work,
      ...(ledger.state.job?.batches.filter((one) => one.clientId === clientId) ?? []),
    );
    turn.inReplyTo = [...new Set([...(earlier.length > 0 ? [] : turn.inReplyTo), ...messages.map(({ id }) => id)])];
    turn.inContext = contextOf(messages.at(-1)?.token ?? "") ?? turn.inContext;
    ledger.apply({ type: "taken", clientId, afterAnswer: earlier.length > 0 });
  }

  #say(text: string): void {
    const [shown, media] = [this.#isQuiet ? "" : text, this.#media.splice(0)];
    if (text !== shown) this.#turn.record({ type: "assistant", text, private: true });
    if (shown || media.length > 0) void this.#turn.say(shown, media);
  }

  #spend(used: Usage, bySubAgents: Usage): void {
    const { usage, subAgentUsage, steps } = this.#earlier;
    const spent = {
      usage: addUsage(usage, used),
      subAgentUsage: addUsage(subAgentUsage, bySubAgents),
      steps: steps + this.#steps,
    };
    this.#turn.bench.ledger.apply({ type: "spent", spent });
  }

  #note(type: "reasoning" | "plan", text: string | undefined): void {
    if (text) this.#turn.record({ type, text: shorten(text, MAX_NOTE_CHARACTERS) });
  }

  #noteCompaction(phase: "started" | "completed" | "failed"): void {
    const turn = this.#turn;
    const [{ calls }, threadId] = [turn.bench, turn.open?.thread.id ?? ""];
    this.#isCompacting = phase === "started";
    turn.record({ type: "compaction", phase });
    if (phase === "started") return calls.observe("beforeCompaction", turn.sender, { threadId });
    calls.observe("afterCompaction", turn.sender, { threadId, success: phase === "completed" });
    this.#moments.onCompacted();
  }
}
