import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import {
  type BridgeOptions,
  type ChatOutcome,
  type Conversation,
  createBridge,
  fileStore,
  type Store,
} from "@codex-harness/bridge";
import type { Open, Target } from "./client.js";

type Send = (chat: Conversation, prompt: string) => Promise<ChatOutcome>;

const newFileStore = ({ codexHome }: Target): Store => fileStore(mkdtempSync(join(codexHome, "store-")));

export const openWith =
  (options: BridgeOptions, send: Send = (chat, prompt) => chat.send(prompt), storeFor = newFileStore): Open =>
  async (target) => {
    const { codexPath, codexHome, cwd } = target;
    const bridge = await createBridge({
      ...options,
      cwd,
      codex: { codexPath, codexHome, onDrift: (drift) => console.error(drift.message) },
      store: storeFor(target),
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
