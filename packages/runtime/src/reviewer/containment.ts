import { realpathSync } from "node:fs";
import { dirname } from "node:path";
import { existingFolder } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import type { ConfigOverrides } from "@codex-harness/transport";
import type { Codex } from "../client/codex.js";

/** Settings that a host may loosen. */
export const CAUTIOUS: ConfigOverrides = {
  web_search: "disabled",
  // The checkout's AGENTS.md would arrive as instructions.
  project_doc_max_bytes: 0,
};

/** Trust is kept by real path, and the sandbox does not follow a link to make its target writable. */
export function realFolder(cwd = "."): string {
  return realpathSync(existingFolder("cwd", cwd));
}

/** Codex loads `.codex` from each trusted folder between the project's root and `cwd`, so all are named. */
export function distrust(cwd: string): ConfigOverrides {
  const folders = new Set([cwd]);
  for (const folder of folders) folders.add(dirname(folder));
  return { projects: Object.fromEntries([...folders].map((folder) => [folder, { trust_level: "untrusted" }])) };
}

/** Settings that win over the home's and the host's. */
export const CONTAINED: ConfigOverrides = {
  features: {
    apps: false,
    goals: false,
    multi_agent: false,
    multi_agent_v2: false,
    // Plugins bring MCP servers that the config does not list.
    plugins: false,
    // What the repository says must not outlast the review.
    memories: false,
    // A snapshot gives commands the whole environment again, and writes it to disk.
    shell_snapshot: false,
  },
  agents: { enabled: false },
  // A login shell would export whatever the user's profile does.
  allow_login_shell: false,
};

/** Turns off each MCP server that is not allowed. */
export function containServers(names: string[], allowed: string[]): ConfigOverrides {
  const unknown = allowed.filter((name) => !names.includes(name));
  if (unknown.length > 0) {
    const message = `allowMcpServers names ${unknown.join(", ")}, but Codex has ${names.join(", ") || "none"}.`;
    throw new CodexError("invalid_option", message);
  }
  // Nobody is there to approve a call, so allowing a server approves its tools.
  const setting = (name: string) =>
    allowed.includes(name) ? { default_tools_approval_mode: "approve" } : { enabled: false };
  return { mcp_servers: Object.fromEntries(names.map((name) => [name, setting(name)])) };
}

/** One mistake in a rules file makes Codex drop every rule, those that forbid a command included. */
export function requireRules({ configWarnings }: Codex): void {
  const broken = configWarnings.find(
    ({ message, path }) => path?.endsWith(".rules") || /\brules not applied/.test(message),
  );
  if (broken) throw new CodexError("containment_failed", `The reviewer did not start. ${broken.message}`);
}
