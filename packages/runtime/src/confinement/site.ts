import { accessSync, constants, existsSync, statSync } from "node:fs";
import { basename, dirname, isAbsolute, join } from "node:path";
import { findUserHome, projectFoldersOnPath } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import { resolveCodex, type ServerOptions } from "@codex-harness/transport";
import { serverEnvironment } from "@codex-harness/transport/internal";
import type { Link } from "../link/link.js";
import { sandboxBroken } from "../sandbox/broken.js";
import { NO_INIT } from "../sandbox/init.js";
import { realPath } from "../sandbox/resolve.js";
import { type Disk, diskThrough, OUR_DISK } from "./disk.js";
import { Scratches } from "./scratch.js";

/** Where a server runs its commands. */
export interface Site {
  disk: Disk;
  scratches: Scratches;
  codexHome: string;
  /** The user's home: the server's first, then the host's. */
  homes: string[];
  /** The PATH of commands. */
  path: string;
  /** The project's folders, which were taken off the server's PATH. */
  withheld: string[];
  /** The folders from which a server that we started runs programs outside the sandbox. */
  serverPath: string[];
  /** Where a thread with no `cwd` works. */
  cwd: string;
  /** On Linux each command starts through Codex's own binary. */
  codexFiles: string[];
  /** Follows links, if the files are ours. */
  real(path: string): string;
  /** False where a managed policy allows only "read-only", and so no profile with anything writable. */
  mayWrite: boolean;
  /** Why no command can be confined here. */
  fault: CodexError | undefined;
}

const PROBE = `echo ran
printf 'path=%s\\nhome=%s\\ncwd=%s\\n' "$PATH" "$HOME" "$(pwd -P)"
printf 'binary=%s\\ninode=%s\\n' "$(readlink "$(command -v apply_patch)")" "$(ls -dLi "$1")"`;

const sites = new WeakMap<Link, Promise<Site>>();

/** Only the server knows these things, behind any wrapper or socket. It is asked once. */
export function siteOf(link: Link): Promise<Site> {
  const site = sites.get(link) ?? survey(link);
  sites.set(link, site);
  site.catch(() => sites.delete(link));
  return site;
}

/** A server that was never surveyed has had no private folder made. */
const scratchesOf = async (link: Link): Promise<Scratches | undefined> =>
  (await sites.get(link)?.catch(() => undefined))?.scratches;

export const removeScratch = async (link: Link, name: string): Promise<void> => (await scratchesOf(link))?.remove(name);

/** Resolves when the folders whose removal has been asked for are gone. */
export const scratchRemoved = async (link: Link): Promise<unknown> => (await scratchesOf(link))?.settled();

/** Why no sandboxed command can start now, if that is so. */
export async function sandboxFault(link: Link): Promise<CodexError | undefined> {
  const { fault } = await probe(link).catch(() => ({ fault: undefined }));
  return fault?.code === "sandbox_broken" ? fault : undefined;
}

async function survey(link: Link): Promise<Site> {
  const { connection, launch } = link;
  if (launch && process.pid === 1) connection.log.warnOnce(NO_INIT);
  const [{ output, fault }, mayWrite] = await Promise.all([probe(link), allowsWriting(link)]);
  const fact = (name: string): string => new RegExp(`^${name}=(.*)$`, "m").exec(output)?.[1] ?? "";
  const folders = fact("path").split(":");
  const isOurs = fault ? link.local : isOurFolder(link.codexHome, fact("inode"), folders);
  const real = isOurs ? realPath : (path: string): string => path;
  const disk = isOurs ? OUR_DISK : diskThrough(connection);
  const codexHome = real(link.codexHome);

  // Codex puts no apply_patch on PATH when its home is in a temporary folder.
  const binaries = [fact("binary"), launch && isOurs ? await resolveCodex(launch) : ""].filter(isAbsolute).map(real);
  const packages = folders.filter((folder) => basename(folder) === "codex-path").map((folder) => dirname(folder));
  const beside = binaries.flatMap((binary) =>
    ["codex-path", "codex-resources"].map((name) => join(binary, "../..", name)),
  );
  const homes = [fact("home"), launch?.env?.HOME ?? "", (isOurs && findUserHome()) || ""].filter(isAbsolute).map(real);
  return {
    disk,
    scratches: new Scratches(disk, codexHome, connection.log),
    codexHome,
    homes: [...new Set(homes)],
    path: fact("path"),
    withheld: launch && isOurs ? withheldFrom(launch) : [],
    serverPath: launch && isOurs ? (serverEnvironment(launch).PATH ?? "").split(":").filter(isAbsolute) : [],
    cwd: fact("cwd") || "/",
    codexFiles: [...packages, ...binaries, ...beside.filter((path) => !isOurs || existsSync(path))].map(real),
    real,
    mayWrite,
    fault,
  };
}

function withheldFrom({ env = {} }: ServerOptions): string[] {
  const given = { ...process.env, ...env }.PATH?.split(":") ?? [];
  return projectFoldersOnPath().filter((folder) => given.includes(folder));
}

async function probe({ connection, local, codexHome }: Link): Promise<{ output: string; fault?: CodexError }> {
  if (local && process.platform === "win32") {
    const message =
      "Reads cannot be confined on Windows. Run in WSL, or pass isolate: false (--no-isolate) and no limits on reads, to let commands read every file.";
    return { output: "", fault: new CodexError("containment_failed", message) };
  }
  const command = ["/bin/sh", "-c", PROBE, "probe", codexHome];
  const params = {
    command,
    cwd: local ? "/" : undefined,
    sandboxPolicy: { type: "readOnly" } as const,
    timeoutMs: 30_000,
  };
  const { stdout, stderr } = await connection.request("command/exec", params).catch((error: CodexError) => {
    if (error.code !== "rpc_error") throw error;
    return { stdout: "", stderr: error.message };
  });
  return {
    output: stdout,
    fault: /^ran$/m.test(stdout) ? undefined : sandboxBroken(stderr || "a command gave no output."),
  };
}

async function allowsWriting({ connection }: Link): Promise<boolean> {
  const read = await connection
    .request("configRequirements/read", undefined, { needs: [] })
    .catch((error: CodexError) => {
      // A mistake in the settings is for the thread's start to report.
      if (error.code !== "rpc_error" && error.code !== "invalid_config") throw error;
    });
  return read?.requirements?.allowedSandboxModes?.includes("workspace-write") !== false;
}

/** Two containers of one image can agree on an inode, but not on the random folder that Codex puts on PATH. */
function isOurFolder(codexHome: string, listing: string, pathFolders: string[]): boolean {
  try {
    accessSync(codexHome, constants.W_OK);
    const own = pathFolders.find((folder) => basename(folder).startsWith("codex-arg0")) ?? codexHome;
    return listing.trim().startsWith(`${statSync(codexHome, { bigint: true }).ino} `) && existsSync(own);
  } catch {
    return false;
  }
}
