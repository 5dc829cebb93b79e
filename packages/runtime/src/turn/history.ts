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

/**
 * The text parts of each user message that a turn put into the model's history. Codex writes a message there before
 * it announces it, and no request shows one that an interrupt caught in between. Only the rollout file does.
 */
export async function userTextsOfTurn(link: Link, rolloutPath: string, turnId: string): Promise<string[][]> {
  const rollout = await tailOf(link, rolloutPath);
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

async function tailOf({ connection, local, interruptGraceMs: timeoutMs }: Link, path: string): Promise<string> {
  try {
    if (local)
      return await textOf(createReadStream(path, { start: Math.max(0, (await stat(path)).size - TAIL_BYTES) }));
    const { dataBase64 } = await connection.request("fs/readFile", { path }, { timeoutMs });
    return Buffer.from(dataBase64, "base64").subarray(-TAIL_BYTES).toString();
  } catch (error) {
    // A thread is saved with its first message.
    if (/ENOENT|No such file/.test(String(error))) return "";
    throw error;
  }
}
