import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-node";

// Only a registered provider carries the active span across awaits.
new NodeTracerProvider().register();

/** A real tracer, and what it has recorded. */
export function recording() {
  const exporter = new InMemorySpanExporter();
  const tracer = new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).getTracer("test");
  const spans = () => exporter.getFinishedSpans();
  const idOf = (span) => span?.spanContext().spanId;
  const pathOf = (span) => {
    const parent = spans().find((one) => idOf(one) === span.parentSpanContext?.spanId);
    return parent ? `${pathOf(parent)} > ${span.name}` : span.name;
  };
  return {
    tracer,
    named: (name) => spans().find((span) => span.name === name),
    paths: () => spans().map(pathOf).sort(),
    allText: () =>
      JSON.stringify(spans().map(({ name, attributes, events, status }) => [name, attributes, events, status])),
    inSpan: (name, work) => tracer.startActiveSpan(name, (span) => Promise.resolve(work()).finally(() => span.end())),
  };
}
