import { createReadStream } from "node:fs";
import { createInterface } from "node:readline";
import type { DynamicToolSpec } from "@codex-harness/protocol";
import type { Codex } from "@codex-harness/runtime";

const MAX_HEADER_BYTES = 16 * 1024 * 1024;

/**
 * The tools that a thread was started with. No request tells them, but the first line of its rollout does.
 * Resolves to nothing when that cannot be read, as when the thread is gone or on another machine.
 */
export async function toolsInRollout(
  codex: Codex,
  threadId: string,
  signal?: AbortSignal,
): Promise<DynamicToolSpec[] | undefined> {
  const reply = await codex.request("thread/read", { threadId }, { signal, needs: ["thread"] }).catch((error) => {
    // A stop or a lost server says nothing about the thread, and must not cost it.
    if (!["thread_not_found", "thread_archived", "rpc_error"].includes(error.code)) throw error;
  });
  const path = reply?.thread.path;
  if (!path?.endsWith(`${threadId}.jsonl`)) return undefined;
  const input = createReadStream(path, { end: MAX_HEADER_BYTES });
  try {
    const { value: header } = await createInterface({ input })[Symbol.asyncIterator]().next();
    const tools: unknown = JSON.parse(header).payload.dynamic_tools;
    return Array.isArray(tools) ? tools : undefined;
  } catch {
    return undefined;
  } finally {
    input.destroy();
  }
}
