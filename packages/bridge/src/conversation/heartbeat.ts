import { type Tool, tool } from "@codex-harness/runtime";
import { isAside } from "@codex-harness/runtime/internal";
import { deliver } from "../delivery.js";
import { modelTurn } from "./model-turn.js";
import type { ChatOutcome } from "./outcome.js";
import type { Heartbeat, Scope } from "./scope.js";
import type { Held } from "./session.js";

export type HeartbeatOutcome = ChatOutcome & {
  /** What the agent chose to tell the user. Absent when it stayed silent. */
  notification?: string;
};

/** Every thread has it from its start, since a tool cannot be added later. */
export function heartbeatTool(scopeOf: (conversationId: string) => Scope): Tool {
  return tool<{ notify: boolean; text?: string }>({
    name: "heartbeat_respond",
    description: "Ends a heartbeat: stay silent, or notify the user with a text. Only for heartbeat turns.",
    input: {
      type: "object",
      properties: { notify: { type: "boolean" }, text: { type: "string", description: "What to tell the user" } },
      required: ["notify"],
    },
    async run({ notify, text }, { conversationId, signal }) {
      const { heartbeat, drafts } = scopeOf(conversationId).turn;
      if (!heartbeat) throw new Error("This turn is not a heartbeat. Answer the user as usual.");
      if (notify && !text?.trim()) throw new Error("A notification needs a text.");
      if (notify) await drafts?.require(text ?? "", signal);
      heartbeat.notification = notify ? text : undefined;
      heartbeat.silent = !notify;
      return "Recorded.";
    },
  });
}

export async function heartbeatTurn(scope: Scope, held: Held, prompt = "Heartbeat."): Promise<HeartbeatOutcome> {
  const heartbeat: Heartbeat = {};
  const media: string[] = [];
  const asides: string[] = [];
  scope.turn.heartbeat = heartbeat;
  const outcome = await modelTurn(scope, held, {
    input: [{ type: "text", text: prompt }],
    heartbeat: true,
    quiet: true,
    onEvent(event) {
      const item = event.type === "itemCompleted" ? event.item : undefined;
      if (item?.type === "imageGeneration" && item.savedPath) media.push(item.savedPath);
      if (item?.type === "agentMessage" && isAside(item)) asides.push(item.text);
    },
  });
  // A failure after the agent has decided does not take the decision back, but a stop does.
  if (outcome.status === "interrupted") return outcome;
  const { drafts, signal } = scope.turn;
  const passed: string[] = [];
  for (const text of asides) if (!(await drafts?.beforeDelivery(text, signal))) passed.push(text);
  const notification = [...passed, heartbeat.notification].filter(Boolean).join("\n\n") || undefined;
  if (!notification && (heartbeat.silent || media.length === 0)) return outcome;
  return { ...outcome, notification, deliveryError: await deliver(scope, { text: notification ?? "", media }) };
}
