import { join } from "node:path";
import { CodexError, type Sandbox } from "@codex-harness/protocol";
import { detailOf, isWithin, realPath } from "@codex-harness/runtime/internal";
import type { ConfigOverrides } from "@codex-harness/transport";
import type { TurnProfile } from "./profiles.js";
import { requireIsolable } from "./settings.js";

/** The sandbox and the config under which a conversation sees its own folder and the system, and nothing of the host's. */
export function isolate(
  { cwd, settings, isolation, server }: TurnProfile,
  secrets: string[],
): { sandbox: Sandbox; config?: ConfigOverrides } {
  if (!isolation) return { sandbox: settings.sandbox };
  requireIsolable(settings.sandbox);
  const { readableRoots = [], denyRead = [], ...rest } = detailOf(settings.sandbox);
  const same = secrets.find((path) => realPath(path) === realPath(cwd));
  if (same)
    throw new CodexError(
      "invalid_option",
      `isolate cannot hide ${same}, since it is also cwd. Give the conversation another folder.`,
    );
  // A folder around the conversation's own is out of sight already.
  const hidden = secrets.filter((path) => !isWithin(path, cwd));
  // Codex reads these outside the sandbox, so a link that the agent has made could lead it anywhere.
  const docs = ["AGENTS.md", "AGENTS.override.md"].map((name) => join(cwd, name));
  const leadsOut = docs.some((doc) => !isWithin(cwd, doc) || hidden.some((path) => isWithin(path, doc)));
  const env = { ...process.env, ...server.env };
  return {
    sandbox: { ...rest, readableRoots, denyRead: [...denyRead, ...hidden] } as Sandbox,
    config: {
      // A snapshot or a login shell would give commands the whole environment again, and memories cross conversations.
      features: { shell_snapshot: false, memories: false },
      allow_login_shell: false,
      shell_environment_policy: {
        inherit: "core",
        set: Object.fromEntries(isolation.passEnv.map((name) => [name, env[name]])),
      },
      project_doc_max_bytes: leadsOut ? 0 : undefined,
    },
  };
}
