// Installs and builds what is missing. Arguments go to turbo.
import { statSync } from "node:fs";
import { run } from "./run.js";

const changedAt = (file) => statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0;

if (changedAt("node_modules/.package-lock.json") < changedAt("package-lock.json")) {
  run("npm", ["install", "--no-save", "--ignore-scripts", "--include=dev"]);
}
run("npm", ["exec", "--no", "--", "turbo", "run", "build", "--output-logs=errors-only", ...process.argv.slice(2)]);
