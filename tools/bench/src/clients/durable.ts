// The bridge as a team bot uses it: each message has an id and a sender, and replies and outcomes pass the outbox.
import { openWith } from "./bridge.js";
import type { Open } from "./client.js";

export const open: Open = openWith({ host: { deliver() {}, onOutcome() {} } }, async (chat, prompt) => {
  const { id } = await chat.enqueue(prompt, { id: crypto.randomUUID(), sender: { id: "1", name: "Ada" } });
  return chat.outcome(id);
});
