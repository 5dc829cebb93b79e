// ai-sdk-provider-codex-cli in app-server mode, called directly and so without the AI SDK's own cost.
import { importPeer } from "../peers.js";
import type { Open } from "./client.js";

interface Model {
  doStream(options: object): Promise<{ stream: AsyncIterable<{ type: string; delta: string; error?: unknown }> }>;
}
type Provider = ((model: string) => Model) & { close(): Promise<void> };

const { createCodexAppServer } = await importPeer<{ createCodexAppServer(options: object): Provider }>(
  "ai-sdk-provider-codex-cli",
);

export const open: Open = async ({ codexPath, codexHome, cwd }) => {
  const policy = { approvalPolicy: "never", sandboxPolicy: "read-only", threadMode: "persistent" };
  const defaultSettings = {
    ...policy,
    codexPath,
    cwd,
    env: { CODEX_HOME: codexHome },
    minCodexVersion: "0.146.0",
    logger: false,
  };
  const provider = createCodexAppServer({ defaultSettings });
  return {
    close: () => provider.close(),
    async thread() {
      const model = provider("gpt-5.5");
      return async (text) => {
        let length = 0;
        const { stream } = await model.doStream({ prompt: [{ role: "user", content: [{ type: "text", text }] }] });
        for await (const part of stream) {
          if (part.type === "error") throw part.error;
          if (part.type === "text-delta") length += part.delta.length;
        }
        return length;
      };
    },
  };
};
