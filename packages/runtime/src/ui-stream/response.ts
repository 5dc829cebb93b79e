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
  const { onError = plainSentence, ...init } = options;
  return streamResponse(chunksOf(turn, onError), init, () => void turn.interrupt());
}

export const plainSentence = ({ code }: CodexError): string => `The answer could not be completed (${code}).`;

export function streamResponse(chunks: AsyncIterable<Chunk>, init: ResponseInit = {}, cancel?: () => void): Response {
  const headers = new Headers(init.headers);
  for (const [name, value] of Object.entries(HEADERS)) if (!headers.has(name)) headers.set(name, value);
  const [reader, encoder] = [chunks[Symbol.asyncIterator](), new TextEncoder()];
  const body = new ReadableStream<Uint8Array>({
    async pull(controller) {
      const { done, value } = await reader.next();
      controller.enqueue(encoder.encode(`data: ${done ? "[DONE]" : JSON.stringify(value)}\n\n`));
      if (done) controller.close();
    },
    cancel,
  });
  return new Response(body, { ...init, headers });
}

async function* chunksOf(turn: Turn, onError: (error: CodexError) => string): AsyncGenerator<Chunk> {
  const chunks = new Chunks();
  yield* [{ type: "start" }, { type: "start-step" }];
  for await (const event of turn) yield* chunks.forEvent(event);
  yield* chunks.forOutcome(await turn.outcome, onError);
}
