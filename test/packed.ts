import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { ROOT } from "./support.js";

// Run from a script, npm would pass this repository's settings on to the npm in another project.
export const CLEAN_ENV = Object.fromEntries(
  Object.entries(process.env).map(([name, value]) => [name, /^npm_|^INIT_CWD$/.test(name) ? undefined : value]),
);

export function exec(cwd, command, args, env) {
  return execFileSync(command, args, { cwd, encoding: "utf8", stdio: "pipe", env: { ...CLEAN_ENV, ...env } });
}

export const npm = (cwd, ...args) => exec(cwd, "npm", args);

export const PUBLISHED = JSON.parse(npm(ROOT, "query", ".workspace:not(:attr([private]))"));

/** Packs folders, and gives each one's tarball and file list by `name@version`. */
export function pack(folders, destination) {
  const packs = JSON.parse(
    npm(ROOT, "pack", "--json", "--ignore-scripts", "--pack-destination", destination, ...folders),
  );
  return Object.fromEntries(
    packs.map(({ id, filename, files }) => [
      id,
      { tarball: join(destination, filename), files: files.map(({ path }) => path) },
    ]),
  );
}

/** The installed folders of what the published packages depend on, so that an install needs no registry. */
export function thirdParty() {
  const nodes = new Map(JSON.parse(npm(ROOT, "query", "*")).map((node) => [node.location, node]));
  const reached = new Set(PUBLISHED.map(({ location }) => nodes.get(location)));
  for (const { to, dependencies = {} } of reached) {
    for (const location of to) if (nodes.get(location)?.name in dependencies) reached.add(nodes.get(location));
  }
  return [...reached].filter(({ name }) => !name.startsWith("@codex-harness/")).map(({ path }) => path);
}
