import type { RequestId, RpcError } from "@codex-harness/protocol";
import type { OversizedFrame } from "../framing/channel.js";

/** A frame as parsed. Nothing in it has been checked. */
export interface Message {
  id?: RequestId | null;
  method?: unknown;
  params?: unknown;
  result?: unknown;
  error?: RpcError | null;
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

const MEMBER = String.raw`\s*"\w+"\s*:\s*(?:-?\d+|"[^"\\]*")\s*`;
const LEADING = new RegExp(String.raw`^\s*\{((?:${MEMBER},)*)`);
const TRAILING = new RegExp(String.raw`((?:,${MEMBER})*)\}\s*$`);

/** Reads `id` and `method` from the plain members on either side of a frame's one huge member. */
export function envelopeOf({ head, tail }: OversizedFrame): Message {
  return decode(`{${LEADING.exec(head)?.[1] ?? ""}"":0${TRAILING.exec(tail)?.[1] ?? ""}}`) ?? {};
}
