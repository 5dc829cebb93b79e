import { mkdtemp, rmdir } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { CodexError } from "@codex-harness/protocol";
import type { Codex } from "@codex-harness/runtime";
import { listHooks, nestConfig, paged, willRun } from "@codex-harness/runtime/internal";
import type { ConfigOverrides } from "@codex-harness/transport";
import { join as shellCommand } from "shlex";
import type { BridgeOptions, RelayEvent } from "../../api/options.js";
import type { Settings } from "../../api/settings.js";
import { fingerprint } from "../../state/fingerprint.js";
import { hookCommand, type RelayAddress } from "./client.js";
import { HOOK_LABEL } from "./guard-watch.js";

/** What decides which of Codex's hooks are relayed, and for how long. */
export type GuardOptions = Pick<BridgeOptions, "hooks" | "host" | "relayEvents" | "deferApprovals"> &
  Required<Pick<BridgeOptions, "hookTimeoutMs" | "answerTimeoutMs">>;

const SNAKE_CASE: Record<RelayEvent, string> = {
  PreToolUse: "pre_tool_use",
  PostToolUse: "post_tool_use",
  PermissionRequest: "permission_request",
  Stop: "stop",
};
// The host's deadlines end first, then the relay's, and Codex's last: its own lets the call through.
const MARGIN_MS = 15_000;
const LONGEST_MS = 2 ** 31 - 1;
const BLOCKING = shellCommand(["/bin/sh", "-c", "echo The hook of the host is not installed >&2; exit 2"]);
const TURNED_OFF = "hooks are turned off, or only managed ones are allowed.";
const SILENT = "true codex-harness";

/** The events to inject under an approval policy: those that the host allows and listens to. */
export function relayedEvents(
  { hooks, host, relayEvents }: GuardOptions,
  approvalPolicy: Settings["approvalPolicy"],
): RelayEvent[] {
  const stray = relayEvents?.find((event) => !Object.hasOwn(SNAKE_CASE, event));
  if (stray)
    throw new CodexError("invalid_option", `relayEvents holds ${stray}. Use ${Object.keys(SNAKE_CASE).join(", ")}.`);
  const listened: Record<RelayEvent, unknown> = {
    PreToolUse: hooks?.beforeToolCall,
    PostToolUse: hooks?.afterToolCall,
    // Under other policies Codex asks over the connection, and that request says more than a hook is told.
    PermissionRequest: host?.approve && (approvalPolicy === "never" || relayEvents),
    Stop: hooks?.beforeFinalize,
  };
  return (Object.keys(listened) as RelayEvent[]).filter(
    (event) => listened[event] && (relayEvents?.includes(event) ?? true),
  );
}

const hooksIn = (config?: ConfigOverrides) => (nestConfig(config).hooks ?? {}) as Record<string, unknown[] | undefined>;

/** Defines trusted hooks, after any that `base` has. A wrong hash would turn one off without a word. */
export function hookConfig(
  commands: Partial<Record<RelayEvent, string>>,
  timeout: number,
  base?: ConfigOverrides,
  statusMessage?: string,
): ConfigOverrides {
  const given = hooksIn(base);
  const state: Record<string, unknown> = { ...(given.state as object) };
  const groups = Object.entries(commands).map(([event, command]) => {
    const hooks = [{ type: "command", command, timeout, async: false, ...(statusMessage && { statusMessage }) }];
    const name = SNAKE_CASE[event as RelayEvent];
    const earlier = given[event] ?? [];
    const trusted_hash = `sha256:${fingerprint({ event_name: name, hooks })}`;
    state[`/<session-flags>/config.toml:${name}:${earlier.length}:0`] = { trusted_hash, enabled: true };
    return [event, [...earlier, { hooks }]];
  });
  return groups.length > 0 ? { hooks: { ...Object.fromEntries(groups), state } } : {};
}

export function relayConfig(
  options: GuardOptions,
  events: RelayEvent[],
  address: RelayAddress,
  base: ConfigOverrides | undefined,
): ConfigOverrides {
  const { hookTimeoutMs, answerTimeoutMs } = options;
  const deadlineMs = Math.min(hookTimeoutMs + answerTimeoutMs + MARGIN_MS, LONGEST_MS);
  const commands = Object.fromEntries(events.map((event) => [event, hookCommand(event, address, deadlineMs)]));
  return hookConfig(commands, Math.ceil((deadlineMs + MARGIN_MS) / 1000), base, HOOK_LABEL);
}

/**
 * Codex does not list a thread's hooks, but it does list those on its command line. So each server gets a canary, made
 * the same way, which threads replace. A `PreToolUse` canary blocks every call, so that a thread that fails to replace it
 * runs nothing unguarded.
 */
export function canaryConfig(options: GuardOptions, base: ConfigOverrides | undefined): ConfigOverrides {
  const [event] = relayedEvents(options, "never");
  return event ? hookConfig({ [event]: event === "PreToolUse" ? BLOCKING : SILENT }, 10, base) : {};
}

/** Takes the canary out of a thread that has no hook of ours to put in its place. */
export function withoutCanary(options: GuardOptions, base: ConfigOverrides | undefined): ConfigOverrides {
  const [event] = relayedEvents(options, "never");
  return event === "PermissionRequest" ? { hooks: { [event]: hooksIn(base)[event] ?? [] } } : {};
}

/** Throws unless hooks like ours run on this server. Resolves to whether another hook could answer an approval. */
export async function checkHooks(codex: Codex, cwd: string, signal: AbortSignal): Promise<{ othersApprove: boolean }> {
  const { hooks, problems } = await listHooks(codex, cwd, signal);
  const canary = hooks.findLast(
    (hook) =>
      hook.source === "sessionFlags" && "command" in hook && (hook.command === BLOCKING || hook.command === SILENT),
  );
  if (!canary || !willRun(canary)) {
    throw wouldNotRun([canary ? `it takes them as ${canary.trustStatus}.` : TURNED_OFF, ...problems].join("\n"));
  }
  return {
    othersApprove: hooks.some((hook) => hook !== canary && hook.eventName === "permissionRequest" && willRun(hook)),
  };
}

export function relayOutOfReach(): CodexError {
  const advice = "Run the host beside that server, or set relayEvents to [] and govern host tools only.";
  return new CodexError("hooks_untrusted", `The hook relay cannot serve a Codex on another machine. ${advice}`);
}

/** The same check for a server that we only attached to, and whose command line we could not set. */
export async function checkAttachedHooks(codex: Codex, signal: AbortSignal): Promise<void> {
  // A loopback address can be a tunnel, and then the server does not see our files.
  const path = await mkdtemp(join(tmpdir(), "codex-harness-"));
  try {
    await codex.request("fs/getMetadata", { path }, { signal });
  } catch (error) {
    throw (error as CodexError).code === "rpc_error" ? relayOutOfReach() : error;
  } finally {
    await rmdir(path);
  }
  const { requirements } = await codex.request("configRequirements/read", undefined, { signal });
  let enabled = false;
  for await (const feature of paged((cursor) => codex.request("experimentalFeature/list", { cursor }, { signal }))) {
    enabled ||= feature.name === "hooks" && feature.enabled;
  }
  if (!enabled || requirements?.allowManagedHooksOnly) throw wouldNotRun(TURNED_OFF);
}

const wouldNotRun = (why: string): CodexError =>
  new CodexError("hooks_untrusted", `This Codex would not run the host's hooks: ${why}`);
