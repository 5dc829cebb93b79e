import { join, resolve } from "node:path";
import { readText, userHome, withPathsFrom } from "@codex-harness/internal";
import { CodexError, type ConnectOptions } from "@codex-harness/runtime";
import { mergeConfig } from "@codex-harness/runtime/internal";
import { InvalidArgumentError } from "commander";
import { parse as parseToml, TomlError } from "smol-toml";

type Config = NonNullable<ConnectOptions["config"]>;

export interface ConfigFlags {
  codexHome?: string;
  cwd?: string;
  profile?: string;
  config?: Config;
}

const MAX_PROFILE_BYTES = 1024 * 1024;

/** As in Codex, a value that is not TOML is a string. */
export function parseOverride(text: string, earlier: object = {}): object {
  const [, key, value = ""] = /^\s*([^=]*[^=\s])\s*=(.*)$/s.exec(text) ?? [];
  if (!key) throw new InvalidArgumentError("Give it as key=value.");
  try {
    return { ...earlier, [key]: structuredClone(parseToml(`value = ${value}`).value) };
  } catch {
    return { ...earlier, [key]: value.trim() };
  }
}

/** The settings of `--profile`, which an app-server does not take, with those of `--config` over them. */
export async function configOf({ codexHome, cwd = ".", profile, config = {} }: ConfigFlags): Promise<Config> {
  const home = resolve(codexHome ?? (process.env.CODEX_HOME || join(userHome("give --codex-home"), ".codex")));
  const overrides = withPathsFrom(cwd, config) as Config;
  if (profile === undefined) return overrides;
  return mergeConfig(withPathsFrom(home, await readProfile(home, profile)) as Config, overrides);
}

async function readProfile(home: string, name: string): Promise<Config> {
  if (!/^[\w-]+$/.test(name)) {
    throw new CodexError("invalid_option", "--profile takes a plain name, such as lab for the home's lab.config.toml.");
  }
  const path = join(home, `${name}.config.toml`);
  const text = await readText(`the profile ${path}`, path, MAX_PROFILE_BYTES);
  try {
    return structuredClone(parseToml(text)) as Config;
  } catch (error) {
    if (!(error instanceof TomlError)) throw error;
    // The rest of the message quotes the file, which may hold a key.
    throw new CodexError("invalid_config", `${path}, line ${error.line}: ${error.message.split("\n", 1)[0]}`);
  }
}
