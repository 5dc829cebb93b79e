import type { ThreadItem } from "@codex-harness/protocol";

/** An item that stands for a call to a tool, in one shape for every kind. */
export interface ToolUse {
  name: string;
  input: unknown;
  output?: unknown;
  /** Set when it failed or was declined. */
  failure?: string;
}

/** Nothing for an item that is no call to a tool. */
export function toolUseOf(item: ThreadItem): ToolUse | undefined {
  const failure = (text?: string | null): string | undefined => {
    const status = "status" in item ? item.status : undefined;
    if (status === "declined") return "It was declined.";
    return status === "failed" ? text || "It failed." : undefined;
  };
  switch (item.type) {
    case "commandExecution": {
      const { command, cwd, exitCode, aggregatedOutput } = item;
      const output = aggregatedOutput ?? "";
      const how = typeof exitCode === "number" ? `Exit code ${exitCode}\n` : "";
      return { name: "shell", input: { command, cwd }, output: { exitCode, output }, failure: failure(how + output) };
    }
    case "fileChange":
      return {
        name: "apply_patch",
        input: { changes: item.changes },
        output: { status: item.status },
        failure: failure(),
      };
    case "mcpToolCall": {
      const { server, tool, result, error } = item;
      // For Codex's own tools for MCP resources, the server is an argument of the model's.
      const name = /^(read|list)_mcp_resource/.test(tool) ? tool : `${server}.${tool}`;
      const said = result?.content.map((part) => (part as { text?: string } | null)?.text ?? "").join("\n");
      return { name, input: item.arguments, output: result, failure: failure(error?.message ?? said) };
    }
    case "dynamicToolCall": {
      const parts = item.contentItems ?? [];
      const text = parts.flatMap((part) => (part.type === "inputText" ? part.text : [])).join("\n");
      const output = parts.every(({ type }) => type === "inputText") ? text : parts;
      return { name: item.tool, input: item.arguments, output, failure: failure(text) };
    }
    case "collabAgentToolCall":
      return { name: item.tool, input: { prompt: item.prompt }, output: item.agentsStates, failure: failure() };
    case "webSearch":
      return { name: "web_search", input: { query: item.query }, output: item.results };
    case "imageView":
      return { name: "view_image", input: { path: item.path } };
    case "imageGeneration":
      return {
        name: "image_generation",
        input: { prompt: item.revisedPrompt },
        output: item.savedPath,
        failure: failure(),
      };
    default:
      return undefined;
  }
}
