import { statSync } from "node:fs";
import type { Link } from "../link/link.js";
import { bytesOf } from "../rollout/files.js";

interface Line {
  type?: string;
  payload?: { type?: string; role?: string; content?: { text?: string }[] };
}

/** A message that an interrupt caught is among the last things written, but may hold images. */
const TAIL_BYTES = 32 * 1024 * 1024;
const TURN_MARK = /"payload":\{"type":"(?:task_started|task_complete|turn_aborted)",.*?"turn_id":"([^"]+)"/g;

/**
 * The text parts of each user message that a turn put into the model's history. Codex writes a message there before
 * it announces it, and no request shows one that an interrupt caught in between. Only the rollout file does.
 */
export async function userTextsOfTurn(link: Link, rolloutPath: string, turnId: string): Promise<string[][]> {
  const { text: rollout } = await tailOf(link, rolloutPath);
  const start = rollout.indexOf(`"turn_id":"${turnId}"`);
  if (start < 0) return [];
  return rollout
    .slice(rollout.lastIndexOf("\n", start) + 1)
    .split("\n")
    .filter((line) => line.includes('"role":"user"') && /^\{"timestamp".*\}$/s.test(line))
    .map((line): Line => JSON.parse(line))
    .filter(({ type, payload }) => type === "response_item" && payload?.role === "user")
    .map(({ payload }) => payload?.content?.flatMap((part) => part.text ?? []) ?? []);
}

/** Whether a script has handed back control and run on, in the rollout past `from`. Nothing else shows that one may be alive. */
export async function scriptSince(
  link: Link,
  rolloutPath: string,
  from: number,
): Promise<{ found: boolean; size: number }> {
  const { text, size } = await tailOf(link, rolloutPath, from);
  return { found: text.includes("Script running with cell ID") || size - from > TAIL_BYTES, size };
}

/** Whether the model has called for a command, by itself or in a script, in the rollout past `from`. */
export async function commandSince(link: Link, rolloutPath: string, from: number): Promise<boolean> {
  const { text } = await tailOf(link, rolloutPath, from);
  return /"payload":\{"type":"(function|custom_tool)_call".*(exec|shell)_command/.test(text);
}

/** The turns that began or ended in the rollout past `from`. */
export async function turnsSince(
  link: Link,
  rolloutPath: string,
  from: number,
): Promise<{ turnIds: string[]; size: number }> {
  const { text, size } = await tailOf(link, rolloutPath, from);
  return { turnIds: [...text.matchAll(TURN_MARK)].flatMap(([, id]) => id ?? []), size };
}

/** With `wholeLines`, the text and the size end with the last line that Codex has finished. */
export async function tailOf(
  link: Link,
  path: string,
  from = 0,
  { wholeLines = false } = {},
): Promise<{ text: string; size: number }> {
  const { connection, local, interruptGraceMs: timeoutMs } = link;
  try {
    const whole = local
      ? undefined
      : Buffer.from((await connection.request("fs/readFile", { path }, { timeoutMs })).dataBase64, "base64");
    const size = whole?.length ?? statSync(path).size;
    const start = Math.max(from, size - TAIL_BYTES);
    const bytes = whole?.subarray(start) ?? bytesOf(path, start, size);
    const length = wholeLines ? bytes.lastIndexOf("\n") + 1 : bytes.length;
    return { size: start + length, text: bytes.toString("utf8", 0, length) };
  } catch (error) {
    // A thread is saved with its first message.
    if (/ENOENT|No such file/.test(String(error))) return { text: "", size: 0 };
    throw error;
  }
}
