import { type ClientMethod, loadValidator, type NotificationMethod } from "@codex-harness/protocol";
import type { Codex } from "./codex.js";

const REQUESTS: ClientMethod[] = ["account/read", "thread/start", "turn/start"];
const NOTIFICATIONS: NotificationMethod[] = [
  "thread/started",
  "thread/status/changed",
  "turn/started",
  "item/started",
  "item/agentMessage/delta",
  "item/completed",
  "thread/tokenUsage/updated",
  "account/rateLimits/updated",
  "turn/completed",
];

/** Loads the validators of a first turn while the server starts, which is time that we would only wait. */
export async function preloadValidators(inbound: boolean): Promise<void> {
  const parts = inbound ? (["params", "result"] as const) : (["params"] as const);
  // A failure shows again where the validator is needed.
  await Promise.allSettled(
    REQUESTS.flatMap((method) => parts.map((part) => loadValidator("clientRequest", method, part))),
  );
  if (inbound) await Promise.allSettled(NOTIFICATIONS.map((method) => loadValidator("notification", method, "params")));
}

/** A server sets much up for its first thread. This one is not saved, has no turn and starts no MCP server. */
export async function warmUp(codex: Codex): Promise<void> {
  if (codex.pid === undefined) return;
  const { config } = await codex.request("config/read", { cwd: codex.codexHome }, { needs: ["config.mcp_servers"] });
  const off = Object.keys(config.mcp_servers as object).map((name) => [name, { enabled: false }]);
  const quiet = {
    mcp_servers: Object.fromEntries(off),
    features: { apps: false, plugins: false, hooks: false, shell_snapshot: false },
  };
  await (await codex.startThread({ cwd: codex.codexHome, config: quiet, params: { ephemeral: true } })).close();
}
