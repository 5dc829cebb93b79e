import { type ClientMethod, loadValidator, type NotificationMethod } from "@codex-harness/protocol";
import type { Codex } from "./codex.js";

const STAGES: Record<"opening" | "turn", { requests: ClientMethod[]; notifications: NotificationMethod[] }> = {
  opening: { requests: ["initialize", "account/read", "thread/start"], notifications: [] },
  turn: {
    requests: ["turn/start"],
    notifications: [
      "thread/started",
      "thread/status/changed",
      "turn/started",
      "item/started",
      "item/agentMessage/delta",
      "item/completed",
      "thread/tokenUsage/updated",
      "account/rateLimits/updated",
      "turn/completed",
    ],
  },
};

/** Loads the validators that the next stage needs. Call it when there is Codex to wait for. */
export async function preloadValidators(stage: keyof typeof STAGES, inbound: boolean): Promise<void> {
  const { requests, notifications } = STAGES[stage];
  const parts = inbound ? (["params", "result"] as const) : (["params"] as const);
  // A failure shows again where the validator is needed.
  await Promise.allSettled([
    ...requests.flatMap((method) => parts.map((part) => loadValidator("clientRequest", method, part))),
    ...(inbound ? notifications : []).map((method) => loadValidator("notification", method, "params")),
  ]);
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
