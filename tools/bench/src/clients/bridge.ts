import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import {
  type BridgeOptions,
  type ChatOutcome,
  type Conversation,
  createBridge,
  fileStore,
} from "@codex-harness/bridge";
import type { Open } from "./client.js";

type Send = (chat: Conversation, prompt: string) => Promise<ChatOutcome>;

export const openWith =
  (options: BridgeOptions, send: Send = (chat, prompt) => chat.send(prompt)): Open =>
  async ({ codexPath, codexHome, cwd }) => {
    const bridge = await createBridge({
      ...options,
      cwd,
      codex: { codexPath, codexHome, onDrift: (drift) => console.error(drift.message) },
      store: fileStore(mkdtempSync(join(codexHome, "store-"))),
      pool: { prestart: true },
    });
    return {
      close: () => bridge.close(),
      async thread() {
        const chat = bridge.conversation(crypto.randomUUID());
        return async (prompt) => {
          const { error, text } = await send(chat, prompt);
          if (error) throw error;
          return text.length;
        };
      },
    };
  };

export const open: Open = openWith({});
