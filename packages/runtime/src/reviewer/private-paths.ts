import { existsSync, readdirSync, statSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { dirname, isAbsolute, join } from "node:path";
import { holds } from "@codex-harness/internal";
import { realPath, type SandboxDetail } from "../sandbox/resolve.js";

/**
 * The logins and threads in a Codex home. Its config can hold tokens too. The home is not hidden as a whole, since it
 * also keeps skills, worktrees and often Codex itself, and a turn's sandbox cannot allow a path inside a denied one.
 */
const IN_CODEX_HOME = [
  "auth.json",
  ".credentials.json",
  ".env",
  "secrets",
  "config.toml",
  "sessions",
  "archived_sessions",
  "session_index.jsonl",
  "history.jsonl",
  "memories",
  "log",
  "shell_snapshots",
];
const COPY_OR_PROFILE = /^(auth\.json|config\.toml).|\.config\.toml$/;
const DATABASE = /^\w+_\d+\.sqlite$/;
/** Newer versions create these with a home's first turn, so a listing at the launch can miss them. */
const LATE_DATABASES = ["thread_history_1.sqlite", "turn_metadata_1.sqlite"];

const IN_HOME = [".ssh", ".aws", ".netrc", ".npmrc", ".git-credentials"];
const IN_CONFIG_HOME = ["git/credentials", "gh"];

export interface ReviewerPlaces {
  cwd: string;
  codexHome: string;
  /** The folders that settings name for Codex's databases, the one in force first. */
  databaseHomes: string[];
  /** The server's environment. */
  env: NodeJS.ProcessEnv;
  binary: string;
}

/** What a reviewer's sandbox hides by default, and what it cannot hide because the review needs it. */
export function privatePaths(sandbox: SandboxDetail, where: ReviewerPlaces): { hidden: string[]; exposed: string[] } {
  const { cwd, binary, env } = where;
  const { writableRoots = [], readableRoots = [], denyRead = [] } = sandbox;
  const codexFiles = [binary, join(binary, "../../codex-path"), join(binary, "../../codex-resources")];
  const needed = [checkoutOf(cwd), cwd, ...writableRoots, ...readableRoots, ...codexFiles].map(realPath);
  const temp = sandbox.writableTemp ? ["/tmp", env.TMPDIR || tmpdir()] : [];
  const writable = sandbox.mode === "workspace-write" ? [cwd, ...writableRoots, ...temp].map(realPath) : [];
  // Codex writes these before the first command runs.
  const databaseHome = where.databaseHomes[0] ?? (env.CODEX_SQLITE_HOME || where.codexHome);
  const late = LATE_DATABASES.flatMap((name) => filesOfDatabase(join(databaseHome, name)));
  const expected = [join(where.codexHome, "sessions"), ...late].map(realPath);
  // Where commands can write, Codex puts a placeholder on the real disk for a denied path that is missing.
  const mayBeMissing = (path: string): boolean =>
    expected.includes(path) || !writable.some((root) => holds(root, path));

  const exposed: string[] = [];
  const around = (path: string): string[] => {
    if (needed.includes(path)) exposed.push(path);
    else if (!needed.some((one) => holds(path, one))) return [path];
    else {
      const entries = entriesOf(path).filter((entry) => realPath(entry) === entry && !needed.includes(entry));
      return entries.flatMap(around);
    }
    return [];
  };
  const paths = [...new Set([...expected, ...candidates(sandbox, where).map(realPath)])]
    .flatMap(around)
    .filter((path) => canHide(path, mayBeMissing(path)));
  // The sandbox cannot mount over a path inside one that it has hidden already.
  const isCovered = (path: string): boolean =>
    denyRead.some((other) => holds(other, path)) || paths.some((other) => other !== path && holds(other, path));
  return { hidden: paths.filter((path) => !isCovered(path)), exposed };
}

function candidates({ network }: SandboxDetail, { codexHome, databaseHomes, env }: ReviewerPlaces): string[] {
  const named = (name: string): string[] => [process.env[name] ?? "", env[name] ?? ""].filter(isAbsolute);
  const inside = (folders: string[], names: string[]): string[] =>
    folders.flatMap((folder) => names.map((name) => join(folder, name)));
  const matching = (folders: string[], pattern: RegExp): string[] =>
    folders.flatMap((folder) => entriesOf(folder, pattern));

  const homes = [homedir(), ...named("HOME")].filter(isAbsolute);
  // The user's own login is as private as the one that this reviewer runs on.
  const codexHomes = [codexHome, ...named("CODEX_HOME"), ...inside(homes, [".codex"])].filter(existsSync);
  const databases = matching([...codexHomes, ...databaseHomes, ...named("CODEX_SQLITE_HOME")], DATABASE);
  const ofCodex = [
    ...inside(codexHomes, IN_CODEX_HOME),
    ...matching(codexHomes, COPY_OR_PROFILE),
    ...databases.flatMap(filesOfDatabase),
  ];
  if (network) return ofCodex;
  const configHomes = [...inside(homes, [".config"]), ...named("XDG_CONFIG_HOME")];
  return [...ofCodex, ...inside(homes, IN_HOME), ...inside(configHomes, IN_CONFIG_HOME), ...named("GH_CONFIG_DIR")];
}

const filesOfDatabase = (path: string): string[] => [path, `${path}-wal`, `${path}-shm`];

/** Not a device, as when `.netrc` is a link to /dev/null, and nothing that is out of the host's own reach. */
function canHide(path: string, mayBeMissing: boolean): boolean {
  try {
    const found = statSync(path);
    return found.isFile() || found.isDirectory();
  } catch (error) {
    return mayBeMissing && (error as NodeJS.ErrnoException).code === "ENOENT";
  }
}

function entriesOf(folder: string, pattern = /./): string[] {
  try {
    return readdirSync(folder).flatMap((name) => (pattern.test(name) ? join(folder, name) : []));
  } catch {
    return [];
  }
}

function checkoutOf(cwd: string): string {
  for (let folder = cwd; folder !== dirname(folder); folder = dirname(folder)) {
    if (existsSync(join(folder, ".git"))) return folder;
  }
  return cwd;
}
