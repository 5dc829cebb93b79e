import { basename, isAbsolute, join } from "node:path";
import { realPath } from "../sandbox/resolve.js";
import { entriesOf, entryAt, inAny } from "./files.js";
import { holdsCredential, innerConfigs, withoutCredentials } from "./git-config.js";
import type { Site } from "./site.js";

const IN_HOME = [
  ...[".codex", ".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker", ".password-store", ".local/share/keyrings"],
  ...[".netrc", ".npmrc", ".pypirc", ".pgpass", ".git-credentials", ".vault-token", ".gem/credentials"],
  ...[".cargo/credentials", ".cargo/credentials.toml", ".bash_history", ".zsh_history", "Library/Keychains"],
];
const IN_CONFIG_HOME = ["gh", "gcloud", "git/credentials"];
const NAMED_BY = ["CODEX_HOME", "CODEX_SQLITE_HOME", "GH_CONFIG_DIR"];
/** The walk runs before each turn, so it is bounded. */
const MAX_FOLDERS = 2000;

/** The Codex homes and the user's credentials, whether or not they exist. */
export function credentialPaths({ homes, codexHome, real }: Site, envs: NodeJS.ProcessEnv[]): string[] {
  const named = (name: string): string[] => envs.map((env) => env[name] ?? "").filter(isAbsolute);
  const inside = (folders: string[], names: string[]): string[] =>
    folders.flatMap((folder) => names.map((name) => join(folder, name)));
  const configHomes = [...inside(homes, [".config"]), ...named("XDG_CONFIG_HOME")];
  const paths = [...inside(homes, IN_HOME), ...inside(configHomes, IN_CONFIG_HOME), ...NAMED_BY.flatMap(named)];
  return [codexHome, ...paths.map((path) => (entryAt(path) ? real(path) : path))];
}

const isEnvFile = (name: string): boolean =>
  /^\.env(rc)?(\..+)?$/.test(name) && !/\.(example|sample|template)$/.test(name);

export interface Found {
  /** For a link, `target` is where it leads. */
  envFiles: { path: string; target: string }[];
  /** The configs that hold a credential, of any repository but the one whose data is `ownGit`. */
  gitConfigs: string[];
}

/** Walks down from `starts`, nearest first. A pattern in the profile would fail every command at one unreadable folder. */
export function findSecrets(starts: string[], { skip, ownGit }: { skip: string[]; ownGit: string | undefined }): Found {
  const found: Found = { envFiles: [], gitConfigs: [] };
  const queue = new Set(starts);
  const skipped = new Set([...skip, "/proc", "/sys", "/dev"]);
  for (const folder of queue) {
    for (const entry of entriesOf(folder)) {
      const { name } = entry;
      if (!entry.isDirectory()) {
        if (!isEnvFile(name)) continue;
        const path = join(folder, name);
        const target = entry.isSymbolicLink() ? realPath(path) : path;
        const isSample = basename(target).startsWith(".env") && !isEnvFile(basename(target));
        if (entryAt(target)?.isFile() && !isSample) found.envFiles.push({ path, target });
      } else if (name === ".git") {
        const gitDir = join(folder, name);
        const configs = gitDir === ownGit ? [] : [join(gitDir, "config"), ...innerConfigs(gitDir)];
        found.gitConfigs.push(...configs.filter(holdsCredential).map(realPath));
      } else if (name !== "node_modules" && queue.size < MAX_FOLDERS && !skipped.has(join(folder, name))) {
        queue.add(join(folder, name));
      }
    }
  }
  return found;
}

/** On another machine each look is a request, so only the workspace's own folder is searched. */
export async function findRemoteSecrets({ disk }: Site, names: string[], cwd: string): Promise<string[]> {
  const config = join(cwd, ".git/config");
  const text = names.includes(".git") ? String(await disk.readFile(config).catch(() => "")) : "";
  const ofGit = withoutCredentials(text) === text ? [] : [config];
  return [...names.filter(isEnvFile).map((name) => join(cwd, name)), ...ofGit];
}

/** The folder that the host works in, unless hiding it would hide the system or the user's toolchains. */
export function hostFolder(homes: string[]): string[] {
  try {
    const folder = realPath(process.cwd());
    const isShared = /^\/(etc|tmp|opt|var|usr(\/local)?(\/(s?bin|lib\w*|share|include))?)?$/.test(folder);
    return isShared || homes.some((home) => inAny([folder], home)) ? [] : [folder];
  } catch {
    return [];
  }
}
