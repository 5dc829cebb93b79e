import { createReadStream } from "node:fs";
import { createInterface } from "node:readline";
import type { DynamicToolSpec } from "@codex-harness/protocol";
import type { Codex } from "@codex-harness/runtime";

const MAX_HEADER_BYTES = 16 * 1024 * 1024;

/** The first two lines of a thread's rollout. Nothing when that cannot be read, as when it is gone or on another machine. */
async function headOf(
  codex: Codex,
  threadId: string,
  signal?: AbortSignal,
): Promise<(string | undefined)[] | undefined> {
  const reply = await codex.request("thread/read", { threadId }, { signal, needs: ["thread"] }).catch((error) => {
    // A stop or a lost server says nothing about the thread, and must not cost it.
    if (!["thread_not_found", "thread_archived", "rpc_error"].includes(error.code)) throw error;
  });
  const path = reply?.thread.path;
  if (!path?.endsWith(`${threadId}.jsonl`)) return undefined;
  const input = createReadStream(path, { end: MAX_HEADER_BYTES });
  try {
    const lines = createInterface({ input })[Symbol.asyncIterator]();
    return [(await lines.next()).value, (await lines.next()).value];
  } catch {
    return undefined;
  } finally {
    input.destroy();
  }
}

/** The tools that a thread was started with. No request tells them, but the first line of its rollout does. */
export async function toolsInRollout(
  codex: Codex,
  threadId: string,
  signal?: AbortSignal,
): Promise<DynamicToolSpec[] | undefined> {
  const [header = ""] = (await headOf(codex, threadId, signal)) ?? [];
  try {
    const tools: unknown = JSON.parse(header).payload.dynamic_tools;
    return Array.isArray(tools) ? tools : undefined;
  } catch {
    return undefined;
  }
}

/** Whether a rollout has lost all but its first line. A fork may need no more, since its source has the history. */
export async function hasOnlyHeader(codex: Codex, threadId: string, signal?: AbortSignal): Promise<boolean> {
  const [header, second] = (await headOf(codex, threadId, signal)) ?? [];
  return header !== undefined && second === undefined && !header.includes('"history_base":{');
}
