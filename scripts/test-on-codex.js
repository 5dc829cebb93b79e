// Runs the tests that depend on the binary on another version of Codex. Arguments after the version go to vitest.
import { mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { run } from "./run.js";

const [version = "", ...rest] = process.argv.slice(2);
if (!/^\d+\.\d+\.\d+(-[\w.]+)?$/.test(version)) {
  console.error("Give an exact version of Codex: npm run test:codex -- 0.177.3");
  process.exit(2);
}

const folder = `node_modules/.cache/codex-${version}`;
mkdirSync(folder, { recursive: true });
writeFileSync(join(folder, "package.json"), JSON.stringify({ dependencies: { "@openai/codex": version } }));
run("npm", ["install", "--prefix", folder, "--ignore-scripts", "--include=optional", "--no-package-lock"]);

// Some tests kill the server by its pid, so they need the native binary and not npm's launcher.
const vendor = resolve(folder, `node_modules/@openai/codex-${process.platform}-${process.arch}/vendor`);
const CODEX_PATH = join(vendor, readdirSync(vendor)[0], "bin", process.platform === "win32" ? "codex.exe" : "codex");
run("npm", ["exec", "--no", "--", "vitest", "run", ...(rest.includes("--mode") ? [] : ["--mode", "binary"]), ...rest], {
  CODEX_PATH,
});
