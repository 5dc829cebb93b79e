import { CodexError } from "@codex-harness/protocol";
import type { Codex } from "./codex.js";

/** Without this check, a missing login shows only as a 401 after a round of retries. */
export async function requireLogin({ request, codexHome }: Codex, signal?: AbortSignal): Promise<void> {
  const status = await request("account/read", {}, { signal, needs: [] }).catch((error: CodexError) => {
    // A server that will not say is no proof of a missing login.
    if (error.code !== "rpc_error") throw error;
  });
  if (!status?.requiresOpenaiAuth || status.account) return;
  const { quote } = await import("shlex");
  const command = `CODEX_HOME=${quote(codexHome)} npx @openai/codex login`;
  const message = `Codex is not logged in. Run: ${command} (add --with-api-key to pipe in an API key).`;
  throw new CodexError("not_logged_in", message, { details: { codexHome } });
}
