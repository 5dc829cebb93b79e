import type { ContextUse } from "@codex-harness/runtime";
import type { ChatSummary } from "@codex-harness/runtime/ai-sdk";
import { DefaultChatTransport, type UIMessage } from "ai";

export type Message = UIMessage<
  { status?: string; context?: ContextUse },
  { output: { toolCallId: string; delta: string }; plan: { steps: { step: string; status: string }[] } }
>;

/** Codex has the history, so only the last message is posted. */
export const transport = new DefaultChatTransport<Message>({
  prepareSendMessagesRequest: ({ id, messages, trigger, messageId }) => ({
    body: { id, trigger, messageId, messages: messages.slice(-1) },
  }),
});

async function call(path: string, method = "GET"): Promise<Response> {
  const response = await fetch(`/api/chat${path}`, { method });
  if (!response.ok) throw new Error(`The server answered ${response.status}.`);
  return response;
}

export const listChats = async (): Promise<ChatSummary[]> => (await call("")).json();
export const loadChat = async (id: string): Promise<Message[]> => (await call(`/${id}`)).json();
export const stopChat = (id: string): Promise<unknown> => call(`/${id}/stop`, "POST");
