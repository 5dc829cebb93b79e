import type { Outcome, Turn, TurnEvent } from "@codex-harness/runtime";
import { shorten } from "../api/transcript.js";
import type { HostCalls } from "../telemetry/host-calls.js";
import type { LiveTurn } from "./live-turn.js";

const MAX_NOTE_CHARACTERS = 2000;

export interface FollowOptions {
  /** Keeps the assistant's text from the host's stream. */
  quiet?: boolean;
  onEvent?(event: TurnEvent): void;
  /** Hears that a compaction has ended, well or not. */
  onCompacted(): void;
}

/** Reads a turn of any kind to its end: streams it to the host, and records its reasoning, plans and compactions. */
export async function follow(
  calls: HostCalls,
  turn: LiveTurn,
  events: Turn,
  { quiet, onEvent, onCompacted }: FollowOptions,
): Promise<Outcome> {
  const { threadId } = turn.place;
  const stream = calls.host.onEvent?.bind(calls.host, calls.conversationId);
  const note = (type: "reasoning" | "plan", text: string | undefined): void => {
    if (text) turn.record({ type, text: shorten(text, MAX_NOTE_CHARACTERS) });
  };
  const noteCompaction = (phase: "started" | "completed" | "failed"): void => {
    turn.record({ type: "compaction", phase });
    if (phase === "started") return calls.observe("beforeCompaction", turn.sender, { threadId });
    calls.observe("afterCompaction", turn.sender, { threadId, success: phase === "completed" });
    onCompacted();
  };
  let compacting = false;
  let lastPlan: string | undefined;

  for await (const event of events) {
    const speaks = event.type === "text" || ("item" in event && event.item.type === "agentMessage");
    if (stream && !(quiet && speaks)) turn.inContext(() => calls.log.guard("host.onEvent", stream, event));

    if (event.type === "plan") {
      const text = event.plan?.map(({ status, step }) => `[${status}] ${step}`).join("\n");
      if (text !== lastPlan) note("plan", text);
      lastPlan = text;
    } else if ("item" in event && event.item.type === "contextCompaction") {
      compacting = event.type === "itemStarted";
      noteCompaction(compacting ? "started" : "completed");
    } else if (event.type === "itemCompleted") {
      const { item } = event;
      if (item.type === "reasoning") note("reasoning", item.summary?.join("\n"));
      if (item.type === "plan") note("plan", item.text);
    }
    onEvent?.(event);
  }
  // Codex completes no item after an interrupt or a failure.
  if (compacting) noteCompaction("failed");
  return events.outcome;
}
