import { CodexError, type Sandbox } from "@codex-harness/protocol";
import type { Permissions } from "./permissions.js";

/** Codex's answer in the runtime's terms. `tmpdir` is the server's `TMPDIR`. */
export function sandboxFor(
  { sandbox, activePermissionProfile: profile }: Permissions,
  tmpdir: string | undefined,
): Sandbox {
  // Only a built-in profile begins with a colon. Any mode in another's place could allow what it forbids.
  if (profile && !profile.id.startsWith(":")) {
    const message = `default_permissions names the profile "${profile.id}", which cannot be applied here. Give sandboxMode.`;
    throw new CodexError("invalid_config", message);
  }
  switch (sandbox.type) {
    case "dangerFullAccess":
      return "danger-full-access";
    case "readOnly":
      return { mode: "read-only", network: sandbox.networkAccess };
    case "workspaceWrite": {
      const { networkAccess: network, writableRoots = [], excludeSlashTmp, excludeTmpdirEnvVar } = sandbox;
      const writableTemp = !excludeSlashTmp && !excludeTmpdirEnvVar;
      // The runtime opens both temporary folders or neither, so a single one is a root like any other.
      const single = writableTemp
        ? []
        : [!excludeSlashTmp && process.platform !== "win32" && "/tmp", !excludeTmpdirEnvVar && tmpdir];
      return {
        mode: "workspace-write",
        network,
        writableTemp,
        writableRoots: [...writableRoots, ...single.flatMap((path) => path || [])],
      };
    }
    default:
      throw new CodexError("invalid_config", `The sandbox "${sandbox.type}" cannot be applied here. Give sandboxMode.`);
  }
}
