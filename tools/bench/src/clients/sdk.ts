// @openai/codex-sdk, which starts a process for each turn.
import { importPeer } from "../peers.js";
import type { Open } from "./client.js";

const { Codex } = await importPeer<{
  Codex: new (
    options: object,
  ) => { startThread(options: object): { run(prompt: string): Promise<{ finalResponse: string }> } };
}>("@openai/codex-sdk");

export const open: Open = async ({ codexPath, codexHome, cwd }) => {
  const codex = new Codex({ codexPathOverride: codexPath, env: { ...process.env, CODEX_HOME: codexHome } });
  return {
    async close() {},
    async thread() {
      const thread = codex.startThread({ workingDirectory: cwd, sandboxMode: "read-only", skipGitRepoCheck: true });
      return async (prompt) => (await thread.run(prompt)).finalResponse.length;
    },
  };
};
