import { checkOptions } from "@codex-harness/internal";
import type { ThreadItem } from "@codex-harness/protocol";
import type { Codex } from "@codex-harness/runtime";
import { paged } from "@codex-harness/runtime/internal";

export interface HistoryMessage {
  role: "user" | "assistant";
  text: string;
}

/** What was said in a thread, without reasoning, tool calls or their results. */
export interface History {
  threadId: string;
  /** The last turn that has ended. Absent when none has. */
  lastTurnId?: string;
  /** The latest messages up to that turn, oldest first. */
  messages: HistoryMessage[];
  /** Whether older text was left out. */
  truncated: boolean;
}

export interface HistoryOptions {
  /** Default: 200. */
  maxMessages?: number;
  /** Default: 524,288. */
  maxBytes?: number;
  signal?: AbortSignal;
}

/** Only reads: the thread is not loaded, and its file is not touched. */
export async function readHistory(codex: Codex, threadId: string, options: HistoryOptions = {}): Promise<History> {
  checkOptions(options, { maxMessages: "limit", maxBytes: "limit", signal: "signal" }, "history");
  const { maxMessages = 200, maxBytes = 512 * 1024, signal } = options;
  const newestFirst: HistoryMessage[] = [];
  let lastTurnId: string | undefined;
  let room = maxBytes;
  const result = (truncated: boolean): History => ({
    threadId,
    lastTurnId,
    messages: newestFirst.reverse(),
    truncated,
  });

  // Any other view drops steered messages and earlier answers.
  const turns = paged((cursor) =>
    codex.request("thread/turns/list", { threadId, cursor, itemsView: "full" }, { signal }),
  );
  for await (const turn of turns) {
    // A turn that another process is running reads as interrupted, but has no end time.
    if (!lastTurnId && !turn.completedAt) continue;
    lastTurnId ??= turn.id;
    for (const { role, text } of turn.items.flatMap(messageOf).reverse()) {
      const bytes = Buffer.from(text);
      if (newestFirst.length >= maxMessages || (bytes.length > room && newestFirst.length > 0)) return result(true);
      // Streaming drops a character that the cut splits.
      newestFirst.push({ role, text: new TextDecoder().decode(bytes.subarray(0, room), { stream: true }) });
      room -= bytes.length;
      if (room < 0) return result(true);
    }
  }
  return result(false);
}

function messageOf(item: ThreadItem): HistoryMessage[] {
  if (item.type === "agentMessage") return item.text ? [{ role: "assistant", text: item.text }] : [];
  if (item.type !== "userMessage") return [];
  return [
    {
      role: "user",
      text: item.content.map((part) => (part.type === "text" ? part.text : `[${part.type}]`)).join("\n"),
    },
  ];
}
