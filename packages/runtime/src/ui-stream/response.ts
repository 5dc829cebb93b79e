import { checkOptions, type Shape } from "@codex-harness/internal";
import type { CodexError } from "@codex-harness/protocol";
import type { Turn } from "../turn/turn.js";
import { type Chunk, Chunks } from "./chunks.js";

export interface UIMessageStreamOptions extends ResponseInit {
  /** What the page is told of a failure. Default: a plain sentence and the code, since the message may name the host's paths. */
  onError?: (error: CodexError) => string;
}

const OPTIONS: Shape<UIMessageStreamOptions> = {
  onError: "function",
  headers: "other",
  status: "count",
  statusText: "string",
};

const HEADERS = {
  "content-type": "text/event-stream",
  "cache-control": "no-cache",
  // Keeps nginx from holding the stream back.
  "x-accel-buffering": "no",
  "x-vercel-ai-ui-message-stream": "v1",
};

/** The turn as the response that the AI SDK's `useChat` reads. A reader that goes away stops the turn. */
export function toUIMessageStreamResponse(turn: Turn, options: UIMessageStreamOptions = {}): Response {
  checkOptions(options, OPTIONS, "toUIMessageStreamResponse");
  const { onError = ({ code }) => `The answer could not be completed (${code}).`, ...init } = options;
  const headers = new Headers(init.headers);
  for (const [name, value] of Object.entries(HEADERS)) if (!headers.has(name)) headers.set(name, value);
  const [events, encoder] = [serverSentEvents(turn, onError), new TextEncoder()];
  const body = new ReadableStream<Uint8Array>({
    async pull(controller) {
      const { done, value } = await events.next();
      if (done) controller.close();
      else controller.enqueue(encoder.encode(value));
    },
    cancel: () => void turn.interrupt(),
  });
  return new Response(body, { ...init, headers });
}

async function* serverSentEvents(turn: Turn, onError: (error: CodexError) => string): AsyncGenerator<string> {
  const chunks = new Chunks();
  const encode = (all: Iterable<Chunk>): string => [...all].map((one) => `data: ${JSON.stringify(one)}\n\n`).join("");
  yield encode([{ type: "start" }, { type: "start-step" }]);
  for await (const event of turn) {
    const text = encode(chunks.forEvent(event));
    if (text) yield text;
  }
  yield `${encode(chunks.forOutcome(await turn.outcome, onError))}data: [DONE]\n\n`;
}
