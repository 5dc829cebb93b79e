// Which setting wins depends on its layer, the folder's trust, git's layout and any managed policy. So Codex is asked.
import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import {
  CodexError,
  type ConfigReadResponse,
  sandboxMode,
  type ThreadStartParams,
  type ThreadStartResponse,
} from "@codex-harness/protocol";
import type { Codex } from "@codex-harness/runtime";
import type { ThreadOptions } from "../api/options.js";
import { execHas } from "../versions.js";

export type Permissions = Pick<
  ThreadStartResponse,
  "sandbox" | "activePermissionProfile" | "approvalPolicy" | "approvalsReviewer"
>;

type Trial = Pick<ThreadStartParams, "sandbox" | "runtimeWorkspaceRoots" | "config"> & { cwd: string; ephemeral: true };

/** The settings with which a project decides what its commands may do. */
const PERMISSION_SETTING = /^(sandbox_|default_permissions$|permissions$)/;

/** What each server has answered, by question. Asking costs a thread, which Codex keeps for a while. */
const answers = new WeakMap<Codex, Map<string, Permissions>>();

/** What `codex exec` would allow. `settings` are those of the folder `cwd`, with their layers. */
export async function permissionsFor(
  codex: Codex,
  options: ThreadOptions,
  { cwd, settings, threadId }: { cwd: string; settings: ConfigReadResponse; threadId: string | null },
): Promise<Permissions> {
  const params = trialParams(options, cwd, settings);
  const question = JSON.stringify([params, settings.layers?.map(({ version }) => version)]);
  const known = answers.get(codex) ?? new Map<string, Permissions>();
  answers.set(codex, known);
  const fresh = known.get(question) ?? (await askWithoutTrusting(codex, params, settings));
  known.set(question, fresh);
  const resumes = threadId && execHas("storedPermissions", codex.version);
  const permissions = resumes ? withNamed(await ask(codex, params, threadId), fresh, params, settings) : fresh;
  if (permissions.sandbox.type !== "readOnly") requireDecidedTrust(settings);
  return permissions;
}

/** A server lets what a thread has stored win over its own overrides, where `codex exec` does not. */
function withNamed(
  stored: Permissions,
  fresh: Permissions,
  params: Trial,
  { layers }: ConfigReadResponse,
): Permissions {
  const overrides = layers?.find(({ name }) => name.type === "sessionFlags")?.config as object | undefined;
  const from = (...keys: string[]): Permissions =>
    keys.some((key) => key in (overrides ?? {}) || params.config?.[key]) ? fresh : stored;
  const { sandbox, activePermissionProfile } = params.sandbox ? fresh : from("sandbox_mode", "default_permissions");
  const [{ approvalPolicy }, { approvalsReviewer }] = [from("approval_policy"), from("approvals_reviewer")];
  return { sandbox, activePermissionProfile, approvalPolicy, approvalsReviewer };
}

/** Codex stores trust when a writable thread starts in a folder that has no trust level. Without a named mode, none is writable. */
async function askWithoutTrusting(codex: Codex, params: Trial, settings: ConfigReadResponse): Promise<Permissions> {
  const { sandbox_mode, default_permissions, projects } = settings.config;
  if (params.sandbox ? params.sandbox === "read-only" : !sandbox_mode && !default_permissions)
    return ask(codex, params);
  // Beside a named mode, the level decides only whether the project's settings load, and the default for approvals.
  // So the sandbox is asked for with a level that loads no more than now, and the approvals with a read-only thread.
  const [innermost] = projectLayers(settings).sort((a, b) => b.folder.length - a.folder.length);
  const level = { trust_level: innermost?.disabledReason ? "untrusted" : "trusted" };
  const levels = Object.entries(projects ?? {}).filter(([, project]) => project?.trust_level);
  const config = { ...params.config, projects: { ...Object.fromEntries(levels), [params.cwd]: level } };
  const [{ sandbox, activePermissionProfile }, approvals] = await Promise.all([
    ask(codex, { ...params, config }),
    ask(codex, { ...params, sandbox: "read-only" }),
  ]);
  return { ...approvals, sandbox, activePermissionProfile };
}

/** Opens a trial thread: a new one, or a copy of `threadId`. */
async function ask(codex: Codex, params: Trial, threadId?: string): Promise<Permissions> {
  const needs = ["thread.id", "sandbox", "approvalPolicy"];
  const opening = threadId
    ? codex.request("thread/fork", { ...params, threadId, excludeTurns: true }, { needs })
    : codex.request("thread/start", params, { needs });
  const opened = await opening.catch((cause: CodexError) => {
    if (cause.code !== "rpc_error") throw cause;
    throw new CodexError("invalid_config", `Codex refused its settings. ${cause.message}`, { cause });
  });
  await codex.request("thread/unsubscribe", { threadId: opened.thread.id }, { needs: [] });
  const { sandbox, activePermissionProfile, approvalPolicy, approvalsReviewer } = opened;
  return { sandbox, activePermissionProfile, approvalPolicy, approvalsReviewer };
}

const projectLayers = ({ layers }: ConfigReadResponse) =>
  (layers ?? []).flatMap(({ name, ...layer }) =>
    name.type === "project" ? { ...layer, folder: name.dotCodexFolder } : [],
  );

/** A thread with the options as the SDK passes them, which is never saved and starts nothing. */
function trialParams(options: ThreadOptions, cwd: string, settings: ConfigReadResponse): Trial {
  const { sandboxMode: mode, networkAccessEnabled, approvalPolicy, additionalDirectories = [] } = options;
  const servers = Object.keys(settings.config.mcp_servers ?? {}).filter((name) => !name.includes("."));
  const off = [
    "features.plugins",
    "features.apps",
    "features.shell_snapshot",
    ...servers.map((name) => `mcp_servers.${name}.enabled`),
  ];
  return {
    cwd,
    ephemeral: true,
    sandbox: mode ? sandboxMode(mode) : undefined,
    runtimeWorkspaceRoots: [cwd, ...additionalDirectories.map((path) => resolve(cwd, path))],
    config: {
      ...Object.fromEntries(off.map((setting) => [setting, false])),
      "sandbox_workspace_write.network_access": networkAccessEnabled,
      approval_policy: approvalPolicy || undefined,
    },
  };
}

/** The SDK trusts a folder that it may write, and the project's own limits then hold. We store no trust, and must not lift them. */
function requireDecidedTrust(settings: ConfigReadResponse): void {
  const limiting = projectLayers(settings).find(
    ({ disabledReason, config, folder }) =>
      disabledReason &&
      !/marked as untrusted/.test(disabledReason) &&
      (Object.keys(config ?? {}).some((key) => PERMISSION_SETTING.test(key)) || existsSync(join(folder, "rules"))),
  );
  if (!limiting) return;
  const message = `${limiting.folder} says what commands may do, which holds only in a trusted project. Set the project's trust_level under projects, in config or the home's config.toml.`;
  throw new CodexError("invalid_config", message, { details: { path: limiting.folder } });
}
