import { CodexError } from "@codex-harness/protocol";
import type { Usage } from "@codex-harness/runtime";
import type * as OpenTelemetry from "@opentelemetry/api";
import type { Health } from "../api/bridge.js";
import type { Meter } from "../api/options.js";
import type { ChatOutcome } from "../api/outcome.js";

// The `gen_ai` names are those of OpenTelemetry's conventions for generative AI at revision 34d265d097.
const TOKENS = {
  inputTokens: "input_tokens",
  outputTokens: "output_tokens",
  cachedInputTokens: "cache_read.input_tokens",
  cacheWriteInputTokens: "cache_write.input_tokens",
  reasoningOutputTokens: "reasoning.output_tokens",
} satisfies Partial<Record<keyof Usage, string>>;

/** A bridge's OpenTelemetry metrics. They hold counts and codes, and no id or text. */
export class Metrics {
  readonly close: () => void;
  readonly #turns: OpenTelemetry.Counter;
  readonly #retries: OpenTelemetry.Counter;
  readonly #turnSeconds: OpenTelemetry.Histogram;
  readonly #toolSeconds: OpenTelemetry.Histogram;
  readonly #tokens: [keyof Usage, OpenTelemetry.Counter][];

  constructor(given: Meter, health: () => Promise<Health>) {
    if (typeof given.createCounter !== "function")
      throw new CodexError("invalid_option", 'meter must be an OpenTelemetry meter, from metrics.getMeter("name").');
    const meter = given as OpenTelemetry.Meter;
    this.#turns = meter.createCounter("codex_harness.turns", { unit: "{turn}" });
    this.#retries = meter.createCounter("codex_harness.retries", { unit: "{retry}" });
    this.#turnSeconds = meter.createHistogram("gen_ai.invoke_agent.duration", { unit: "s" });
    this.#toolSeconds = meter.createHistogram("gen_ai.execute_tool.duration", { unit: "s" });
    this.#tokens = Object.entries(TOKENS).map(([field, name]) => [
      field as keyof Usage,
      meter.createCounter(`gen_ai.client.inference.usage.${name}`, { unit: "{token}" }),
    ]);
    const waiting = meter.createObservableGauge("codex_harness.messages.waiting", { unit: "{message}" });
    const oldest = meter.createObservableGauge("codex_harness.messages.oldest_age", { unit: "s" });
    const observe: OpenTelemetry.BatchObservableCallback = async (result) => {
      const now = await health();
      result.observe(waiting, now.waiting);
      result.observe(oldest, now.oldestWaitingMs / 1000);
    };
    meter.addBatchObservableCallback(observe, [waiting, oldest]);
    this.close = () => meter.removeBatchObservableCallback(observe, [waiting, oldest]);
  }

  turnEnded({ status, error }: ChatOutcome): void {
    this.#turns.add(1, { "codex_harness.turn.status": status, ...(error && { "error.type": error.code }) });
  }

  attemptEnded({ error, usage, subAgentUsage }: ChatOutcome, elapsedMs: number): void {
    const attributes = { "gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "codex" };
    this.#turnSeconds.record(elapsedMs / 1000, { ...attributes, ...(error && { "error.type": error.code }) });
    for (const [field, counter] of this.#tokens) counter.add(usage[field] + subAgentUsage[field], attributes);
  }

  retried({ code }: CodexError): void {
    this.#retries.add(1, { "error.type": code });
  }

  toolEnded(name: string, success: boolean, elapsedMs: number): void {
    this.#toolSeconds.record(elapsedMs / 1000, {
      "gen_ai.tool.name": name,
      ...(!success && { "error.type": "tool_error" }),
    });
  }
}
