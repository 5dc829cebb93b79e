import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { type Codex, connect, createPool, type Pool } from "@codex-harness/runtime";
import { catalogEntry, mergeConfig } from "@codex-harness/runtime/internal";
import envPaths from "env-paths";
import type { Trajectory } from "./diagnostics/trajectory.js";
import type { BridgeOptions, Settings } from "./options.js";
import { canaryConfig } from "./relay/hook-config.js";

/** Apart from the user's own, so that a bot gets neither their threads nor their MCP servers and rules. */
function ownHome(): string {
  const home = join(envPaths("codex-harness", { suffix: "" }).data, "bridge-home");
  mkdirSync(home, { recursive: true, mode: 0o700 });
  return home;
}

export function poolFor(bridge: BridgeOptions, trajectory: Trajectory | undefined): Pool {
  const { codex: { apiKey, ...options } = {}, pool, logger } = bridge;
  const codexHome = options.codexHome ?? ownHome();
  const config = mergeConfig(options.config, canaryConfig(bridge), {
    cli_auth_credentials_store: apiKey ? "ephemeral" : undefined,
  });
  return createPool({
    ...pool,
    async connect(signal) {
      // Approvals, questions and tools each have a deadline of their own.
      const codex = await connect({
        logger,
        onTraffic: trajectory?.tap(),
        ...options,
        codexHome,
        config,
        signal,
        answerTimeoutMs: Infinity,
      });
      try {
        if (apiKey) await codex.request("account/login/start", { type: "apiKey", apiKey }, { signal });
        return codex;
      } catch (error) {
        await codex.close();
        throw error;
      }
    },
  });
}

export type ModelChoice = Pick<Settings, "model" | "effort" | "serviceTier">;

/**
 * Fills what is not selected from the home. Codex keeps a thread's last model, effort and tier,
 * so going back to the default means sending it.
 */
export async function resolveModel(codex: Codex, selected: ModelChoice): Promise<ModelChoice> {
  const { config } = await codex.request("config/read", {}, { needs: ["config"] });
  const named = selected.model ?? config.model ?? undefined;
  const effort = selected.effort ?? config.model_reasoning_effort ?? undefined;
  const entry = named && effort ? undefined : await catalogEntry(codex, named);
  return {
    model: named ?? entry?.model,
    effort: effort ?? entry?.defaultReasoningEffort,
    serviceTier: selected.serviceTier ?? config.service_tier ?? undefined,
  };
}
