import { appendFileSync, existsSync, mkdirSync, readFileSync } from "node:fs";
import { delimiter, isAbsolute, join } from "node:path";
import { userHome } from "@codex-harness/internal";
import type { ConfigOverrides } from "./overrides.js";

const PATH_NAME = /(^|[._])(file|dir|home|path|cwd|json|certificate)$/i;
const RELATIVE_CWD = /\bcwd\s*=\s*["'](?![/\\]|\w:)/;

/** The folder that the host works in, unless it has been removed. */
export function hostFolder(): string | undefined {
  try {
    // Node remembers the path, so it may name a folder that is gone.
    return existsSync(process.cwd()) ? process.cwd() : undefined;
  } catch {
    return undefined;
  }
}

/**
 * Where to start Codex, or `undefined` for the host's folder. Codex 0.146.0 opens no thread once its own folder is
 * removed, so it gets one in its home, unless a setting is relative to the host's. It is not the home itself, since
 * `command/exec` under workspace-write may write to the server's folder.
 */
export function serverFolder(env: NodeJS.ProcessEnv, config?: ConfigOverrides): string | undefined {
  const home = env.CODEX_HOME || join(env.HOME || userHome("give codexHome or CODEX_HOME"), ".codex");
  if (hostFolder() && (hasRelativeSetting(config) || hasRelativeVariable(env) || hasRelativeMcpFolder(home))) {
    return undefined;
  }
  // What is wrong with a home is for Codex to say.
  if (!existsSync(home)) return undefined;
  const folder = join(home, ".harness-cwd");
  try {
    // This marker ends Codex's search for a project, which would find one that the home happens to lie in.
    mkdirSync(join(folder, ".git"), { recursive: true });
    appendFileSync(join(folder, ".git", "HEAD"), "");
    return folder;
  } catch {
    return existsSync(folder) ? folder : undefined;
  }
}

function hasRelativeSetting(value: unknown, name = ""): boolean {
  if (typeof value === "string") return PATH_NAME.test(name) && !isAbsolute(value) && !value.startsWith("~");
  return typeof value === "object" && Object.entries(value ?? {}).some(([key, one]) => hasRelativeSetting(one, key));
}

function hasRelativeVariable(env: NodeJS.ProcessEnv): boolean {
  const paths = Object.entries(env).flatMap(([name, value = ""]) =>
    PATH_NAME.test(name) ? String(value).split(delimiter) : [],
  );
  return paths.some((path) => !isAbsolute(path) && existsSync(path));
}

/** An MCP server's `cwd` is relative to Codex's own folder, whichever file sets it. */
function hasRelativeMcpFolder(home: string): boolean {
  return [home, ".codex"].some((folder) => {
    try {
      return RELATIVE_CWD.test(readFileSync(join(folder, "config.toml"), "utf8"));
    } catch {
      return false;
    }
  });
}
