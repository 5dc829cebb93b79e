import { hide, type Redact } from "@codex-harness/internal";
import { type Entry, shorten } from "../api/transcript.js";

const PREAMBLE =
  "This conversation began in another thread. Its latest part follows, one JSON record a line. " +
  "It is background only: do not act on it again.";
const MAX_RESULT_CHARACTERS = 1000;
// A shorter value would match inside ordinary words.
const SHORTEST_HIDDEN = 3;

/** The latest entries from index `from` up to `before`, as text for a new thread. Nothing when there are none. */
export async function seedFrom(
  newestFirst: AsyncIterable<Entry>,
  { from, before, maxBytes, redact }: { from: number; before: number; maxBytes: number; redact: Redact },
): Promise<string | undefined> {
  const lines: string[] = [];
  let room = maxBytes - PREAMBLE.length;
  for await (const entry of known(newestFirst, from)) {
    // One long message must not crowd out all the others.
    const record = entry.index < before && recordOf(entry, redact, maxBytes / 8);
    if (!record) continue;
    const line = JSON.stringify(record);
    room -= Buffer.byteLength(line) + 1;
    if (room < 0) break;
    lines.push(line);
  }
  return lines.length > 0 ? [PREAMBLE, ...lines.reverse()].join("\n") : undefined;
}

/** The entries from index `from` on, newest first, without those that were undone or dropped. */
export async function* known(newestFirst: AsyncIterable<Entry>, from: number): AsyncGenerator<Entry> {
  const unknown: [from: number, to: number][] = [];
  for await (const entry of newestFirst) {
    if (entry.index < from) return;
    const { index } = entry;
    if (entry.type === "undo") unknown.push([entry.from, index]);
    else if (entry.type === "dropped") unknown.push([entry.from, entry.to]);
    else if (entry.type === "note" || !unknown.some(([first, end]) => index >= first && index < end)) yield entry;
  }
}

function recordOf(entry: Entry, redact: Redact, most: number): object | undefined {
  if (entry.type === "user" || entry.type === "note")
    return { from: entry.sender, user: shorten(redact(entry.text), most) };
  if (entry.type === "assistant") return { assistant: shorten(redact(entry.text), most) };
  if (entry.type !== "tool") return undefined;
  const { tool, callId, success, input, text } = entry;
  // A result often repeats its arguments.
  const result = hide(redact(text), new Set(valuesOf(input)), { upTo: Math.min(most, MAX_RESULT_CHARACTERS) });
  return { tool, callId, input: shapeOf(input), success, result };
}

function shapeOf(value: unknown): unknown {
  if (Array.isArray(value)) return value.slice(0, 1).map(shapeOf);
  if (typeof value !== "object" || value === null) return value === null ? "null" : typeof value;
  return Object.fromEntries(
    Object.entries(value)
      .slice(0, 20)
      .map(([key, inner]) => [key, shapeOf(inner)]),
  );
}

function valuesOf(value: unknown): string[] {
  if (typeof value === "object" && value !== null) return Object.values(value).flatMap(valuesOf);
  const telling = (typeof value === "string" || typeof value === "number") && String(value).length >= SHORTEST_HIDDEN;
  return telling ? [String(value)] : [];
}
