import type { Outcome, Turn, TurnEvent } from "@codex-harness/runtime";
import { shorten } from "../mirror/entries.js";
import type { Scope } from "./scope.js";

const MOST_NOTE_CHARACTERS = 2000;

export interface Following {
  /** Keeps the assistant's text from the host's stream. */
  quiet?: boolean;
  onEvent?(event: TurnEvent): void;
}

/** Reads a turn of any kind to its end: streams it to the host, and mirrors its reasoning, plans and compactions. */
export async function follow(
  scope: Scope,
  threadId: string,
  turn: Turn,
  { quiet, onEvent }: Following = {},
): Promise<Outcome> {
  const { options } = scope.shared;
  const note = (type: "reasoning" | "plan", text: string | undefined): void => {
    if (text) scope.record({ type, text: shorten(text, MOST_NOTE_CHARACTERS) });
  };
  const stream = options.host?.onEvent?.bind(options.host, scope.id);
  let compacting = false;
  let lastPlan: string | undefined;

  for await (const event of turn) {
    const speaks = event.type === "text" || ("item" in event && event.item.type === "agentMessage");
    if (stream && !(quiet && speaks)) scope.turn.inContext(() => scope.log.guard("host.onEvent", stream, event));

    if (event.type === "plan") {
      const text = event.plan?.map(({ status, step }) => `[${status}] ${step}`).join("\n");
      if (text !== lastPlan) note("plan", text);
      lastPlan = text;
    } else if ("item" in event && event.item.type === "contextCompaction") {
      compacting = event.type === "itemStarted";
      noteCompaction(scope, threadId, compacting ? "started" : "completed");
    } else if (event.type === "itemCompleted") {
      const { item } = event;
      if (item.type === "reasoning") note("reasoning", item.summary?.join("\n"));
      if (item.type === "plan") note("plan", item.text);
    }
    onEvent?.(event);
  }
  // Codex completes no item after an interrupt or a failure.
  if (compacting) noteCompaction(scope, threadId, "failed");
  return turn.outcome;
}

function noteCompaction(scope: Scope, threadId: string, phase: "started" | "completed" | "failed"): void {
  scope.record({ type: "compaction", phase });
  if (phase === "started") return scope.observe("beforeCompaction", { threadId });
  scope.observe("afterCompaction", { threadId, success: phase === "completed" });
  // The summary need not hold the files that went with an earlier message.
  scope.inBackground(
    scope.binding.update(({ thread }) => ({
      thread: thread && { ...thread, told: { ...thread.told, attachment: undefined, compacted: true } },
    })),
  );
}
