import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import type { ServerOptions } from "@codex-harness/transport";
import { mergeConfig } from "../thread/config.js";

/** The options for a server that will be given this key, and that keeps it from every file and every command. */
export function keepingKey<Options extends ServerOptions>(options: Options, apiKey: string): Options {
  const env = { ...process.env, ...options.env };
  const holders = Object.keys(env).filter((name) => env[name]?.includes(apiKey));
  // A provider or an MCP server may read the key from the server's environment.
  const settings =
    holders.length > 0 ? `${homeConfig(options.codexHome ?? env.CODEX_HOME)} ${JSON.stringify(options.config)}` : "";
  const isNeeded = (name: string): boolean => settings.includes(`"${name}"`) || settings.includes(`'${name}'`);
  const blanked = Object.fromEntries(holders.filter(isNeeded).map((name) => [name, ""]));
  // A snapshot would write the server's environment to disk, and hand it to commands.
  const hidden = holders.some(isNeeded)
    ? { shell_environment_policy: { set: blanked }, "features.shell_snapshot": false }
    : {};
  const removed = Object.fromEntries(holders.filter((name) => !isNeeded(name)).map((name) => [name, undefined]));
  return {
    ...options,
    env: { ...options.env, ...removed },
    config: mergeConfig(options.config, hidden, { cli_auth_credentials_store: "ephemeral" }),
  };
}

function homeConfig(codexHome: string | undefined): string {
  try {
    return readFileSync(join(codexHome || join(homedir(), ".codex"), "config.toml"), "utf8");
  } catch {
    return "";
  }
}
