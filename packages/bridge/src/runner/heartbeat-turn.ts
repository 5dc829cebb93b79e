import { isAside } from "@codex-harness/runtime/internal";
import type { HeartbeatOutcome } from "../api/outcome.js";
import { modelTurn, objectionTo, type TurnResult, type TurnRun } from "./model-turn.js";

/** Gives the agent a turn of its own. Only what it chooses to tell the user is delivered. */
export async function heartbeatTurn(run: TurnRun, prompt: string): Promise<TurnResult> {
  const { turn } = run;
  const [media, asides, passed]: [string[], string[], string[]] = [[], [], []];
  const outcome = await modelTurn(run, {
    input: [{ type: "text", text: prompt }],
    quiet: true,
    onEvent(event) {
      const item = event.type === "itemCompleted" ? event.item : undefined;
      if (item?.type === "imageGeneration" && item.savedPath) media.push(item.savedPath);
      if (item?.type === "agentMessage" && isAside(item)) asides.push(item.text);
    },
  });
  // A failure after the agent has decided does not take the decision back, but a stop does.
  if (outcome.status === "interrupted") return { outcome };
  for (const text of asides) if (!(await objectionTo(run, text))) passed.push(text);
  const notification = [...passed, turn.heartbeat?.notification].filter(Boolean).join("\n\n") || undefined;
  // An agent that has chosen silence keeps its images too.
  if (!notification && (turn.heartbeat || media.length === 0)) return { outcome };
  const notified: HeartbeatOutcome = { ...outcome, notification };
  return { outcome: notified, finish: () => void turn.say(notification ?? "", media) };
}
