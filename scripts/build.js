// Installs and builds what is missing. Arguments go to turbo.
import { spawnSync } from "node:child_process";
import { statSync } from "node:fs";
import { fileURLToPath } from "node:url";

process.chdir(fileURLToPath(new URL("..", import.meta.url)));

function run(command, args) {
  const { status } = spawnSync(command, args, {
    // Standard output is left to the command that follows the build.
    stdio: ["ignore", 2, 2],
    env: { ...process.env, TURBO_TELEMETRY_DISABLED: "1" },
    shell: process.platform === "win32",
  });
  if (status !== 0) process.exit(status ?? 1);
}

const changedAt = (file) => statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0;

if (changedAt("node_modules/.package-lock.json") < changedAt("package-lock.json")) {
  run("npm", ["install", "--no-save", "--ignore-scripts", "--include=dev"]);
}
run("npm", ["exec", "--no", "--", "turbo", "run", "build", "--output-logs=errors-only", ...process.argv.slice(2)]);
