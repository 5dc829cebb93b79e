export type AgentMessageItem = { id: string; type: "agent_message"; text: string };

/** The model's summary of its reasoning. */
export type ReasoningItem = { id: string; type: "reasoning"; text: string };

export type CommandExecutionItem = {
  id: string;
  type: "command_execution";
  command: string;
  /** Standard output and standard error together. */
  aggregated_output: string;
  exit_code?: number;
  status: "in_progress" | "completed" | "failed";
};

export type FileChangeItem = {
  id: string;
  type: "file_change";
  changes: { path: string; kind: "add" | "delete" | "update" }[];
  status: "completed" | "failed";
};

/** A part of an MCP tool's result. It is spelled out here so that the types need no MCP package. */
export type McpContent = {
  annotations?: { audience?: ("user" | "assistant")[]; priority?: number; lastModified?: string };
  _meta?: Record<string, unknown>;
} & (
  | { type: "text"; text: string }
  | { type: "image"; data: string; mimeType: string }
  | { type: "audio"; data: string; mimeType: string }
  | {
      type: "resource_link";
      uri: string;
      name: string;
      title?: string;
      description?: string;
      mimeType?: string;
      size?: number;
      icons?: { src: string; mimeType?: string; sizes?: string[]; theme?: "light" | "dark" }[];
    }
  | {
      type: "resource";
      resource: { uri: string; mimeType?: string; _meta?: Record<string, unknown> } & (
        | { text: string }
        | { blob: string }
      );
    }
);

export type McpToolCallItem = {
  id: string;
  type: "mcp_tool_call";
  server: string;
  tool: string;
  arguments: unknown;
  result?: { content: McpContent[]; _meta?: unknown; structured_content: unknown };
  error?: { message: string };
  status: "in_progress" | "completed" | "failed";
};

export type WebSearchItem = { id: string; type: "web_search"; query: string };

/** The model's plan. It is one item for the whole turn, and completes with it. */
export type TodoListItem = { id: string; type: "todo_list"; items: { text: string; completed: boolean }[] };

/** A warning. The turn goes on. */
export type ErrorItem = { id: string; type: "error"; message: string };

/** Ids count from `item_0` in each turn. */
export type ThreadItem =
  | AgentMessageItem
  | ReasoningItem
  | CommandExecutionItem
  | FileChangeItem
  | McpToolCallItem
  | WebSearchItem
  | TodoListItem
  | ErrorItem;
