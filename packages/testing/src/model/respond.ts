import { randomUUID } from "node:crypto";
import type { ServerResponse } from "node:http";
import type { Habits } from "./habits.js";
import type { Step } from "./steps.js";

/** Plays steps as one streamed response of the Responses API. */
export async function respond(response: ServerResponse, steps: Step[], habits: Habits = {}): Promise<void> {
  const idOf = (kind: string): string => `${kind}_${habits.repeatsIds ? 0 : randomUUID()}`;
  const id = idOf("resp");
  let tokens = { inputTokens: 100, outputTokens: 10 };
  const send = (type: string, fields: object): void => {
    if (!response.headersSent) {
      response.writeHead(200, { "content-type": "text/event-stream" });
      send("response.created", { response: { id } });
    }
    response.write(`event: ${type}\ndata: ${JSON.stringify({ type, ...fields })}\n\n`);
  };

  for (const step of steps) {
    switch (step.type) {
      case "message": {
        const item = { type: "message", id: idOf("msg"), role: "assistant", phase: step.phase };
        send("response.output_item.added", { item: { ...item, content: [] } });
        for (const delta of step.deltas) send("response.output_text.delta", { delta });
        const content = [{ type: "output_text", text: step.deltas.join("") }];
        send("response.output_item.done", { item: { ...item, content } });
        break;
      }
      case "reasoning": {
        const item = { type: "reasoning", id: idOf("rs") };
        send("response.output_item.added", { item: { ...item, summary: [] } });
        for (const delta of step.deltas) send("response.reasoning_summary_text.delta", { summary_index: 0, delta });
        const summary = [{ type: "summary_text", text: step.deltas.join("") }];
        send("response.output_item.done", { item: { ...item, summary } });
        break;
      }
      case "item":
        send("response.output_item.done", { item: { call_id: idOf("call"), ...step.item } });
        break;
      case "headers":
        for (const [name, value] of Object.entries(step.values)) response.setHeader(name, value);
        break;
      case "usage":
        tokens = step;
        break;
      case "httpError":
        if (response.headersSent) response.end();
        else response.writeHead(step.status, { "content-type": "application/json" }).end(JSON.stringify(step.body));
        return;
      case "streamError":
        send("response.failed", { response: { id, error: step.error } });
        return void response.end();
      case "stall":
        send("response.in_progress", { response: { id } });
        if (!step.until) return;
        await step.until.catch(() => {});
    }
  }
  const { inputTokens: input_tokens, outputTokens: output_tokens } = tokens;
  const usage = { input_tokens, output_tokens, total_tokens: input_tokens + output_tokens };
  send("response.completed", {
    response: { id, usage: usage.total_tokens > 0 && !habits.noUsage ? usage : undefined },
  });
  response.end();
}
