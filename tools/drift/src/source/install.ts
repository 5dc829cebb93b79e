import { existsSync } from "node:fs";
import { mkdir, mkdtemp, rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { messageOf, userFolder } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import { resolveCodex } from "@codex-harness/transport";
import { versionOf } from "../schema/emit.js";
import { type Limits, runProgram } from "./program.js";

// npm reads anything else after the @ as a range, a path, a URL or another package.
const EXACT = /^\d+\.\d+\.\d+(-(?!.*\.(tgz|tar|gz)$)[\da-z]+([.-][\da-z]+)*)?$/i;
const TAGS = ["latest", "alpha"];
const INSTALL_MS = 600_000;

/** The path of this version of Codex, which npm installs into the user's cache unless it is there. */
export async function installCodex(wanted: string, limits: Limits): Promise<string> {
  if (!EXACT.test(wanted) && !TAGS.includes(wanted)) {
    const advice = `Give an exact version such as 0.160.0, or ${TAGS.join(" or ")}.`;
    throw new CodexError("invalid_option", `The Codex version is ${JSON.stringify(wanted)}. ${advice}`);
  }
  const cache = join(userFolder("cache", "install that Codex yourself"), `${process.platform}-${process.arch}`);
  try {
    await mkdir(cache, { recursive: true });
    const version = EXACT.test(wanted) ? wanted : await taggedVersion(wanted, cache, limits);
    const folder = join(cache, version);
    if (!existsSync(launcherIn(folder))) await install(version, folder, limits);
    return await resolveCodex({ codexPath: launcherIn(folder) });
  } catch (cause) {
    if (cause instanceof CodexError) throw cause;
    const message = `Could not install Codex ${wanted}: ${messageOf(cause)}. Check that ${cache} is writable.`;
    throw new CodexError("install_failed", message, { cause });
  }
}

async function taggedVersion(tag: string, cwd: string, limits: Limits): Promise<string> {
  const version = (await npm(["view", `@openai/codex@${tag}`, "version", "--no-json"], cwd, limits)).trim();
  if (EXACT.test(version)) return version;
  throw new CodexError("install_failed", `npm names no version of @openai/codex@${tag}. Give an exact version.`);
}

/** The folder gets its name only once the binary in it has run, so half an install is never found in the cache. */
async function install(version: string, folder: string, limits: Limits): Promise<void> {
  const staging = await mkdtemp(`${folder}_partial-`);
  try {
    await writeFile(join(staging, "package.json"), "{}\n");
    const flags = ["--prefix", ".", "--ignore-scripts", "--include=optional", "--no-audit", "--no-fund"];
    await npm(["install", `@openai/codex@${version}`, ...flags], staging, limits);
    await checkInstall(version, staging, limits);
    // Another check may have finished the same install meanwhile.
    if (!existsSync(launcherIn(folder))) await rm(folder, { recursive: true, force: true });
    await rename(staging, folder).catch((error) => {
      if (!existsSync(launcherIn(folder))) throw error;
    });
  } finally {
    await rm(staging, { recursive: true, force: true });
  }
}

/** The binary is an optional dependency, so npm reports success even when its download failed. */
async function checkInstall(version: string, folder: string, limits: Limits): Promise<void> {
  try {
    const found = await versionOf(await resolveCodex({ codexPath: launcherIn(folder) }), limits);
    if (found !== version) throw new Error(`It says that it is ${found}.`);
  } catch (cause) {
    if (limits.signal?.aborted) throw cause;
    const message = `npm did not install a working Codex ${version}. Try again. ${messageOf(cause)}`;
    throw new CodexError("install_failed", message, { cause, retryable: true });
  }
}

function npm(args: string[], cwd: string, { signal, timeoutMs = INSTALL_MS }: Limits): Promise<string> {
  const advice = "Check that the version exists and that npm reaches its registry.";
  return runProgram("npm", args, { cwd, signal, timeoutMs, failure: { code: "install_failed", advice } });
}

function launcherIn(folder: string): string {
  return join(folder, "node_modules", ".bin", process.platform === "win32" ? "codex.cmd" : "codex");
}
