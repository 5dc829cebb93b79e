import { existsSync } from "node:fs";
import { join } from "node:path";
import { npm } from "../packed.js";
import { ROOT } from "../support.js";

/** Installs packages that only one suite needs, once, and gives their node_modules. */
export function installed(name, packages) {
  const folder = join(ROOT, "node_modules/.cache", name);
  if (!existsSync(join(folder, "node_modules/.package-lock.json")))
    npm(ROOT, "install", "--ignore-scripts", "--prefix", folder, ...packages);
  return join(folder, "node_modules");
}
