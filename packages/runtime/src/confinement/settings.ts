import type { CodexError } from "@codex-harness/protocol";
import type { Connection } from "@codex-harness/transport";
import type { VariablePolicy } from "./variables.js";

/** The settings that ours would replace, and must therefore build on. As in config.toml. */
export interface Settings {
  shell_environment_policy?: VariablePolicy;
  skills?: { config?: unknown[] } | null;
  project_doc_fallback_filenames?: string[] | null;
  sqlite_home?: string | null;
  developer_instructions?: string | null;
  model?: string | null;
  mcp_servers?: object | null;
  mcp_optional_startup_grace_ms?: number | null;
  windows?: { sandbox?: string | null } | null;
}

/** Those of the server, the home and the project at `cwd`. A mistake in them is for the thread's start to report. */
export async function serverSettings(
  connection: Pick<Connection, "request">,
  cwd: string | undefined,
): Promise<Settings> {
  const read = await connection.request("config/read", { cwd }, { needs: [] }).catch((error: CodexError) => {
    if (error.code !== "rpc_error" && error.code !== "invalid_config") throw error;
  });
  const all: Settings = (read?.config as Settings | undefined) ?? {};
  const { shell_environment_policy, skills, project_doc_fallback_filenames, sqlite_home, developer_instructions } = all;
  const { model, mcp_servers, mcp_optional_startup_grace_ms } = all;
  return {
    ...{ shell_environment_policy, skills, project_doc_fallback_filenames, sqlite_home, developer_instructions },
    ...{ model, mcp_servers, mcp_optional_startup_grace_ms },
  };
}
