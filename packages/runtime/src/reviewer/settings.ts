import { isDeepStrictEqual } from "node:util";
import { mergeConfig, messageOf, nestConfig } from "@codex-harness/internal";
import { CodexError, type ConfigReadResponse, type ConfigRequirements } from "@codex-harness/protocol";
import type { ConfigOverrides } from "@codex-harness/transport";
import type { Codex } from "../client/codex.js";
import { commandVariables, type VariablePolicy } from "../confinement/variables.js";
import { CAUTIOUS, CONTAINED, containServers } from "./containment.js";
import type { ReviewerOptions } from "./options.js";

/** The settings that are in force, and the administrator's requirements, which beat them. */
interface Settings extends ConfigReadResponse {
  requirements: ConfigRequirements;
}

/** What a review's thread is loaded with, on a server that was started with `config`. `skillRules` are those in force. */
export async function containedConfig(
  codex: Codex,
  options: Pick<ReviewerOptions, "allowMcpServers" | "passEnv" | "signal"> & { cwd: string; config: ConfigOverrides },
): Promise<{ config: ConfigOverrides; skillRules: unknown[] }> {
  const { cwd, config: sent, allowMcpServers: allowedServers = [], passEnv = [] } = options;
  const settings = await readSettings(codex, cwd, options.signal);
  requireContained(settings, { cwd, sent, allowedServers });
  const setting = (path: string): unknown => settingAt(settings.config, path);
  const policy: VariablePolicy =
    nestConfig({ policy: setting("shell_environment_policy") }, { policy: nestConfig(sent).shell_environment_policy })
      .policy ?? {};
  const config = mergeConfig(
    sent,
    containServers(Object.keys(setting("mcp_servers") as object), allowedServers),
    // A review that is not isolated is kept from the variables all the same.
    commandVariables(passEnv, policy),
  );
  return { config, skillRules: [setting("skills.config") ?? []].flat() };
}

async function readSettings(codex: Codex, cwd: string, signal: AbortSignal | undefined): Promise<Settings> {
  try {
    const [read, { requirements }] = await Promise.all([
      codex.request("config/read", { cwd, includeLayers: true }, { signal, needs: ["config.mcp_servers"] }),
      codex.request("configRequirements/read", undefined, { signal }),
    ]);
    return { ...read, requirements: requirements ?? {} };
  } catch (cause) {
    const message = `The reviewer did not start, since Codex's settings and MCP servers could not be listed. ${messageOf(cause)}`;
    throw signal?.aborted ? cause : new CodexError("containment_failed", message, { cause });
  }
}

/** The value at a dotted path. */
function settingAt(config: unknown, path: string): unknown {
  return path.split(".").reduce((table, key) => (table as Record<string, unknown> | undefined)?.[key], config);
}

/** Throws unless what was `sent` is in force. A managed config beats the command line without a word. */
function requireContained(
  settings: Settings,
  { cwd, sent, allowedServers }: { cwd: string; sent: ConfigOverrides; allowedServers: string[] },
): void {
  if (settings.layers?.some((layer) => layer.name.type === "project" && !layer.disabledReason)) {
    const message = `The reviewer did not start, since Codex trusts the settings in ${cwd}.`;
    throw new CodexError("containment_failed", message);
  }
  const undone = Object.entries(mergeConfig(CAUTIOUS, CONTAINED))
    .filter(([path, wanted]) => sent[path] === wanted && !isDeepStrictEqual(inForce(settings, path) ?? wanted, wanted))
    .map(([path]) => path);
  const managed = (settings.layers ?? []).filter(({ name }) => name.type.startsWith("legacyManaged"));
  // Whatever else it says of variables, our filter holds.
  for (const path of ["shell_environment_policy.include_only", "shell_environment_policy.filters"]) {
    if (managed.some(({ config }) => settingAt(config, path))) undone.push(path);
  }
  for (const name of forcedServers(settings)) {
    if (!allowedServers.includes(name)) undone.push(`mcp_servers.${name}.enabled`);
  }
  // Another model would answer in place of the host, which declines.
  if (settings.requirements.allowedApprovalsReviewers?.includes("user") === false) undone.push("approvals_reviewer");
  if (undone.length === 0) return;
  const message = `The reviewer did not start, since a managed policy overrides ${undone.join(", ")}. Ask Codex's administrator.`;
  throw new CodexError("containment_failed", message, { details: { settings: undone } });
}

function inForce({ config, requirements }: Settings, path: string): unknown {
  const required = { features: requirements.featureRequirements, allow_login_shell: requirements.allowLoginShell };
  const value = settingAt(required, path) ?? settingAt(config, path);
  // A feature with options of its own is a table.
  return typeof value === "object" ? settingAt(value, "enabled") : value;
}

/** The MCP servers that a thread cannot turn off. */
function forcedServers({ layers }: Settings): string[] {
  return (layers ?? [])
    .filter(({ name }) => name.type.startsWith("legacyManaged"))
    .flatMap(({ config }) => Object.entries(settingAt(config, "mcp_servers") ?? {}))
    .flatMap(([name, server]) => (settingAt(server, "enabled") === true ? name : []));
}
