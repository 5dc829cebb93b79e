import { createReadStream } from "node:fs";
import { createInterface } from "node:readline";
import type { Connection } from "@codex-harness/transport";

/** One line of a rollout, as far as we read it. No schema covers this file. */
export interface RolloutLine {
  type?: string;
  timestamp?: string;
  payload?: {
    type?: string;
    role?: string;
    content?: { text?: string }[];
    history_base?: { thread_id: string; end_byte_offset: number } | null;
    [field: string]: unknown;
  };
}

export interface RolloutReader {
  connection: Pick<Connection, "request">;
  /** Whether the server's files are ours. */
  local: boolean;
}

/** A thread's lines, oldest first. A fork in the paginated history mode holds only what came after its source's. */
export async function* rolloutLines(reader: RolloutReader, path: string, end = Infinity): AsyncGenerator<RolloutLine> {
  try {
    for await (const text of await textLines(reader, path, end)) {
      const line = parseLine(text);
      const base = line?.type === "session_meta" ? line.payload?.history_base : undefined;
      if (base) {
        const { thread } = await reader.connection.request("thread/read", { threadId: base.thread_id });
        if (thread.path) yield* rolloutLines(reader, thread.path, base.end_byte_offset);
      }
      if (line) yield line;
    }
  } catch (error) {
    // A thread is saved with its first message.
    if (!/ENOENT|No such file/.test(String(error))) throw error;
  }
}

async function textLines(
  { connection, local }: RolloutReader,
  path: string,
  end: number,
): Promise<AsyncIterable<string> | string[]> {
  if (local) return createInterface({ input: createReadStream(path, { end: end - 1 }), crlfDelay: Infinity });
  const { dataBase64 } = await connection.request("fs/readFile", { path });
  return Buffer.from(dataBase64, "base64").subarray(0, end).toString().split("\n");
}

/** A kill can tear the last line. */
export function parseLine(text: string): RolloutLine | undefined {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
