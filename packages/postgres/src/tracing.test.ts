import { tool } from "@codex-harness/bridge";
import { callTool, patch } from "@codex-harness/testing";
import { expect, test } from "vitest";
import { recording } from "../../../test/tracing.js";
import { database, fleet } from "./fleet.fixture.js";

const db = database();

test("a turn that another host runs later belongs to the trace of its send", async () => {
  const { tracer, inSpan, paths } = recording();
  const made = await fleet(db, [callTool("host.ping", {}), patch({ "made.txt": "ran" }), "Done"], {
    tracer,
    tools: [
      tool({ name: "ping", description: "Pings", input: { type: "object" }, run: () => inSpan("own", () => "pong") }),
    ],
    host: { approve: () => "allow-once" },
  });
  const { chat } = await made.host({ maxConcurrentTurns: 0 });
  const { id } = await inSpan("webhook", () => chat.enqueue("Go"));
  const { bridge } = await made.host();
  await chat.outcome(id);
  await bridge.drain();
  expect(paths()).toEqual([
    "webhook",
    "webhook > send",
    "webhook > send > deliver",
    "webhook > send > invoke_agent codex",
    "webhook > send > invoke_agent codex > approval",
    "webhook > send > invoke_agent codex > approval > ask approval",
    "webhook > send > invoke_agent codex > execute_tool apply_patch",
    "webhook > send > invoke_agent codex > execute_tool ping",
    "webhook > send > invoke_agent codex > execute_tool ping > own",
    "webhook > send > wait_in_line",
  ]);
});
