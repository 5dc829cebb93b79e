// Whether a server would run our hooks. Codex skips one that it does not accept, without a word.
import { rmdir } from "node:fs/promises";
import { onAbort, temporaryFolder } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import { type ConfigOverrides, type ServerOptions, startServer } from "@codex-harness/transport";
import { listHooks, willRun } from "../link/hooks.js";
import type { Link } from "../link/link.js";
import { paged } from "../link/pages.js";
import { HOOK_LABEL, hookConfig } from "../relay/config.js";
import { type Relay, startRelay } from "../relay/server.js";

export interface HookSupport {
  relay: Relay;
  /** Settings under which nothing can be typed into a running command, for which Codex fires no hook. */
  noTyping: ConfigOverrides;
}

const supports = new WeakMap<Link, Promise<HookSupport>>();

/** Checks the server once, and starts the relay that its threads share. */
export function hookSupportOf(link: Link): Promise<HookSupport> {
  const support = supports.get(link) ?? link.inOwnContext(() => prepare(link));
  supports.set(link, support);
  support.catch(() => supports.delete(link));
  return support;
}

async function prepare(link: Link): Promise<HookSupport> {
  const { connection, launch } = link;
  const features = new Map<string, boolean>();
  for await (const { name, enabled } of paged((cursor) => connection.request("experimentalFeature/list", { cursor })))
    features.set(name, enabled);
  const { requirements } = await connection.request("configRequirements/read", undefined);
  if (!features.get("hooks") || requirements?.allowManagedHooksOnly)
    throw wouldNotRun("hooks are turned off, or only managed ones are allowed.");
  const typing = features.has("unified_exec_tty") ? "unified_exec_tty" : "unified_exec";
  if (requirements?.featureRequirements?.[typing])
    throw wouldNotRun(`a managed policy requires features.${typing}, with which the model can type past a guard.`);
  await (launch ? requireTrust(launch, connection.signal) : requireSameMachine(link));
  const relay = await startRelay(connection.log);
  onAbort(connection.signal, () => void relay.close());
  return { relay, noTyping: { [`features.${typing}`]: false } };
}

/** Codex does not list a thread's hooks, but it does list those on its command line. So a second server is given one. */
async function requireTrust({ codexPath, codexHome, env }: ServerOptions, signal: AbortSignal): Promise<void> {
  // With no login, it cannot use up a refresh token that the first server holds too.
  const quiet = { cli_auth_credentials_store: "ephemeral", "features.plugins": false, "features.hooks": true };
  const config = { ...hookConfig({ PreToolUse: "true" }, 10), ...quiet };
  const server = await startServer({ codexPath, codexHome, env, config, signal });
  const { hooks, problems } = await listHooks(server.connection, server.codexHome).finally(() =>
    server.connection.close(),
  );
  const ours = hooks.find((hook) => hook.source === "sessionFlags" && hook.statusMessage === HOOK_LABEL);
  if (ours && willRun(ours)) return;
  throw wouldNotRun([`it takes them as ${ours?.trustStatus ?? "missing"}.`, ...problems].join("\n"));
}

/** A loopback address can be a tunnel, and then the server does not see our files. */
async function requireSameMachine({ connection }: Link): Promise<void> {
  const path = await temporaryFolder("codex-harness-");
  try {
    await connection.request("fs/getMetadata", { path });
  } catch (error) {
    throw (error as CodexError).code === "rpc_error" ? relayOutOfReach() : error;
  } finally {
    await rmdir(path);
  }
}

export function relayOutOfReach(): CodexError {
  const advice = "Run the host beside that server, or check your own tools' calls in their run functions.";
  return new CodexError("hooks_untrusted", `The hook relay cannot serve a Codex on another machine. ${advice}`);
}

const wouldNotRun = (why: string): CodexError =>
  new CodexError("hooks_untrusted", `This Codex would not run the host's hooks: ${why}`);
