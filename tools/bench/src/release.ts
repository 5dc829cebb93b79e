import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

/** The commit of 0.1.0, which the bridge's CPU time is held against. */
const RELEASE = "352a784";
const ROOT = fileURLToPath(new URL("../../..", import.meta.url));

/** A built checkout of the release: the one at `BENCH_RELEASE`, or one that is built once from git. */
export function releaseCheckout(): string {
  const given = process.env.BENCH_RELEASE;
  if (given && !existsSync(join(given, "packages/bridge/dist/index.js")))
    throw new Error(`BENCH_RELEASE is ${given}, which is no built checkout of codex-harness.`);
  if (given) return resolve(given);
  const path = join(ROOT, "node_modules/.cache", `release-${RELEASE}`);
  const [done, run] = [
    join(path, ".built"),
    (command: string, ...args: string[]) => execFileSync(command, args, { cwd: path, stdio: ["ignore", 2, 2] }),
  ];
  if (existsSync(done)) return path;
  rmSync(path, { recursive: true, force: true });
  mkdirSync(path, { recursive: true });
  run("git", "clone", "--quiet", "--no-checkout", ROOT, ".");
  run("git", "checkout", "--quiet", "--detach", RELEASE);
  run("npm", "ci", "--ignore-scripts", "--include=dev", "--loglevel=error");
  run(process.execPath, "scripts/build.js");
  writeFileSync(done, "");
  return path;
}
