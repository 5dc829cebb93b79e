import type { Codex } from "@codex-harness/runtime";
import { catalogEntry } from "@codex-harness/runtime/internal";
import type { Settings } from "../api/settings.js";

export type ModelChoice = Pick<Settings, "model" | "effort" | "serviceTier">;

/**
 * Fills what is not selected from the home. Codex keeps a thread's last model, effort and tier,
 * so going back to the default means sending it.
 */
async function resolveModel(codex: Codex, selected: ModelChoice): Promise<ModelChoice> {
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

/** Resolves each selection once for each server, however many conversations make it. */
export class ModelChoices {
  readonly #byServer = new WeakMap<Codex, Map<string, Promise<ModelChoice>>>();

  resolve(codex: Codex, selected: ModelChoice): Promise<ModelChoice> {
    const known = this.#byServer.get(codex) ?? new Map<string, Promise<ModelChoice>>();
    const key = JSON.stringify([selected.model, selected.effort, selected.serviceTier]);
    const choice = known.get(key) ?? resolveModel(codex, selected);
    this.#byServer.set(codex, known.set(key, choice));
    choice.catch(() => known.delete(key));
    return choice;
  }
}
