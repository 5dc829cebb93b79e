import type { RequestId, RpcError } from "@codex-harness/protocol";
import type { OversizedFrame } from "../framing/channel.js";

/** A place in a trace, as the W3C headers of these names. */
export interface TraceContext {
  traceparent: string;
  tracestate?: string;
}

/** A frame as parsed. Nothing in it has been checked. */
export interface Message {
  id?: RequestId | null;
  method?: unknown;
  params?: unknown;
  result?: unknown;
  error?: RpcError | null;
  trace?: TraceContext;
}

// An escaped backslash is matched too, so that the text after it is not taken for an escape.
const LONE_SURROGATE = /\\(?:\\|ud[89a-f][0-9a-f]{2})/g;

/** Codex never answers a frame that holds half a surrogate pair, so each becomes U+FFFD. */
export function encode(message: Message): string {
  const json = JSON.stringify(message);
  return json.includes("\\ud") ? json.replace(LONE_SURROGATE, (match) => (match === "\\\\" ? match : "\ufffd")) : json;
}

export function decode(frame: string): Message | undefined {
  try {
    const value: unknown = JSON.parse(frame);
    return typeof value === "object" && value !== null && !Array.isArray(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

/** The message that ends a line. Whatever printed noise with no line end has left it in front of the next frame. */
export function decodeAfterNoise(line: string): Message | undefined {
  const start = startOfLastObject(line.trimEnd());
  if (start <= 0) return undefined;
  const noise = line.slice(0, start).trimEnd();
  // A frame that was cut short may end in an inner object, whose content is the model's or a tool's to choose.
  if (noise.includes('{"') && /[:,[]/.test(noise.slice(-1))) return undefined;
  const message = decode(line.slice(start));
  const isReply = message && "id" in message && ("result" in message || "error" in message);
  return isReply || typeof message?.method === "string" ? message : undefined;
}

/** Reads backwards, since noise may hold braces and quotes of its own. */
function startOfLastObject(line: string): number {
  if (!line.endsWith("}")) return -1;
  let [depth, inString] = [0, false];
  for (let at = line.length - 1; at >= 0; at--) {
    if (line[at] === '"') {
      const quote = at;
      while (line[at - 1] === "\\") at--;
      if ((quote - at) % 2 === 0) inString = !inString;
    } else if (!inString && line[at] === "}") depth++;
    else if (!inString && line[at] === "{" && --depth === 0) return at;
  }
  return -1;
}

const MEMBER = String.raw`\s*"\w+"\s*:\s*(?:-?\d+|"[^"\\]*")\s*`;
const LEADING = new RegExp(String.raw`\{(?=\s*")((?:${MEMBER},)*)`);
const TRAILING = new RegExp(String.raw`((?:,${MEMBER})*)\}\s*$`);

/** Reads `id` and `method` from the plain members on either side of a frame's one huge member. */
export function envelopeOf({ head, tail }: OversizedFrame): Message {
  return decode(`{${LEADING.exec(head)?.[1] ?? ""}"":0${TRAILING.exec(tail)?.[1] ?? ""}}`) ?? {};
}
