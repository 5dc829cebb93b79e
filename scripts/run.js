// What the scripts share. Importing it moves to the repository's root.
import { spawnSync } from "node:child_process";
import { fileURLToPath } from "node:url";

process.chdir(fileURLToPath(new URL("..", import.meta.url)));

/** Runs a command, and ends the script if it fails. */
export function run(command, args, env) {
  const { status } = spawnSync(command, args, {
    // Standard output is left to the command that follows the script.
    stdio: ["ignore", 2, 2],
    env: { ...process.env, TURBO_TELEMETRY_DISABLED: "1", ...env },
    shell: process.platform === "win32",
  });
  if (status !== 0) process.exit(status ?? 1);
}
