import { mergeConfig } from "@codex-harness/internal";
import type { ConfigOverrides } from "@codex-harness/transport";
import { siteOf } from "../confinement/site.js";
import type { Codex } from "./codex.js";

/** A server sets much up for its first thread. This one is not saved, has no turn and starts no MCP server. */
export async function warmUp(codex: Codex): Promise<void> {
  if (codex.pid === undefined) return;
  const quiet = await startingNothing(codex, codex.codexHome);
  const opening = codex.startThread({
    cwd: codex.codexHome,
    isolate: false,
    config: quiet,
    params: { ephemeral: true },
  });
  await Promise.all([opening.then((thread) => thread.close()), siteOf(codex.link)]);
}

/** The settings for a thread that starts no MCP server and no hook. */
export async function startingNothing(codex: Codex, cwd: string): Promise<ConfigOverrides> {
  const { config } = await codex.request("config/read", { cwd }, { needs: ["config.mcp_servers"] });
  const off = Object.keys(config.mcp_servers as object).map((name) => [name, { enabled: false }]);
  return mergeConfig({
    mcp_servers: Object.fromEntries(off),
    features: { apps: false, plugins: false, hooks: false, shell_snapshot: false },
  });
}
