import type { ThreadItem as ServerItem } from "@codex-harness/protocol";
import { execHas } from "../versions.js";

/** An item without its id. `codex exec` also sends values, fields and a kind of item that the SDK's types lack. */
export type ItemBody = { type: string; [field: string]: unknown };

const snakeCase = (name: string): string => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);

/** An item as `codex exec` prints it, or nothing for one that it leaves out. */
export function itemBody(item: ServerItem, version: string | undefined): ItemBody | undefined {
  const detailed = execHas("itemDetails", version);
  switch (item.type) {
    case "agentMessage":
      return { type: "agent_message", text: item.text, ...(detailed && item.phase && { phase: item.phase }) };
    case "reasoning": {
      const text = item.summary?.join("\n");
      return text?.trim() ? { type: "reasoning", text } : undefined;
    }
    case "commandExecution":
      return {
        type: "command_execution",
        command: item.command,
        aggregated_output: item.aggregatedOutput ?? "",
        exit_code: item.exitCode ?? null,
        status: snakeCase(item.status),
      };
    case "fileChange":
      return {
        type: "file_change",
        changes: item.changes.map(({ path, kind }) => ({ path, kind: kind.type })),
        status: item.status === "declined" ? "failed" : snakeCase(item.status),
      };
    case "mcpToolCall": {
      const { server, tool, result, error } = item;
      const meta = result?._meta ? { _meta: result._meta } : {};
      return {
        type: "mcp_tool_call",
        server,
        tool,
        arguments: item.arguments,
        result: result
          ? { content: result.content, ...meta, structured_content: result.structuredContent ?? null }
          : null,
        error: error ? { message: error.message } : null,
        status: snakeCase(item.status),
      };
    }
    case "collabAgentToolCall": {
      const states = Object.entries(item.agentsStates).map(([id, { status, message = null }]) => [
        id,
        { status: snakeCase(status), message },
      ]);
      return {
        type: "collab_tool_call",
        tool: item.tool === "resumeAgent" ? "wait" : snakeCase(item.tool),
        sender_thread_id: item.senderThreadId,
        receiver_thread_ids: item.receiverThreadIds,
        prompt: item.prompt ?? null,
        agents_states: Object.fromEntries(states),
        status: snakeCase(item.status),
      };
    }
    case "webSearch": {
      const { type = "other", ...rest } = item.action ?? {};
      const details = Object.fromEntries(Object.entries(rest).filter(([, value]) => value !== null));
      // An older `codex exec` prints two ids for a search, and a JSON parser keeps the server's.
      const id = detailed ? { call_id: item.id } : { id: item.id };
      return { type: "web_search", ...id, query: item.query, action: { type: snakeCase(type), ...details } };
    }
    default:
      return undefined;
  }
}
