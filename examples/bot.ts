// A bot with one tool. Each argument is a message in the same conversation, which goes on at the next start.
import process from "node:process";
import { createBridge, fileStore, tool } from "@codex-harness/bridge";
import { z } from "zod";

const roll = tool({
  name: "roll",
  description: "Rolls a die",
  input: z.object({ sides: z.number().int().min(2) }),
  run: ({ sides }) => String(1 + Math.floor(Math.random() * sides)),
});

await using bridge = await createBridge({
  codex: { codexHome: process.env.CODEX_HOME, apiKey: process.env.OPENAI_API_KEY },
  store: fileStore("bot-store"),
  tools: [roll],
  host: { deliver: (_, reply) => console.log(reply.text) },
});

for (const message of process.argv.slice(2)) {
  const { error } = await bridge.conversation("terminal").send(message);
  if (error) throw error;
}
