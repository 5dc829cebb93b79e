/** One thing that the scripted model does within a response. Make one with `say`, `shell` and the like. */
export type Step =
  | { type: "message"; deltas: string[]; phase?: "commentary" | "final_answer" }
  | { type: "reasoning"; deltas: string[] }
  | { type: "item"; item: Record<string, unknown> }
  | { type: "usage"; inputTokens: number; outputTokens: number }
  | { type: "httpError"; status: number; body: unknown }
  | { type: "streamError"; error: { code: string; message: string } }
  | { type: "headers"; values: Record<string, string> }
  | { type: "stall"; until?: Promise<unknown> };

/** An assistant message. Give several strings to stream it in those pieces. */
export function say(text: string | string[], options: { phase?: "commentary" | "final_answer" } = {}): Step {
  return { type: "message", deltas: [text].flat(), ...options };
}

/** A reasoning summary. */
export function think(summary: string | string[]): Step {
  return { type: "reasoning", deltas: [summary].flat() };
}

/** Any output item of the Responses API, as it is. */
export function outputItem(item: Record<string, unknown>): Step {
  return { type: "item", item };
}

/** A call to one of Codex's tools, a host tool or an MCP tool. Write `namespace.name` for one in a namespace. */
export function callTool(name: string, args: unknown = {}): Step {
  const dot = name.indexOf(".");
  const namespace = dot < 0 ? undefined : name.slice(0, dot);
  return outputItem({ type: "function_call", namespace, name: name.slice(dot + 1), arguments: JSON.stringify(args) });
}

/** A shell command, which Codex really runs. `escalate` asks for approval to run it outside the sandbox. */
export function shell(command: string, { escalate = false, waitMs = 30_000 } = {}): Step {
  const escalation = escalate && { sandbox_permissions: "require_escalated", justification: "The script asks for it." };
  return callTool("exec_command", { cmd: command, login: false, yield_time_ms: waitMs, ...escalation });
}

/** A patch that adds these files, or a whole patch in Codex's own format. */
export function patch(files: Record<string, string> | string): Step {
  const add = ([path, text]: [string, string]): string =>
    `*** Add File: ${path}\n+${text.replace(/\n$/, "").replaceAll("\n", "\n+")}\n`;
  const input =
    typeof files === "string" ? files : `*** Begin Patch\n${Object.entries(files).map(add).join("")}*** End Patch\n`;
  return outputItem({ type: "custom_tool_call", name: "apply_patch", input });
}

/** JavaScript for a model in code mode, as in `text(await tools.host__weather({ city: "Oslo" }))`. */
export function code(source: string): Step {
  return outputItem({ type: "custom_tool_call", name: "exec", input: source });
}

/** The token counts of this response. Without it a response reports 100 in and 10 out. */
/** With two zeros the response has no usage, as some providers' have none. */
export function usage(inputTokens: number, outputTokens: number): Step {
  return { type: "usage", inputTokens, outputTokens };
}

/** HTTP headers of this response, such as `x-codex-primary-used-percent`. Put it first. */
export function headers(values: Record<string, string>): Step {
  return { type: "headers", values };
}

/** An HTTP error in place of the response. After other steps, it cuts the stream instead. */
export function httpError(status: number, body: unknown = { error: { message: "Scripted failure" } }): Step {
  return { type: "httpError", status, body };
}

/** Ends the stream with an error of the API's, such as "context_length_exceeded". */
export function streamError(errorCode: string, message = "Scripted failure"): Step {
  return { type: "streamError", error: { code: errorCode, message } };
}

/** Holds the stream open until the promise settles, or for good. */
export function stall(until?: Promise<unknown>): Step {
  return { type: "stall", until };
}
