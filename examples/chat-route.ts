// A route handler for the AI SDK's `useChat`, as Next.js, Hono or `Deno.serve` take it. Check the user's login before it.
import { connect, type Thread } from "@codex-harness/runtime";
import { toUIMessageStreamResponse } from "@codex-harness/runtime/ai-sdk";

interface ChatRequest {
  id: string;
  messages: { parts: { type: string; text?: string }[] }[];
}

export const codex = await connect();
const threads = new Map<string, Promise<Thread>>();

export async function POST(request: Request): Promise<Response> {
  const { id, messages } = (await request.json()) as ChatRequest;
  // The thread has the history, so only the newest message is sent.
  const text = (messages.at(-1)?.parts ?? []).flatMap((part) => (part.type === "text" ? part.text : [])).join("\n");
  const thread = threads.get(id) ?? codex.startThread({ sandbox: { mode: "read-only", readableRoots: [] } });
  threads.set(id, thread);
  return toUIMessageStreamResponse((await thread).send(text, { signal: request.signal }));
}
