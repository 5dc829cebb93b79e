import { createReadStream } from "node:fs";
import { stat } from "node:fs/promises";
import { text as textOf } from "node:stream/consumers";
import type { Link } from "../link/link.js";

interface Line {
  type?: string;
  payload?: { type?: string; role?: string; content?: { text?: string }[] };
}

/** A message that an interrupt caught is among the last things written, but may hold images. */
const TAIL_BYTES = 32 * 1024 * 1024;
const TURN_MARK = /"payload":\{"type":"(?:task_started|task_complete|turn_aborted)","turn_id":"([^"]+)"/g;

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

/** The turns that began or ended in the rollout past `from`. */
export async function turnsSince(
  link: Link,
  rolloutPath: string,
  from: number,
): Promise<{ turnIds: string[]; size: number }> {
  const { text, size } = await tailOf(link, rolloutPath, from);
  return { turnIds: [...text.matchAll(TURN_MARK)].flatMap(([, id]) => id ?? []), size };
}

async function tailOf(link: Link, path: string, from = 0): Promise<{ text: string; size: number }> {
  const { connection, local, interruptGraceMs: timeoutMs } = link;
  try {
    if (local) {
      const { size } = await stat(path);
      return { size, text: await textOf(createReadStream(path, { start: Math.max(from, size - TAIL_BYTES) })) };
    }
    const bytes = Buffer.from((await connection.request("fs/readFile", { path }, { timeoutMs })).dataBase64, "base64");
    return { size: bytes.length, text: bytes.subarray(Math.max(from, bytes.length - TAIL_BYTES)).toString() };
  } catch (error) {
    // A thread is saved with its first message.
    if (/ENOENT|No such file/.test(String(error))) return { text: "", size: 0 };
    throw error;
  }
}
