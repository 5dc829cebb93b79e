import { connect } from "@codex-harness/runtime";
import type { Open } from "./client.js";

export const open: Open = async ({ codexPath, codexHome, cwd }) => {
  // With a listener for drift, every inbound frame is validated too.
  const codex = await connect({ codexPath, codexHome, onDrift: (drift) => console.error(drift.message) });
  return {
    close: () => codex.close(),
    async thread() {
      const thread = await codex.startThread({ cwd });
      return async (prompt) => {
        const turn = thread.send(prompt);
        let length = 0;
        for await (const event of turn) if (event.type === "text") length += event.delta.length;
        const { error } = await turn.outcome;
        if (error) throw error;
        return length;
      };
    },
  };
};
