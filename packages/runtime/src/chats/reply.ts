import { randomUUID } from "node:crypto";
import { setImmediate as nextTask } from "node:timers/promises";
import { deferred, onAbort, settlesWithin } from "@codex-harness/internal";
import type { CodexError } from "@codex-harness/protocol";
import type { ApprovalRequest } from "../decisions/approvals.js";
import type { Answers, QuestionRequest } from "../decisions/questions.js";
import type { Turn } from "../turn/turn.js";
import { BY_CODEX, type Chunk, Chunks } from "../ui-stream/chunks.js";
import { ChunkLog } from "./chunk-log.js";
import { answerIdOf } from "./messages.js";
import type { PostedMessage, Verdicts } from "./posted.js";

/** Commands' output stops streaming after this much. Each part still gets its output at the end. */
const MAX_OUTPUT_CHARACTERS = 1024 * 1024;

/** How long a stop waits for Codex to take the message. The model is not asked before that. */
const TAKING_MS = 10_000;

/** Something that the page is asked. */
interface Decision {
  id: string;
  /** Where the page goes on once it has answered. */
  next: number;
  isOpen: boolean;
  settle(verdict: unknown): void;
}

/**
 * One turn as the page's assistant message. `useChat` can answer only between requests, so a stream ends at an open
 * decision, and the reply to the answer takes it up there. The turn itself depends on no reader.
 */
export class Reply {
  readonly message: PostedMessage;
  /** Resolves when the last chunk is written. */
  readonly ended: Promise<void>;
  isOver = false;
  readonly #turn: Turn;
  readonly #chunks = new Chunks();
  readonly #log = new ChunkLog();
  readonly #taken = deferred<void>();
  /** By the chunk that asks. */
  readonly #decisions = new Map<Chunk, Decision>();

  constructor(message: PostedMessage, turn: Turn, errorText: (error: CodexError) => string) {
    this.message = message;
    this.#turn = turn;
    this.ended = this.#follow(errorText);
  }

  /** The page shows the user's message already, and a turn that is stopped before Codex has it would drop it. */
  async stop(): Promise<void> {
    await settlesWithin(TAKING_MS, Promise.race([this.#taken.promise, this.ended]));
    await this.#turn.interrupt();
    await this.ended;
  }

  /** The whole message, as far as the first open decision. */
  replay(): AsyncGenerator<Chunk> {
    return this.#stream(0);
  }

  /** What follows the last decision that the page has answered. Nothing if it has answered none of this reply's. */
  decide(verdicts: Verdicts): AsyncGenerator<Chunk> | undefined {
    const last = [...this.#decisions.values()].findLast(({ id }) => verdicts.has(id));
    last?.settle(verdicts.get(last.id));
    return last && this.#stream(last.next);
  }

  async approve(request: ApprovalRequest, signal: AbortSignal): Promise<boolean> {
    // The call's own events are a moment behind.
    await nextTask();
    const { threadId, itemId, ...input } = request;
    // Otherwise the call's part does not show what is asked for.
    const isOfCall = this.#chunks.isOpen(itemId) && isPlainCall(request);
    const approvalId = randomUUID();
    const toolCallId = isOfCall ? itemId : `approval-${approvalId}`;
    const own = { type: "tool-input-available", toolCallId, toolName: "approval", input, ...BY_CODEX };
    const asking = { type: "tool-approval-request", approvalId, toolCallId };
    const verdict = await this.#ask(approvalId, isOfCall ? [asking] : [own, asking], signal, (given) =>
      isOfCall
        ? []
        : [{ type: "tool-output-available", toolCallId, output: { approved: given === true }, ...BY_CODEX }],
    );
    return verdict === true;
  }

  async ask({ prompts }: QuestionRequest, signal: AbortSignal): Promise<Answers> {
    await nextTask();
    const call = { toolCallId: `question-${randomUUID()}`, dynamic: true };
    const answersIn = (given: unknown): Answers => {
      const all = Object.entries(given ?? {});
      return Object.fromEntries(
        all.filter(([id, text]) => typeof text === "string" && prompts.some((one) => one.id === id)),
      );
    };
    const asking = { type: "tool-input-available", toolName: "question", input: { prompts }, ...call };
    const answered = (given: unknown): Chunk[] => [
      { type: "tool-output-available", output: answersIn(given), ...call },
    ];
    return answersIn(await this.#ask(call.toolCallId, [asking], signal, answered));
  }

  /** The last of `chunks` asks. Resolves to nothing when the answer is no longer wanted. */
  #ask(id: string, chunks: Chunk[], signal: AbortSignal, closing: (verdict: unknown) => Chunk[]): Promise<unknown> {
    if (this.isOver) return Promise.resolve(undefined);
    const verdict = deferred<unknown>();
    this.#log.add([...this.#chunks.endProse(), ...chunks]);
    const decision: Decision = {
      id,
      next: this.#log.length,
      isOpen: true,
      settle: (given) => {
        if (!decision.isOpen) return;
        decision.isOpen = false;
        // In a step of its own, or `sendAutomaticallyWhen` would post the answer again.
        this.#log.add([...this.#chunks.endProse(), ...closing(given), { type: "finish-step" }, { type: "start-step" }]);
        verdict.resolve(given);
      },
    };
    this.#decisions.set(chunks.at(-1) as Chunk, decision);
    const stopListening = onAbort(signal, () => decision.settle(undefined));
    return verdict.promise.finally(stopListening);
  }

  async #follow(errorText: (error: CodexError) => string): Promise<void> {
    let outputCharacters = 0;
    this.#log.add([{ type: "start-step" }]);
    for await (const event of this.#turn) {
      if (event.type === "itemCompleted" && event.item.type === "userMessage") this.#taken.resolve();
      if (event.type === "output") outputCharacters += event.delta.length;
      if (event.type !== "output" || outputCharacters <= MAX_OUTPUT_CHARACTERS)
        this.#log.add(this.#chunks.forEvent(event));
    }
    const outcome = await this.#turn.outcome;
    this.isOver = true;
    for (const decision of this.#decisions.values()) decision.settle(undefined);
    this.#log.add(this.#chunks.forOutcome(outcome, errorText));
    this.#log.end();
  }

  async *#stream(start: number): AsyncGenerator<Chunk> {
    yield { type: "start", messageId: answerIdOf(this.message.id) };
    for await (const chunk of this.#log.from(start)) {
      const decision = this.#decisions.get(chunk);
      if (decision?.isOpen) return yield* [chunk, { type: "finish", finishReason: "tool-calls" }];
      // A settled question keeps its part, which gets the answer. A settled approval would only show its buttons again.
      if (chunk.type !== "tool-approval-request") yield chunk;
    }
  }
}

function isPlainCall(request: ApprovalRequest): boolean {
  if (request.kind === "command") return !request.network && !request.permissions;
  return request.kind === "fileChange" || request.kind === "mcpTool";
}
