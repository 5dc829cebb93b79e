import { createReadStream } from "node:fs";
import { CodexError } from "@codex-harness/protocol";
import { messageOf } from "./log.js";

/** Reads UTF-8 as people save it: a byte-order mark is dropped and every line ends in LF. Stops at the limit. */
export async function readText(
  what: string,
  source: string | AsyncIterable<Uint8Array>,
  limit: number,
): Promise<string> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  try {
    for await (const chunk of typeof source === "string" ? createReadStream(source) : source) {
      chunks.push(chunk);
      size += chunk.length;
      if (size > limit) break;
    }
  } catch (cause) {
    throw new CodexError("invalid_option", `Cannot read ${what}: ${messageOf(cause)}`, { cause });
  }
  if (size > limit) throw new CodexError("input_too_large", `Cannot read ${what}: it is larger than ${limit} bytes.`);
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(Buffer.concat(chunks)).replace(/\r\n?/g, "\n");
  } catch (cause) {
    throw new CodexError("invalid_option", `Cannot read ${what}: it is not UTF-8. Save it as UTF-8.`, { cause });
  }
}

// biome-ignore lint/suspicious/noControlCharactersInRegex: they are what is being removed
const CONTROLS = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;

/** Shows control characters instead of obeying them, so that other people's text cannot drive a terminal. */
export function printable(text: string): string {
  return text.replace(CONTROLS, (one) => (one === "\r" ? "" : `\\u${one.charCodeAt(0).toString(16).padStart(4, "0")}`));
}
