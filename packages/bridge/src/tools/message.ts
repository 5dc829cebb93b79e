import type { Scope } from "../conversation/scope.js";
import { deliver } from "../delivery.js";
import { type Tool, tool } from "./tool.js";

/** How the agent speaks when its final text is private. */
export function messageTool(scopeOf: (conversationId: string) => Scope): Tool {
  return tool<{ text: string }>({
    name: "message",
    description: "Sends a message to the user. It is the only way to reach them: they do not see your final answer.",
    direct: true,
    // Delivery has a deadline of its own.
    timeoutMs: Number.POSITIVE_INFINITY,
    input: {
      type: "object",
      properties: { action: { type: "string", enum: ["send"] }, text: { type: "string", minLength: 1 } },
      required: ["action", "text"],
    },
    async run({ text }, { conversationId }) {
      const scope = scopeOf(conversationId);
      if (scope.turn.heartbeat) throw new Error("In a heartbeat, use heartbeat_respond to notify the user.");
      const failure = await deliver(scope, { text, media: [] });
      if (failure) throw failure;
      return "Sent.";
    },
  });
}
