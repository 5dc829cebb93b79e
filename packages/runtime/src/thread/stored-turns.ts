import { withDeadline } from "@codex-harness/internal";
import type { CodexError, ThreadItem, Turn } from "@codex-harness/protocol";
import { HOOK_TIMEOUT_MS, type ThreadHooks } from "../guards/hooks.js";
import type { Link } from "../link/link.js";
import { paged } from "../link/pages.js";
import { DraftCheck } from "../turn/draft-check.js";
import { DraftGate } from "../turn/draft-gate.js";
import { closingRemark } from "../turn/record.js";
import { NO_USAGE } from "../turn/usage.js";

export interface TurnsOptions {
  /** Is asked again for each stored answer, and what it does not pass is left out. Default: the open thread's. */
  beforeFinalize?: ThreadHooks["beforeFinalize"];
  /** Default: the open thread's, else 30,000. */
  hookTimeoutMs?: number;
  signal?: AbortSignal;
}

/** A turn can hold megabytes of output. */
const PAGE_TURNS = 10;

/** A thread's turns with all their items, oldest first. */
export async function* storedTurns(link: Link, threadId: string, options: TurnsOptions): AsyncGenerator<Turn> {
  const params = { threadId, limit: PAGE_TURNS, itemsView: "full", sortDirection: "asc" } as const;
  const turns = paged((cursor) =>
    link.connection
      .request("thread/turns/list", { ...params, cursor }, { signal: options.signal })
      .catch((error: CodexError) => {
        if (!error.message.includes("is not materialized yet")) throw error;
        return { data: [] };
      }),
  );
  for await (const turn of withoutShadows(turns))
    yield options.beforeFinalize ? { ...turn, items: await passedItems(threadId, turn, options) } : turn;
}

export const isReview = ({ items }: Turn): boolean => items.some(({ type }) => type === "enteredReviewMode");

/** Codex stores a review as two neighbouring turns. The shadow has the later id, and never ends. */
export function isShadowOf(review: Turn, turn: Turn): boolean {
  const isSent = turn.items.some((item) => item.type === "userMessage" && item.clientId);
  return isReview(review) && review.id < turn.id && !turn.completedAt && !isSent && !isReview(turn);
}

async function* withoutShadows(turns: AsyncIterable<Turn>): AsyncGenerator<Turn> {
  let held: Turn | undefined;
  for await (const turn of turns) {
    const review = held && (isShadowOf(held, turn) ? held : isShadowOf(turn, held) ? turn : undefined);
    if (held) yield review ?? held;
    held = review ? undefined : turn;
  }
  if (held) yield held;
}

/** Codex stores every draft and no verdict, so the turn goes through the same gate as when it ran. */
async function passedItems(threadId: string, turn: Turn, options: TurnsOptions): Promise<ThreadItem[]> {
  const { beforeFinalize, hookTimeoutMs: timeoutMs = HOOK_TIMEOUT_MS, signal = new AbortController().signal } = options;
  const { items } = turn;
  const passOf = (text: string): number => {
    const at = items.findLastIndex((item) => "text" in item && item.text.trim() === text.trim());
    return 1 + items.slice(0, at).filter(({ type }) => type === "hookPrompt").length;
  };
  const about = { conversationId: threadId, threadId };
  const check = new DraftCheck({
    maxRevisions: 0,
    onWithheld() {},
    ask: ({ text }) =>
      withDeadline("beforeFinalize", { timeoutMs, signal }, (own) =>
        beforeFinalize?.({ ...about, text, pass: passOf(text) }, { signal: own }),
      ),
  });
  const gate = new DraftGate(check, () => {}, signal);
  for (const item of items) gate.hear({ type: "itemCompleted", item });
  const text = closingRemark(items)?.text ?? "";
  const result = { threadId, turnId: turn.id, text, usage: NO_USAGE, subAgentUsage: NO_USAGE, items };
  await gate.finish(result, turn.status === "completed");
  return gate.censor(result, false).items;
}
