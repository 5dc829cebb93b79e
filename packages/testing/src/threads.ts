import { randomUUID } from "node:crypto";
import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { PINNED_VERSION } from "@codex-harness/protocol";

export interface StoredThread {
  /** Its first message. */
  prompt: string;
  cwd?: string;
  /** As a rollout spells it, such as "cli" or "exec". */
  source?: unknown;
  modelProvider?: string;
  /** As from `Date.now()`. */
  at?: number;
}

/** Puts threads into a Codex home as files, which is much faster than running a turn for each. */
export async function writeThreads(
  codexHome: string,
  threads: StoredThread[],
): Promise<{ id: string; path: string }[]> {
  const written = [];
  for (const { prompt, cwd = "/", source = "cli", modelProvider = "scripted", at = Date.now() } of threads) {
    const [id, timestamp] = [randomUUID(), new Date(at).toISOString()];
    const folder = join(codexHome, "sessions", ...timestamp.slice(0, 10).split("-"));
    const path = join(folder, `rollout-${timestamp.slice(0, 19).replaceAll(":", "-")}-${id}.jsonl`);
    const meta = {
      id,
      timestamp,
      cwd,
      source,
      originator: "test",
      cli_version: PINNED_VERSION,
      model_provider: modelProvider,
    };
    const lines = [
      { type: "session_meta", payload: meta },
      ...(prompt ? [{ type: "event_msg", payload: { type: "user_message", message: prompt } }] : []),
    ];
    await mkdir(folder, { recursive: true });
    await writeFile(path, lines.map((line) => `${JSON.stringify({ timestamp, ...line })}\n`).join(""));
    written.push({ id, path });
  }
  return written;
}
