// What `useChat` posts. It is the page's word, so only its last message is read, and nothing in it names a thread or a file.
import type { UserInput } from "@codex-harness/protocol";
import { charactersIn, MAX_INPUT_CHARACTERS, toUserInput } from "../input/input.js";

const MAX_ID_CHARACTERS = 200;

/** A request that is refused, in words for the page. */
export class Refusal extends Error {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

export interface PostedMessage {
  id: string;
  input: UserInput[];
  /** Whether it takes the place of an earlier message with its id, and of all that came after. */
  replaces: boolean;
}

/** By the id of an approval or a question: what the page has answered. */
export type Verdicts = Map<string, unknown>;

export type Posted = { chatId: string } & (
  | { message: PostedMessage; verdicts?: undefined }
  | { message?: undefined; verdicts: Verdicts }
);

type Fields = Record<string, unknown>;

const fieldsOf = (value: unknown): Fields => (typeof value === "object" && value ? (value as Fields) : {});

export async function readPosted(request: Request, maxBytes: number): Promise<Posted> {
  const { id, messages, trigger, messageId } = fieldsOf(await readJson(request, maxBytes));
  const last = fieldsOf(Array.isArray(messages) ? messages.at(-1) : undefined);
  const chatId = checkedId(id, "chat");
  if (!Array.isArray(last.parts)) throw new Refusal(400, "The request has no message.");
  const parts = last.parts.map(fieldsOf);
  if (last.role === "assistant") return { chatId, verdicts: verdictsIn(parts) };
  if (last.role !== "user") throw new Refusal(400, "The last message must be the user's.");
  const replaces = trigger === "regenerate-message" || typeof messageId === "string";
  return { chatId, message: { id: checkedId(last.id, "message"), input: inputOf(parts), replaces } };
}

async function readJson({ body, headers }: Request, maxBytes: number): Promise<unknown> {
  const tooLarge = new Refusal(413, `The request is larger than ${maxBytes} bytes.`);
  if (Number(headers.get("content-length")) > maxBytes) throw tooLarge;
  let bytes = 0;
  const limit = new TransformStream<Uint8Array, Uint8Array>({
    transform(piece, controller) {
      bytes += piece.length;
      if (bytes > maxBytes) throw tooLarge;
      controller.enqueue(piece);
    },
  });
  return new Response(body?.pipeThrough(limit)).json().catch(() => {
    throw bytes > maxBytes ? tooLarge : new Refusal(400, "The request is not JSON.");
  });
}

function checkedId(id: unknown, of: string): string {
  if (typeof id === "string" && id && id.length <= MAX_ID_CHARACTERS) return id;
  throw new Refusal(400, `The ${of} needs an id of at most ${MAX_ID_CHARACTERS} characters.`);
}

function inputOf(parts: Fields[]): UserInput[] {
  const input = parts.flatMap(({ type, text, url }): UserInput[] => {
    if (type === "text" && typeof text === "string") return text.trim() ? [{ type, text }] : [];
    if (type !== "file") return [];
    if (typeof url === "string" && url.startsWith("data:")) return [{ type: "image", url }];
    throw new Refusal(400, "A file must be an image, given as a data URL.");
  });
  // Codex would refuse an edit only after the rewind.
  if (charactersIn(input) > MAX_INPUT_CHARACTERS)
    throw new Refusal(413, `The message is longer than ${MAX_INPUT_CHARACTERS} characters.`);
  try {
    return toUserInput(input, false);
  } catch (error) {
    // These say what is wrong with the page's own input, and name no file.
    throw new Refusal(400, (error as Error).message);
  }
}

function verdictsIn(parts: Fields[]): Verdicts {
  const verdicts: Verdicts = new Map();
  for (const { state, approval, toolCallId, output } of parts) {
    const { id, approved } = fieldsOf(approval);
    if (state === "approval-responded") verdicts.set(String(id), approved === true);
    else if (state === "output-available" || state === "output-error") verdicts.set(String(toolCallId), output);
  }
  return verdicts;
}
