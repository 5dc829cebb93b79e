import { readFileSync } from "node:fs";
import { join } from "node:path";
import { exec, npm } from "../packed.js";
import { folder, ROOT } from "../support.js";

export const readIn = (path, file) => readFileSync(join(path, file), "utf8");

/** An installed and built clone of the last commit. */
export function scratchClone() {
  const clone = folder();
  exec(ROOT, "git", ["clone", "--quiet", ROOT, clone]);
  npm(clone, "run", "build");
  return clone;
}
