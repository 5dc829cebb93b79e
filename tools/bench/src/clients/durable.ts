// The bridge as a team bot uses it: each message has an id and a sender, and replies and outcomes pass the outbox.
import type { Store } from "@codex-harness/bridge";
import { openWith } from "./bridge.js";
import type { Open, Target } from "./client.js";

export const openOn = (storeFor?: (target: Target) => Store): Open =>
  openWith(
    { host: { deliver() {}, onOutcome() {} } },
    async (chat, prompt) => {
      const { id } = await chat.enqueue(prompt, { id: crypto.randomUUID(), sender: { id: "1", name: "Ada" } });
      return chat.outcome(id);
    },
    storeFor,
  );

export const open: Open = openOn();
