import { realpathSync } from "node:fs";
import { CodexError, type Config, type Sandbox } from "@codex-harness/protocol";
import type { SandboxMode, ThreadOptions } from "../api/options.js";
import { repositoryOf } from "./repository.js";

const BUILT_IN_PROFILES = new Map<unknown, SandboxMode>([
  [":read-only", "read-only"],
  [":workspace", "workspace-write"],
  [":danger-full-access", "danger-full-access"],
]);

/** The sandbox that `codex exec` would choose. The runtime takes none from the config by itself. */
export function sandboxFor(options: ThreadOptions, config: Config, cwd: string): Sandbox {
  const mode = options.sandboxMode || configuredMode(config, cwd);
  if (mode !== "workspace-write") return mode;
  const configured = config.sandbox_workspace_write ?? {};
  return {
    mode,
    network: options.networkAccessEnabled ?? configured.network_access,
    writableRoots: [...(options.additionalDirectories ?? []), ...(configured.writable_roots ?? [])],
    writableTemp: !configured.exclude_slash_tmp && !configured.exclude_tmpdir_env_var,
  };
}

function configuredMode(config: Config, cwd: string): SandboxMode {
  if (config.default_permissions) {
    const mode = BUILT_IN_PROFILES.get(config.default_permissions);
    if (mode) return mode;
    // Any mode in its place could allow what the profile forbids.
    const message = `default_permissions names the profile "${config.default_permissions}", which cannot be applied here. Give sandboxMode.`;
    throw new CodexError("invalid_config", message);
  }
  // Codex lets a project be written once the user has said whether to trust it, whatever the answer.
  const projects = (config.projects ?? {}) as Record<string, { trust_level?: string } | undefined>;
  const folders = [cwd, realpathSync(cwd)].flatMap((folder) => [folder, repositoryOf(folder) ?? folder]);
  const isKnown = folders.some((folder) => projects[folder]?.trust_level);
  return config.sandbox_mode ?? (isKnown ? "workspace-write" : "read-only");
}
