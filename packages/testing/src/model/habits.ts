import type { Shape } from "@codex-harness/internal";
import type { ModelRequest } from "./request.js";
import { httpError, type Step } from "./steps.js";

/** Ways in which other providers differ from OpenAI's. */
export interface Habits {
  /** Names every call `call_0`, every message `msg_0` and all reasoning `rs_0`. */
  repeatsIds?: boolean;
  /** Reports no token counts. */
  noUsage?: boolean;
  /** Refuses a longer request as llama.cpp does. Four characters of its instructions and input count as a token. */
  windowTokens?: number;
  /** Sees only the tools that are plain functions. A step that calls any other fails the request. */
  plainFunctionsOnly?: boolean;
  /** Refuses a history that holds an image. */
  textOnly?: boolean;
  /** Answers 404 to a request to compact. */
  noCompaction?: boolean;
  /** Marks every message as commentary. */
  commentaryOnly?: boolean;
  /** Does not see an output schema, and puts its answer in a code fence behind a sentence. */
  ignoresSchema?: boolean;
}

export const HABITS: Shape<Habits> = {
  repeatsIds: "boolean",
  noUsage: "boolean",
  windowTokens: "limit",
  plainFunctionsOnly: "boolean",
  textOnly: "boolean",
  noCompaction: "boolean",
  commentaryOnly: "boolean",
  ignoresSchema: "boolean",
};

type Body = ModelRequest["body"];

const toolsOf = ({ tools = [] }: Body) => tools as { type: string; name?: string }[];
const refuse = (status: number, message: string, more?: object): Step =>
  httpError(status, { error: { message, ...more } });

/** The request as the provider passes it on to its model. */
export function asSeen(body: Body, { plainFunctionsOnly, ignoresSchema }: Habits): Body {
  return {
    ...body,
    ...(plainFunctionsOnly && { tools: toolsOf(body).filter(({ type }) => type === "function") }),
    ...(ignoresSchema && { text: undefined }),
  };
}

/** What the provider answers without asking its model, if anything. */
export function refusalOf({ body, headers }: ModelRequest, habits: Habits): Step | undefined {
  const { windowTokens, textOnly, noCompaction } = habits;
  if (noCompaction && /"request_kind":"compaction"/.test(String(headers["x-codex-turn-metadata"])))
    return refuse(404, "Not Found");
  if (textOnly && JSON.stringify(body.input).includes('"type":"input_image"'))
    return refuse(400, `${body.model} is not a multimodal model`);
  if (windowTokens === undefined) return undefined;
  const tokens = Math.ceil(JSON.stringify([body.instructions, body.input]).length / 4);
  if (tokens <= windowTokens) return undefined;
  const facts = { code: 400, type: "exceed_context_size_error", n_prompt_tokens: tokens, n_ctx: windowTokens };
  return refuse(400, "the request exceeds the available context size, try increasing it", facts);
}

/** A step as such a provider would send it. `body` is the request as Codex made it. */
export function withHabits(step: Step, body: Body, habits: Habits): Step {
  if (step.type === "message") {
    const isFenced = habits.ignoresSchema && (body.text as { format?: object } | undefined)?.format;
    const deltas = isFenced ? ["Here is the result.\n\n```json\n", ...step.deltas, "\n```"] : step.deltas;
    return { ...step, deltas, phase: habits.commentaryOnly ? "commentary" : step.phase };
  }
  if (step.type !== "item" || !habits.plainFunctionsOnly || !step.item.name) return step;
  const { namespace: _, ...item } = step.item;
  if (toolsOf(body).some(({ type, name }) => type === "function" && name === item.name)) return { ...step, item };
  throw new Error(`No plain function is named ${item.name}.`);
}
