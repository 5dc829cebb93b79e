import { closeSync, createReadStream, openSync, readSync, statSync } from "node:fs";
import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { createInterface } from "node:readline";

/** By thread id: the path of each rollout below the home. */
export async function rolloutsIn(home: string): Promise<Map<string, string>> {
  const names = await readdir(join(home, "sessions"), { recursive: true }).catch(() => []);
  return new Map(names.map((name) => [/[0-9a-f-]{36}(?=\.jsonl$)/.exec(name)?.[0] ?? "", join("sessions", name)]));
}

/** The rollout and those that it needs: a fork in the paginated history mode holds only what came after its source. */
export async function withSources(home: string, name: string, known?: Map<string, string>): Promise<string[]> {
  const input = createReadStream(join(home, name));
  const { value: header } = await createInterface({ input })[Symbol.asyncIterator]().next();
  input.destroy();
  const sourceId = /"history_base":\{[^}]*"thread_id":"([^"]+)"/.exec(header ?? "")?.[1];
  if (!sourceId) return [name];
  const all = known ?? (await rolloutsIn(home));
  const source = all.get(sourceId);
  return [...(source ? await withSources(home, source, all) : []), name];
}

/**
 * The whole lines from `offset` on. Codex may be in the middle of the last one. A turn's outcome waits for this, and
 * what Codex has just written is in memory, so going through the thread pool would take far longer than the read.
 */
export function linesFrom(path: string, offset: number, maxBytes = Infinity): Buffer {
  const bytes = bytesOf(path, offset, Math.min(statSync(path).size, offset + maxBytes));
  // One line may be longer than a piece.
  return bytes.length === maxBytes ? bytes : bytes.subarray(0, bytes.lastIndexOf("\n") + 1);
}

export function bytesOf(path: string, start: number, end: number): Buffer {
  const [file, bytes] = [openSync(path, "r"), Buffer.alloc(Math.max(0, end - start))];
  try {
    return bytes.subarray(0, readSync(file, bytes, 0, bytes.length, start));
  } finally {
    closeSync(file);
  }
}
