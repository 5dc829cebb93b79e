import { inOrder } from "@codex-harness/internal";
import type { ThreadItem } from "@codex-harness/protocol";
import type { Turn } from "@codex-harness/runtime";
import { isAnswer, isAside } from "@codex-harness/runtime/internal";
import type { InContext } from "../state/active-turn.js";
import { inputOf } from "../state/batching.js";
import { Answers } from "./answers.js";
import { modelTurn, objectionTo, type TurnResult, type TurnRun } from "./model-turn.js";

export interface ChatParts {
  /** Whether final answers are private, and the agent speaks through its tool. */
  quiet: boolean;
  onStarted(turn: Turn): void;
  contextOf(messageId: string): InContext | undefined;
}

/** Runs one turn for the user's messages, and says what comes of it. */
export async function chatTurn(run: TurnRun, { quiet, onStarted, contextOf }: ChatParts): Promise<TurnResult> {
  const { cell, turn } = run;
  const answers = new Answers();
  const media: string[] = [];
  const batchOf = (clientId: string | null | undefined) =>
    cell.work.running?.batches.find((batch) => batch.clientId === clientId);
  // A check takes time, and the transcript must keep the order of events.
  const next = inOrder();
  let answered = false;
  let sent: Turn | undefined;
  if (turn.drafts) turn.drafts.pending = () => answers.texts;

  /** Checks a text, and gives what says it. */
  const prepare = async (
    text: string,
    { hidden = quiet, files = media.splice(0), inReplyTo = turn.inReplyTo } = {},
  ) => {
    const objection = hidden || !text ? undefined : await objectionTo(run, text);
    const say = (): void => {
      const shown = hidden || objection ? "" : text;
      if (text !== shown) turn.record({ type: "assistant", text, private: true });
      if (shown || files.length > 0) void turn.say(shown, files, inReplyTo);
    };
    return { objection, say };
  };
  const sayNow = (text: string, options?: Parameters<typeof prepare>[1]): void => {
    const files = options?.files ?? media.splice(0);
    const { inReplyTo } = turn;
    void turn.inContext(() => next(async () => (await prepare(text, { ...options, files, inReplyTo })).say()));
  };
  const onMessage = (clientId: string): void => {
    // A steered message can come after a final answer, and then gets one of its own.
    const earlier = answers.takeBeforeMessage();
    for (const text of earlier) sayNow(text);
    answered ||= earlier.length > 0;
    const messages = batchOf(clientId)?.messages ?? [];
    const ids = messages.map(({ id }) => id);
    // A durable message is stored as sent, and recovery would record it, so this needs no write of its own.
    const canWait = !cell.isShared && messages.every(({ durable }) => durable);
    turn.inReplyTo = [...new Set([...(answered ? [] : turn.inReplyTo), ...ids])];
    answered = false;
    void next(() => {
      cell[canWait ? "note" : "apply"]({ type: "taken", clientId });
      turn.inContext = contextOf(ids.at(-1) ?? "") ?? turn.inContext;
    });
  };
  const onItem = (item: ThreadItem): void => {
    if (item.type === "imageGeneration" && item.savedPath) media.push(item.savedPath);
    if (item.type === "agentMessage" && isAside(item) && item.text.trim())
      sayNow(item.text, { hidden: false, files: [] });
    if (item.type === "userMessage") onMessage(item.clientId ?? turn.id ?? "");
  };

  const first = batchOf(turn.id)?.messages ?? [];
  turn.inReplyTo = first.map(({ id }) => id);
  const outcome = await modelTurn(run, {
    input: inputOf(first),
    quiet,
    onSent(one) {
      sent = one;
    },
    onEvent(event) {
      answers.hear(event);
      if (event.type === "started" && sent) onStarted(sent);
      if (event.type === "itemCompleted") onItem(event.item);
    },
  });
  await next(() => {});
  // Only a turn that had the message can have completed.
  if (outcome.status === "completed") cell.apply({ type: "taken", clientId: turn.id ?? "" });

  // A message that was streamed and never completed has no item.
  const texts = outcome.items.some((item) => isAnswer(item) || item.type === "plan")
    ? answers.takeAtEnd()
    : [outcome.text.trim()];
  const last: Awaited<ReturnType<typeof prepare>>[] = [];
  for (const text of outcome.status === "completed" ? texts : []) last.push(await turn.inContext(() => prepare(text)));
  const error = last.at(-1)?.objection;
  last.push(await prepare(""));
  // With a check in force, the text of a turn that did not complete is one that it never passed.
  const unchecked = turn.drafts && outcome.status !== "completed";
  return {
    outcome: error
      ? { ...outcome, status: "failed", text: "", output: undefined, error }
      : unchecked
        ? { ...outcome, text: "" }
        : outcome,
    finish() {
      for (const { say } of last) say();
    },
  };
}
