// The bridge as a team bot uses it: each message has an id and a sender, and replies and outcomes pass the outbox.
import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import type { Store } from "@codex-harness/bridge";
import type { Open } from "./client.js";

export const open: Open = async ({ codexPath, codexHome, cwd, databaseUrl, checkout }) => {
  const load = (name: string) =>
    import(checkout ? pathToFileURL(join(checkout, "packages", name, "dist/index.js")).href : `@codex-harness/${name}`);
  const { createBridge, fileStore }: typeof import("@codex-harness/bridge") = await load("bridge");
  const store: Store = databaseUrl
    ? (await load("postgres")).postgresStore({ connectionString: databaseUrl, schema: crypto.randomUUID() })
    : fileStore(mkdtempSync(join(codexHome, "store-")));
  const bridge = await createBridge({
    store,
    cwd,
    codex: { codexPath, codexHome, onDrift: (drift) => console.error(drift.message) },
    host: { deliver() {}, onOutcome() {} },
    pool: { prestart: true },
  });
  return {
    close: () => bridge.close(),
    async thread() {
      const chat = bridge.conversation(crypto.randomUUID());
      return async (prompt) => {
        const { id } = await chat.enqueue(prompt, { id: crypto.randomUUID(), sender: { id: "1", name: "Ada" } });
        const { error, text } = await chat.outcome(id);
        if (error) throw error;
        return text.length;
      };
    },
  };
};
