import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { connect, tool } from "@codex-harness/runtime";
import { callTool, httpError, patch, shell, stall } from "@codex-harness/testing";
import { expect, onTestFinished, test } from "vitest";
import { home, MODEL, node, realThread } from "../../../../test/support.js";
import { recording } from "../../../../test/tracing.js";

test("a turn, its tools and its approvals are spans in the caller's trace, and hold no text", async () => {
  const { tracer, inSpan, paths, named, allText } = recording();
  const run = () => inSpan("own", () => "PRIVATE result");
  const tools = [tool({ name: "look", description: "Looks", input: { type: "object" }, run })];
  const script = [
    callTool("host.look", { q: "PRIVATE" }),
    shell("echo PRIVATE; false", { escalate: true }),
    patch({ PRIVATE: "x" }),
    "PRIVATE",
    "Two",
  ];
  const { thread } = await realThread(script, {
    connect: { tracer },
    thread: { tools, approve: () => true, sandbox: "workspace-write" },
  });
  await Promise.all(["first", "second"].map((name) => inSpan(name, () => thread.send("PRIVATE").outcome)));
  expect(paths()).toEqual([
    "first",
    "first > invoke_agent codex",
    "first > invoke_agent codex > approval",
    "first > invoke_agent codex > execute_tool apply_patch",
    "first > invoke_agent codex > execute_tool look",
    "first > invoke_agent codex > execute_tool look > own",
    "first > invoke_agent codex > execute_tool shell",
    "second",
    "second > invoke_agent codex",
    "second > wait_in_line",
  ]);
  expect(named("invoke_agent codex").attributes).toMatchObject({
    "gen_ai.operation.name": "invoke_agent",
    "gen_ai.request.model": MODEL,
    "gen_ai.conversation.id": thread.id,
    "gen_ai.usage.input_tokens": 400,
    "gen_ai.usage.output_tokens": 40,
  });
  expect(named("execute_tool shell").attributes["error.type"]).toBe("tool_error");
  expect(allText()).not.toContain("PRIVATE");
});

test("a provider has the conventions' name", async () => {
  const { tracer, named } = recording();
  const { codex, cwd, model } = await realThread(["Done"], { connect: { tracer } });
  const config = { model_provider: "azure", model_providers: { azure: { name: "Azure", base_url: model.url } } };
  await (await codex.startThread({ cwd, config })).send("Go").outcome;
  expect(named("invoke_agent codex").attributes).toMatchObject({
    "gen_ai.provider.name": "azure.ai.openai",
    "gen_ai.usage.cache_write.input_tokens": 0,
  });
});

test("a failed turn gives its code, and a stopped one is no error", async () => {
  const { tracer, allText } = recording();
  const { thread, model } = await realThread([httpError(400), stall()], { connect: { tracer } });
  const { error } = await thread.send("Fail").outcome;
  const stopped = thread.send("Stop");
  await model.request(1);
  await stopped.interrupt();
  const ends = JSON.parse(allText()).map(([, attributes, , status]) => [attributes["error.type"] ?? null, status]);
  expect(ends).toEqual([
    [error.code, { code: 2 }],
    [null, { code: 0 }],
  ]);
});

test("an approval that nobody answers has a span too", async () => {
  const { tracer, named } = recording();
  const { thread } = await realThread([shell("true", { escalate: true }), "Done"], {
    connect: { tracer, answerTimeoutMs: 1 },
    thread: { approve: () => new Promise(() => {}) },
  });
  await thread.send("Go").outcome;
  expect(named("approval")?.attributes["error.type"]).toBe("unanswered");
});

test("Codex's own spans join the turn's trace", async () => {
  const [{ tracer, named }, exported] = [recording(), []];
  const collector = createServer(async (request, response) => response.end(void exported.push(await buffer(request))));
  await once(collector.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void collector.close());
  const endpoint = `http://127.0.0.1:${collector.address().port}/v1/traces`;
  const config = { "otel.trace_exporter": { "otlp-http": { endpoint, protocol: "json" } } };
  const { thread } = await realThread(["Hi"], { connect: { tracer, config, env: { OTEL_BSP_SCHEDULE_DELAY: "50" } } });
  await thread.send("Go").outcome;
  const { spanId } = named("invoke_agent codex").spanContext();
  await expect.poll(() => exported.join().replace(/\s/g, "").includes(`"parentSpanId":"${spanId}"`)).toBe(true);
});

test("without a tracer, OpenTelemetry is not loaded and requests carry no trace", async () => {
  const { codexHome } = await home(["Hi"]);
  const program = `
    import { createRequire } from "node:module";
    import { run } from "@codex-harness/runtime";
    await run("Go", { codexHome: process.env.HOME_OF_CODEX, onTraffic: ({ message }) => message.trace && console.log("Traced") });
    console.log(Object.keys(createRequire(process.cwd()).cache).filter((path) => path.includes("opentelemetry")));`;
  expect(await node(program, { env: { HOME_OF_CODEX: codexHome } }).done).toMatchObject({ code: 0, stdout: "[]\n" });
  await expect(connect({ tracer: {} })).rejects.toMatchObject({ code: "invalid_option" });
});
