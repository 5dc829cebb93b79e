import { fingerprint } from "@codex-harness/internal";
import type { ConfigOverrides } from "@codex-harness/transport";
import type { RelayEvent } from "./client.js";

/** Tells our hooks from the user's own in Codex's reports. */
export const HOOK_LABEL = "Asking the host";

export const EVENT_KEYS: Record<RelayEvent, string> = {
  PreToolUse: "pre_tool_use",
  PostToolUse: "post_tool_use",
  PermissionRequest: "permission_request",
  Stop: "stop",
};

/** What Codex calls the file of hooks that come from no file. */
const SOURCE = process.platform === "win32" ? "C:\\<session-flags>\\config.toml" : "/<session-flags>/config.toml";

/** Defines trusted hooks, after those that are `given` already. A wrong hash would turn one off without a word. */
export function hookConfig(
  commands: Partial<Record<RelayEvent, string>>,
  timeout: number,
  given: Record<string, unknown> = {},
): ConfigOverrides {
  const state: Record<string, unknown> = { ...(given.state as object) };
  const groups = Object.entries(commands).map(([event, command]) => {
    const hooks = [{ type: "command", command, timeout, async: false, statusMessage: HOOK_LABEL }];
    const name = EVENT_KEYS[event as RelayEvent];
    const earlier = (given[event] ?? []) as unknown[];
    const trusted_hash = `sha256:${fingerprint({ event_name: name, hooks })}`;
    state[`${SOURCE}:${name}:${earlier.length}:0`] = { trusted_hash, enabled: true };
    return [event, [...earlier, { hooks }]];
  });
  return { hooks: { ...Object.fromEntries(groups), state } };
}
