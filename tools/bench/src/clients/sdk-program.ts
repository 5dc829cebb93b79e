// The one program that both @openai/codex-sdk and our drop-in run.
import type { Codex } from "@codex-harness/sdk";
import type { Open } from "./client.js";

export const openWith =
  (Sdk: typeof Codex): Open =>
  async ({ codexPath, codexHome, cwd }) => {
    const codex = new Sdk({ codexPathOverride: codexPath, env: { ...process.env, CODEX_HOME: codexHome } });
    return {
      async close() {},
      async thread() {
        const thread = codex.startThread({ workingDirectory: cwd, sandboxMode: "read-only", skipGitRepoCheck: true });
        return async (prompt) => (await thread.run(prompt)).finalResponse.length;
      },
    };
  };
