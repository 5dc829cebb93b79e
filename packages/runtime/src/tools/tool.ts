import { checkOptions, type Shape } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import type { Schema } from "../schema/check.js";

export interface ToolImage {
  type: "image";
  /** The bytes, or the same in base64. */
  data: Uint8Array | string;
  mimeType: string;
}

/** Text, an image, or a list of those. Any other object is sent as JSON, and nothing as "Done.". */
// biome-ignore lint/suspicious/noConfusingVoidType: a tool that only acts need not return anything
export type ToolResult = string | ToolImage | (string | ToolImage)[] | object | void;

/** A person in a conversation. Two are the same when their ids are. */
export interface Sender {
  id: string;
  name?: string;
}

export interface ToolContext {
  /** The bridge's conversation or, on a plain thread, that thread's id. */
  conversationId: string;
  /** No other call has it, and it stays the same when Codex repeats the call. So a tool can use it to act only once. */
  callId: string;
  /** In a bridge, whoever sent the message that the call acts for. */
  sender?: Sender;
  /** Aborts when the turn is interrupted or the time is up. */
  signal: AbortSignal;
}

export interface Tool<Input = unknown> {
  /** 1 to 128 letters, digits, underscores and hyphens. */
  name: string;
  description: string;
  /** The arguments are checked against it before `run`. */
  input: Schema<Input>;
  /** A throw becomes a failed result, whose message the model reads. */
  run(input: Input, context: ToolContext): ToolResult | Promise<ToolResult>;
  /** Always shows the tool to the model. By default the model has to search for it, which saves tokens. */
  direct?: boolean;
  /** Default: 60,000. */
  timeoutMs?: number;
}

const TOOL: Shape<Tool> = {
  name: "other",
  description: "other",
  input: "other",
  run: "other",
  direct: "boolean",
  timeoutMs: "limit",
};

/** Defines a host tool. A Standard Schema, such as Zod's, gives `run` its types. */
export function tool<Input = Record<string, unknown>>(definition: Tool<Input>): Tool<Input> {
  const { name, description, run } = definition;
  const refuse = (why: string): never => {
    throw new CodexError("invalid_option", `The tool ${JSON.stringify(name)} ${why}.`);
  };
  // Other libraries have such a field, and whoever sets it counts on being asked.
  const gate = Object.keys(definition).find((key) => /^(needs|requires?)Approval$/.test(key));
  if (gate) refuse(`has ${gate}, which is not an option. Ask in its run function, or through beforeToolCall`);
  checkOptions(definition, TOOL, `the tool ${JSON.stringify(name)}`);
  if (typeof name !== "string" || !/^[\w-]{1,128}$/.test(name))
    refuse("needs a name of 1 to 128 letters, digits, _ and -");
  if (/^mcp(__|$)/.test(name)) refuse("has a name that Codex keeps for MCP tools");
  if (typeof description !== "string" || !description.trim()) refuse("needs a description");
  if (typeof run !== "function") refuse("needs a run function");
  return definition;
}
