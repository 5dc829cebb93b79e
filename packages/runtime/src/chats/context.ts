import { type RolloutReader, rolloutLines } from "../rollout/lines.js";
import type { ContextUse } from "../turn/outcome.js";

type Counts = { last_token_usage?: { total_tokens?: number }; model_context_window?: number | null } | null | undefined;

/** How full a stored thread's context is. Codex tells that only to a client which loads the thread. */
export async function storedContext(reader: RolloutReader, threadId: string): Promise<ContextUse | undefined> {
  const { path } = (await reader.connection.request("thread/read", { threadId })).thread;
  let counts: Counts;
  for await (const { payload } of path ? rolloutLines(reader, path) : [])
    if (payload?.type === "token_count") counts = (payload.info as Counts) ?? counts;
  const usedTokens = counts?.last_token_usage?.total_tokens;
  return usedTokens === undefined ? undefined : { usedTokens, windowTokens: counts?.model_context_window ?? undefined };
}
