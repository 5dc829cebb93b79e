import { CodexError } from "@codex-harness/protocol";
import type { TraceContext } from "@codex-harness/transport";
import type * as OpenTelemetry from "@opentelemetry/api";

/** A tracer of `@opentelemetry/api`, from `trace.getTracer`. */
export interface Tracer {
  startSpan(name: string): unknown;
}

export type Attributes = Record<string, string | number | boolean | undefined>;

export interface SpanOptions {
  attributes?: Attributes;
  /** Default: the active span. */
  parent?: TraceContext;
  kind?: "CLIENT" | "PRODUCER";
  /** In milliseconds since the epoch. Default: now. */
  startTime?: number;
}

export interface Span {
  /** Absent when the tracer makes no real spans. */
  readonly trace: TraceContext | undefined;
  set(attributes: Attributes): void;
  /** Only the first call counts. A failure is given by its code alone, since a message can hold anything. */
  end(errorType?: string): void;
}

/** All that we do with OpenTelemetry. Its API is loaded only for a host that has given a tracer. */
export class Tracing {
  readonly #api: typeof OpenTelemetry;
  readonly #tracer: OpenTelemetry.Tracer;
  /** The spans of this process, so that a host's code finds the real one active, and can add to it. */
  readonly #spans = new WeakMap<TraceContext, OpenTelemetry.Span>();

  private constructor(api: unknown, tracer: Tracer) {
    this.#api = api as typeof OpenTelemetry;
    this.#tracer = tracer as OpenTelemetry.Tracer;
  }

  static async load(tracer: Tracer): Promise<Tracing> {
    if (typeof tracer.startSpan !== "function")
      throw new CodexError("invalid_option", 'tracer must be an OpenTelemetry tracer, from trace.getTracer("name").');
    try {
      return new Tracing(await import("@opentelemetry/api"), tracer);
    } catch (cause) {
      throw new CodexError("invalid_option", 'A tracer needs its API. Run "npm install @opentelemetry/api".', {
        cause,
      });
    }
  }

  readonly active = (): TraceContext | undefined => this.#traceOf(this.#api.trace.getActiveSpan());

  start(name: string, { attributes, parent, kind, startTime }: SpanOptions = {}): Span {
    const { SpanKind, SpanStatusCode } = this.#api;
    const options = { attributes, startTime, kind: SpanKind[kind ?? "INTERNAL"] };
    const span = this.#tracer.startSpan(name, options, this.#contextOf(parent));
    let isOver = false;
    return {
      trace: this.#traceOf(span),
      set: (more) => void span.setAttributes(more),
      end(errorType) {
        if (isOver) return;
        isOver = true;
        if (errorType) span.setAttribute("error.type", errorType).setStatus({ code: SpanStatusCode.ERROR });
        span.end();
      },
    };
  }

  /** Runs `work` with that span as the active one. */
  within<Value>(trace: TraceContext | undefined, work: () => Value): Value {
    return this.#api.context.with(this.#contextOf(trace), work);
  }

  /** Runs `work` in a span of its own. */
  async span<Value>(name: string, options: SpanOptions, work: (span: Span) => Value | Promise<Value>): Promise<Value> {
    const span = this.start(name, options);
    try {
      const value = await this.within(span.trace, () => work(span));
      span.end();
      return value;
    } catch (error) {
      span.end(error instanceof CodexError ? error.code : "_OTHER");
      throw error;
    }
  }

  // The host may have no propagator, or one for another format, and Codex reads only this one.
  #traceOf(span: OpenTelemetry.Span | undefined): TraceContext | undefined {
    const ids = span?.spanContext();
    if (!span || !ids || !this.#api.isSpanContextValid(ids)) return undefined;
    const traceparent = `00-${ids.traceId}-${ids.spanId}-0${ids.traceFlags & 1}`;
    const trace = { traceparent, tracestate: ids.traceState?.serialize() || undefined };
    this.#spans.set(trace, span);
    return trace;
  }

  #contextOf(trace: TraceContext | undefined): OpenTelemetry.Context {
    const { context, trace: traces, createTraceState } = this.#api;
    if (!trace) return context.active();
    const own = this.#spans.get(trace);
    if (own) return traces.setSpan(context.active(), own);
    const [, traceId = "", spanId = "", flags] = trace.traceparent.split("-");
    const traceState = trace.tracestate ? createTraceState(trace.tracestate) : undefined;
    return traces.setSpanContext(context.active(), { traceId, spanId, traceFlags: Number(flags), traceState });
  }
}
