import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { mergeConfig } from "@codex-harness/internal";
import type { ServerOptions } from "@codex-harness/transport";

/** The options for a server that keeps `CODEX_API_KEY`, and any key that it will be given, from every file and command. */
export function keepingKey<Options extends ServerOptions>(options: Options, apiKey?: string): Options {
  const env = { ...process.env, ...options.env };
  // A stand-in such as "x" is in half of all variables.
  const keys = [apiKey, env.CODEX_API_KEY?.trim()].filter((key): key is string => Boolean(key));
  const holds = (value = ""): boolean =>
    keys.some((key) => (key.length < 8 ? value.trim() === key : value.includes(key)));
  const holders = Object.keys(env).filter((name) => holds(env[name]));
  if (!apiKey && holders.length === 0) return options;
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
    config: mergeConfig(options.config, hidden, { cli_auth_credentials_store: apiKey ? "ephemeral" : undefined }),
  };
}

function homeConfig(codexHome: string | undefined): string {
  try {
    return readFileSync(join(codexHome || join(homedir(), ".codex"), "config.toml"), "utf8");
  } catch {
    return "";
  }
}
