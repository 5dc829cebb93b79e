import type { Elicitation } from "@codex-harness/bridge";
import type { McpServerElicitationRequestResponse } from "@codex-harness/protocol";

/** What the kinds of field in an MCP form have between them. */
interface Field {
  type?: string;
  title?: string | null;
  description?: string | null;
  default?: unknown;
  enum?: string[];
  oneOf?: { const: string }[];
  anyOf?: { const: string }[];
  items?: Field;
}

export interface Dialog {
  show(text: string): void;
  /** Resolves to the next line that `accepts` takes, or to nothing when no answer will come. */
  read(prompt: string, accepts?: (line: string) => boolean): Promise<string | undefined>;
}

export const YES = /^y(es)?$/i;
export const NO = /^no?$/i;

/** Puts an MCP server's request to the user: first whether to go along with it, and then a form's fields one by one. */
export async function elicit(request: Elicitation, dialog: Dialog): Promise<McpServerElicitationRequestResponse> {
  const { serverName } = request;
  // A newer Codex has a kind of request with no message.
  const asks = `The MCP server ${serverName} asks: ${"message" in request ? request.message : "(no message)"}`;
  if (request.mode !== "form" && request.mode !== "url") {
    dialog.show(`${asks}\nThis chat cannot show that kind of form, and declines.`);
    return { action: "decline" };
  }
  const offer = request.mode === "url" ? `  ${request.url}\nWill you open this in your browser?` : "Go on?";
  const consent = await dialog.read(`${asks}\n${offer} [y]es, [n]o`, (line) => YES.test(line) || NO.test(line));
  if (!YES.test(consent ?? "")) return { action: "decline" };
  if (request.mode === "url") return { action: "accept" };

  const { properties, required } = request.requestedSchema;
  const content = new Map<string, unknown>();
  for (const [name, field] of Object.entries(properties as Record<string, Field>)) {
    const optional = field.default != null || !required?.includes(name);
    const prompt = describe(name, field, optional);
    let line = await dialog.read(prompt);
    while (line !== undefined && (line ? parse(field, line) === undefined : !optional)) {
      line = await dialog.read(`That does not fit. ${prompt}`);
    }
    if (line === undefined) return { action: "cancel" };
    const value = line ? parse(field, line) : field.default;
    if (value != null) content.set(name, value);
  }
  return { action: "accept", content: Object.fromEntries(content) };
}

const choicesOf = (field: Field): string[] | undefined =>
  field.enum ?? (field.oneOf ?? field.anyOf)?.map((choice) => choice.const);

function describe(name: string, field: Field, optional: boolean): string {
  const hints = [
    field.type === "boolean" ? "y or n" : (choicesOf(field.items ?? field)?.join(" | ") ?? field.type),
    field.items && "any of them, with commas between",
    optional && (field.default == null ? "Enter skips it" : `Enter gives ${field.default}`),
  ];
  return `${field.title ?? name}${field.description ? `: ${field.description}` : ""} (${hints.filter(Boolean).join("; ")})`;
}

/** Nothing when the text is not of the field's type. */
function parse(field: Field, text: string): unknown {
  const { items } = field;
  if (items) {
    const values = text.split(",").map((part) => parse(items, part.trim()));
    return values.includes(undefined) ? undefined : values;
  }
  switch (field.type) {
    case "boolean":
      return YES.test(text) || NO.test(text) ? YES.test(text) : undefined;
    case "number":
      return Number.isFinite(Number(text)) ? Number(text) : undefined;
    case "integer":
      return Number.isInteger(Number(text)) ? Number(text) : undefined;
    default:
      return choicesOf(field)?.includes(text) === false ? undefined : text;
  }
}
