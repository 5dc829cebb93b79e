import type { IncomingHttpHeaders } from "node:http";

export interface InputItem {
  type?: string;
  role?: string;
  content?: { text?: string; encrypted_content?: string }[];
  output?: string | { text?: string }[];
  [field: string]: unknown;
}

/** What Codex asked the model. */
export interface ModelRequest {
  /** The whole request of the Responses API. */
  body: { model: string; input: InputItem[]; [field: string]: unknown };
  headers: IncomingHttpHeaders;
  /** The text of each message in the history, oldest first. Codex adds some of its own. */
  messages: { role: string; text: string }[];
  /** The text of the last user message or, for a sub-agent, of its task. */
  prompt: string;
  /** The text of each tool result in the history, oldest first. */
  toolOutputs: string[];
  /** The result that the model is to react to, when the history ends in one. */
  toolOutput: string | undefined;
}

/** What Codex puts in front of a script's own output. */
const SCRIPT_HEADER = /^Script completed\n.*\nOutput:\n\n?/;

export function describeRequest(
  body: ModelRequest["body"],
  headers: IncomingHttpHeaders,
  codeMode: boolean,
): ModelRequest {
  const messages = body.input.flatMap(({ role, content }) =>
    role && content ? [{ role, text: textOf(content) }] : [],
  );
  // A model in code mode passes a task on as a message of another kind.
  const last = body.input.findLast(
    ({ role, content }) => role === "user" || content?.some((part) => part.encrypted_content),
  );
  const toolOutputs = body.input
    .flatMap(({ output }) => (output === undefined ? [] : [textOf(output)]))
    .map((text) => (codeMode ? text.replace(SCRIPT_HEADER, "") : text))
    // Codex's two shell tools word this differently.
    .map((text) => text.replace(/^Exit code: (-?\d+)\n(Wall time.*\n)/, "$2Process exited with code $1\n"));
  return {
    body,
    headers,
    messages,
    prompt: last?.content?.find((part) => part.encrypted_content)?.encrypted_content ?? textOf(last?.content ?? ""),
    toolOutputs,
    toolOutput: body.input.at(-1)?.output === undefined ? undefined : toolOutputs.at(-1),
  };
}

function textOf(content: string | { text?: string }[]): string {
  return typeof content === "string" ? content : content.flatMap((part) => part.text ?? []).join("\n");
}
