import { CodexError, type HookEventName, type HookMetadata } from "@codex-harness/protocol";
import type { ConfigOverrides } from "@codex-harness/transport";
import type { Codex } from "../client/codex.js";
import { listHooks, willRun } from "../link/hooks.js";

export interface HookPolicy {
  /** Events that must each have a hook of the host's that will run. */
  required: HookEventName[];
  /** Whether a hook is the host's own. Only those are ever trusted, so match the whole command. */
  owns(hook: HookMetadata): boolean;
}

/** The home's files and the command line. A repository's hook is never the host's, whatever it looks like. */
const HOST_SOURCES: readonly string[] = ["user", "sessionFlags"];

/**
 * Resolves to nothing when all of the host's hooks will run, and else to the settings that would make them.
 * Throws when no settings can, or when they were `seeded` already.
 */
export async function preflightHooks(
  codex: Codex,
  policy: HookPolicy,
  { cwd, seeded, signal }: { cwd: string; seeded: boolean; signal: AbortSignal },
): Promise<ConfigOverrides | undefined> {
  const { hooks, problems } = await listHooks(codex, cwd, signal);
  const refuse = (events: string[], why: string): void => {
    if (events.length === 0) return;
    const named = [...new Set(events)];
    const message = [`The reviewer did not start. For ${named.join(", ")}, ${why}`, ...problems].join("\n");
    throw new CodexError("hooks_untrusted", message, { details: { events: named } });
  };
  const eventsOf = (some: HookMetadata[]): string[] => some.map(({ eventName }) => eventName);

  const owned = hooks.filter((hook) => HOST_SOURCES.includes(hook.source) && policy.owns(hook) === true);
  const missing = policy.required.filter((event) => !eventsOf(owned).includes(event));
  refuse(missing, "the host has no hook. Add one to the Codex home or to the config option.");
  refuse(eventsOf(owned.filter((hook) => !hook.currentHash)), "Codex gives the hook no hash to trust it by.");

  const dormant = owned.filter((hook) => !willRun(hook));
  if (dormant.length === 0) return undefined;
  if (seeded)
    refuse(eventsOf(dormant), "Codex did not accept the hook's trust. Check that the hook is not being rewritten.");
  const state = dormant.map(({ key, currentHash }) => [key, { trusted_hash: currentHash, enabled: true }]);
  return { hooks: { state: Object.fromEntries(state) } };
}
