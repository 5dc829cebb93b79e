// What a bridge does across its conversations: lists them, settles their decisions and erases what is due.
import { checkOptions, type Log } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import type { Decider } from "./api/question.js";
import type { ConversationRow, ListQuery, Store } from "./api/store.js";
import { COMMAND_TIMEOUT_MS, type Door, outputOf } from "./handle.js";
import { mayDecide } from "./people/decisions.js";
import type { Verdict } from "./state/commands.js";
import type { OpenDecision } from "./state/state.js";

const PAGE = 500;
const STATES = ["idle", "waiting", "running", "asking", "retrying", "busy"];

export async function* listed(
  store: Store,
  filter: Pick<ListQuery, "state" | "activeBefore">,
): AsyncGenerator<ConversationRow> {
  if (filter.state !== undefined && !STATES.includes(filter.state))
    throw new CodexError(
      "invalid_option",
      `state is ${JSON.stringify(filter.state)}. Use one of ${STATES.join(", ")}.`,
    );
  for (let after: string | undefined, isLast = false; !isLast; ) {
    const page = await store.list({ ...filter, after, limit: PAGE });
    yield* page;
    [after, isLast] = [page.at(-1)?.id, page.length < PAGE];
  }
}

/** Resolves to whether this call settled the decision. */
export async function settleDecision(
  { hosting, services }: Door,
  id: string,
  verdict: Verdict,
  by?: Decider,
): Promise<boolean> {
  const { decisions, store } = services;
  checkOptions({ id: id ?? null }, { id: "string" });
  const here = decisions.get(id);
  if (here) return mayDecide(here.sender, by) && decisions.settle(id, verdict);
  const stored = hosting.isClosing || !/^[\w-]{1,200}$/.test(id) ? undefined : await store.decision(id);
  if (!stored || !mayDecide((stored.value as OpenDecision).sender, by)) return false;
  const { conversationId } = stored;
  const { token } = await hosting.post(conversationId, () => ({ body: { type: "decide", decisionId: id, verdict } }));
  return outputOf(hosting.result(conversationId, token, COMMAND_TIMEOUT_MS));
}

/** Forgets each conversation that has been idle too long. One that gets work meanwhile is kept. */
export async function forgetIdle({ hosting, services }: Door, retainMs: number): Promise<void> {
  for await (const { id } of listed(services.store, { state: "idle", activeBefore: Date.now() - retainMs })) {
    const { token } = await hosting.post(id, () => ({ body: { type: "forget", ifIdle: Date.now() - retainMs } }));
    await hosting.result(id, token, COMMAND_TIMEOUT_MS);
  }
}

/** Does a chore now and then, one run at a time, without keeping the process alive. Returns what ends that. */
export function every(intervalMs: number, what: string, log: Log, chore: () => Promise<void>): () => Promise<unknown> {
  let [running, isOver, hasFailed]: [Promise<unknown> | undefined, boolean, boolean] = [undefined, false, false];
  const run = (): void => {
    running ??= chore()
      .then(
        () => false,
        (error) => isOver || hasFailed || log.failure(what, error) || true,
      )
      .then((failed) => ([running, hasFailed] = [undefined, failed]));
  };
  const timer = setInterval(run, intervalMs).unref();
  run();
  return async () => {
    isOver = true;
    clearInterval(timer);
    return running;
  };
}
