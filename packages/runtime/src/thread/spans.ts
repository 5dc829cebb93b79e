import { AsyncLocalStorage } from "node:async_hooks";
import { onAbort } from "@codex-harness/internal";
import type { DynamicToolCallParams, DynamicToolCallResponse, ParamsOf } from "@codex-harness/protocol";
import type { Notification, TraceContext } from "@codex-harness/transport";
import type { Attributes, Span, SpanOptions, Tracing } from "../tracing/tracing.js";
import { wasAskedToStop } from "../turn/failure.js";
import type { Outcome } from "../turn/outcome.js";
import { toolUseOf } from "../turn/tool-items.js";
import type { InContext, TrackedTurn } from "../turn/track.js";

/** The conventions' names for the providers that Codex calls otherwise. */
const PROVIDERS = new Map([
  ["amazon-bedrock", "aws.bedrock"],
  ["azure", "azure.ai.openai"],
]);

/** One thread's spans, named by OpenTelemetry's conventions for generative AI. They hold names and counts, and no text. */
export class ThreadSpans {
  /** What the thread was opened with. */
  model: { name: string; provider: string } | undefined;
  readonly #tracing: Tracing;
  readonly #threadId: string;
  readonly #waiting = new Map<TrackedTurn, Span>();
  /** Codex's own tools, by item. */
  readonly #tools = new Map<string, { span: Span; threadId: string }>();
  /** That of the turn that runs, or of the last one, whose sub-agents may still be at work. */
  #turn: Span | undefined;

  constructor(tracing: Tracing, threadId: string) {
    this.#tracing = tracing;
    this.#threadId = threadId;
  }

  get trace(): TraceContext | undefined {
    return this.#turn?.trace;
  }

  wait(turn: TrackedTurn): void {
    const span = this.#tracing.start("wait_in_line", { attributes: { "gen_ai.conversation.id": this.#threadId } });
    this.#waiting.set(turn, span);
    void turn.outcome.then(() => this.#endWait(turn));
  }

  /** Returns the turn's async context, with its span active. */
  begin(turn: TrackedTurn): InContext {
    this.#endWait(turn);
    const attributes = {
      "gen_ai.operation.name": "invoke_agent",
      "gen_ai.agent.name": "codex",
      "gen_ai.provider.name": this.model && (PROVIDERS.get(this.model.provider) ?? this.model.provider),
      "gen_ai.request.model": this.model?.name,
      "gen_ai.conversation.id": this.#threadId,
    };
    return turn.inContext(() => {
      const span = this.#tracing.start("invoke_agent codex", { attributes, kind: "CLIENT" });
      this.#turn = span;
      void turn.outcome.then((outcome) => endTurn(span, outcome));
      return this.#tracing.within(span.trace, () => AsyncLocalStorage.snapshot());
    });
  }

  useModel(name: string | undefined): void {
    if (name) this.#turn?.set({ "gen_ai.request.model": name });
  }

  /** Ends the spans of tools that outlive their turn, since Codex may never say how they end. Default: of all threads. */
  endTools(ofThread?: string): void {
    for (const [id, { span, threadId }] of this.#tools) {
      if (threadId !== (ofThread ?? threadId)) continue;
      span.end("unfinished");
      this.#tools.delete(id);
    }
  }

  readonly hear = ({ method, params }: Notification): void => {
    if (method === "turn/completed") this.endTools((params as ParamsOf<typeof method>).threadId);
    if (method !== "item/started" && method !== "item/completed") return;
    const { item, threadId } = params as ParamsOf<typeof method>;
    const use = item.type !== "dynamicToolCall" && toolUseOf(item);
    if (!use) return;
    if (method === "item/started") {
      this.#tools.set(item.id, {
        threadId,
        span: this.#tracing.start(...this.#toolSpan(use.name, item.id, "extension")),
      });
      return;
    }
    this.#tools.get(item.id)?.span.end(use.failure && "tool_error");
    this.#tools.delete(item.id);
  };

  hostTool(
    { tool, callId }: DynamicToolCallParams,
    signal: AbortSignal,
    run: () => Promise<unknown>,
  ): Promise<unknown> {
    return this.#tracing.span(...this.#toolSpan(tool, callId, "function"), async (span) => {
      onAbort(signal, () => span.end("unfinished"));
      const response = (await run()) as DynamicToolCallResponse | undefined;
      if (response?.success === false) span.end("tool_error");
      return response;
    });
  }

  approval<Answer>(kind: string, signal: AbortSignal, ask: () => Promise<Answer>): Promise<Answer> {
    const options = { parent: this.trace, attributes: { "codex_harness.approval.kind": kind } };
    return this.#tracing.span("approval", options, async (span) => {
      onAbort(signal, () => span.end("unanswered"));
      const answer = await ask();
      span.set({ "codex_harness.approval.allowed": Boolean(answer) });
      return answer;
    });
  }

  #endWait(turn: TrackedTurn): void {
    this.#waiting.get(turn)?.end();
    this.#waiting.delete(turn);
  }

  #toolSpan(name: string, callId: string, type: "function" | "extension"): [string, SpanOptions] {
    const attributes: Attributes = {
      "gen_ai.operation.name": "execute_tool",
      "gen_ai.tool.name": name,
      "gen_ai.tool.call.id": callId,
      "gen_ai.tool.type": type,
    };
    return [`execute_tool ${name}`, { attributes, parent: this.trace }];
  }
}

function endTurn(span: Span, { status, error, turnId, usage }: Outcome): void {
  span.set({
    "gen_ai.usage.input_tokens": usage.inputTokens,
    "gen_ai.usage.output_tokens": usage.outputTokens,
    "gen_ai.usage.cache_read.input_tokens": usage.cachedInputTokens,
    "gen_ai.usage.cache_write.input_tokens": usage.cacheWriteInputTokens,
    "codex_harness.turn.id": turnId,
    "codex_harness.turn.status": status,
  });
  span.end(error && !wasAskedToStop(error) ? error.code : undefined);
}
