// A thread's stored turns as the messages of `useChat`, with the parts that they had when they were streamed.
import type { Turn, TurnStatus, UserInput } from "@codex-harness/protocol";
import { givenIdOf } from "../turn/client-id.js";
import type { ContextUse } from "../turn/outcome.js";
import { type Chunk, Chunks } from "../ui-stream/chunks.js";

export type ChatPart =
  | { type: "text"; text: string; state?: "done" }
  | { type: "reasoning"; text: string; state: "done" }
  | { type: "file"; mediaType: string; url: string }
  | ({ type: "dynamic-tool"; toolCallId: string; toolName: string; input: unknown; providerExecuted: true } & (
      | { state: "output-available"; output: unknown }
      | { state: "output-error"; errorText: string }
    ));

/** A `UIMessage` of the AI SDK. */
export interface ChatMessage {
  id: string;
  role: "user" | "assistant";
  parts: ChatPart[];
  metadata?: { status: TurnStatus; threadId: string; turnId: string; context?: ContextUse };
}

export const answerIdOf = (messageId: string): string => `${messageId}-answer`;

/** The id by which the page knows the message that began a turn. */
export function messageIdOf({ id, items }: Turn): string {
  return givenIdOf(items.find((item) => item.type === "userMessage")?.clientId) ?? id;
}

export function userMessage(id: string, input: UserInput[]): ChatMessage {
  const parts = input.flatMap((part): ChatPart[] => {
    if (part.type === "text") return [{ type: "text", text: part.text }];
    const mediaType = part.type === "image" && /^data:([^;,]+)/.exec(part.url)?.[1];
    return mediaType ? [{ type: "file", mediaType, url: part.url }] : [];
  });
  return { id, role: "user", parts };
}

export function messagesOf(threadId: string, turn: Turn): ChatMessage[] {
  const id = messageIdOf(turn);
  const first = turn.items.find((item) => item.type === "userMessage");
  const metadata = { status: turn.status, threadId, turnId: turn.id };
  const answer: ChatMessage = { id: answerIdOf(id), role: "assistant", parts: partsOf(turn), metadata };
  if (first) return [userMessage(id, first.content), answer];
  return answer.parts.length > 0 ? [answer] : [];
}

function partsOf({ id: turnId, items }: Turn): ChatPart[] {
  const chunks = new Chunks();
  const parts = new Map<unknown, Record<string, unknown>>();
  const add = ({ type, id, delta, toolCallId, dynamic, ...fields }: Chunk): void => {
    if (type.endsWith("-delta")) parts.set(id, { type: type.split("-")[0], text: delta, state: "done" });
    if (!toolCallId) return;
    const state = type.replace("tool-", "");
    parts.set(toolCallId, { ...parts.get(toolCallId), type: "dynamic-tool", toolCallId, state, ...fields });
  };
  // A provider may give every call the same id, and Codex stores it so.
  for (const item of items.map((one, at) => ({ ...one, id: `${turnId}-${at}` }))) {
    if (item.type === "agentMessage")
      [...chunks.forEvent({ type: "text", itemId: item.id, delta: item.text })].map(add);
    const isCut = "status" in item && item.status === "inProgress";
    [...chunks.forEvent({ type: isCut ? "itemStarted" : "itemCompleted", item })].map(add);
  }
  [...chunks.endTools()].map(add);
  return [...parts.values()] as ChatPart[];
}
