import type { UserInput } from "@codex-harness/protocol";
import type { Outcome, Turn } from "@codex-harness/runtime";
import { convey } from "../prompt/convey.js";
import { type Following, follow } from "./follow.js";
import type { Scope } from "./scope.js";
import type { Held } from "./session.js";

export interface ModelTurn extends Following {
  input: UserInput[];
  clientId?: string;
  heartbeat?: boolean;
  onStart?(turn: Turn): void;
}

/** What chat turns and heartbeats have in common: the prompt, the turn and the observers. */
export async function modelTurn(scope: Scope, held: Held, plan: ModelTurn): Promise<Outcome> {
  const { thread, turnOptions, prompt, model } = held;
  const threadId = thread.id;
  const conveyed = await convey(scope, held, plan.heartbeat ?? false);
  const input = [...conveyed.input, ...plan.input];
  scope.observe("llmInput", { threadId, model, input, instructions: { thread: prompt.thread, turn: prompt.turn } });

  const params = { ...turnOptions.params, ...conveyed.params, clientUserMessageId: plan.clientId };
  const turn = thread.send(input, { ...turnOptions, params });
  plan.onStart?.(turn);
  let confirmed = false;
  const outcome = await follow(scope, threadId, turn, {
    quiet: plan.quiet,
    onEvent(event) {
      const arrived = event.type === "itemCompleted" && event.item.type === "userMessage";
      if (arrived && !confirmed) scope.inBackground(conveyed.confirm());
      confirmed ||= arrived;
      if (event.type === "itemCompleted" && event.item.type === "contextCompaction") {
        conveyed.repeat().catch((error) => scope.log.failure("Repeating the instructions", error));
      }
      plan.onEvent?.(event);
    },
  });
  const { text, items, usage } = outcome;
  if (outcome.turnId) scope.observe("llmOutput", { threadId, text, items, usage });
  return outcome;
}
