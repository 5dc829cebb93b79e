import { CodexError, type ThreadItem, type Turn } from "@codex-harness/protocol";
import type { Duty } from "../guards/duty.js";
import { readHistory } from "../rollout/history.js";
import type { Lane } from "./lane.js";

const CUT =
  "The host was restarted before this call's result came. It may have taken effect, so check before you make it again.";

/** A turn can fail before Codex stores its message, as in the compaction that comes first. */
export async function lacksMessage({ link, rolloutPath }: Lane, clientId: string): Promise<boolean> {
  return rolloutPath !== undefined && !(await readHistory(link, rolloutPath)).clientIds.has(clientId);
}

/**
 * Readies the history for a turn that has no message. Resolves to the turn that was cut, if that had said its final
 * answer already: going on would ask the model for a second one.
 */
export async function readyToContinue(lane: Lane, { actor, drafts }: Duty): Promise<Turn | undefined> {
  const { link, threadId, rolloutPath } = lane;
  if (!rolloutPath) return undefined;
  const { isEmpty, answer, openCalls } = await readHistory(link, rolloutPath);
  if (isEmpty) throw new CodexError("invalid_option", "The thread has no turn to continue. Send it a message.");
  // Only a turn that runs can revise its answer.
  if (answer && !drafts) {
    const item = { type: "agentMessage", id: `${answer.turnId}-answer`, text: answer.text, phase: "final_answer" };
    return { id: answer.turnId, status: "completed", items: [item as ThreadItem] };
  }
  // Codex would tell the model that each was aborted, even one that went through.
  const items = openCalls.map((call) => ({
    type: call.isScript ? "custom_tool_call_output" : "function_call_output",
    call_id: call.providerId,
    output: actor.explainCut?.(call) ?? CUT,
  }));
  if (items.length > 0) await link.connection.request("thread/inject_items", { threadId, items });
  return undefined;
}
