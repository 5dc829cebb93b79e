import { execFileSync } from "node:child_process";
import { basename, dirname, join } from "node:path";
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

/** Packs folders, and gives each one's tarball and file list by package name. */
export function pack(folders, destination) {
  const packs = JSON.parse(
    npm(ROOT, "pack", "--json", "--ignore-scripts", "--pack-destination", destination, ...folders),
  );
  return Object.fromEntries(
    packs.map(({ name, filename, files }) => [
      name,
      { tarball: join(destination, filename), files: files.map(({ path }) => path) },
    ]),
  );
}

/** Packs what the published packages depend on, and gives the `overrides` with which an install needs no registry. */
export function packThirdParty(destination) {
  const nodes = new Map(JSON.parse(npm(ROOT, "query", "*")).map((node) => [node.location, node]));
  const reached = new Set(PUBLISHED.map(({ location }) => nodes.get(location)));
  for (const { to, dependencies, optionalDependencies } of reached) {
    const needed = { ...dependencies, ...optionalDependencies };
    for (const location of to) if (nodes.get(location)?.name in needed) reached.add(nodes.get(location));
  }
  const thirdParty = [...reached].filter(({ name }) => !name.startsWith("@codex-harness/"));
  return Object.fromEntries(
    thirdParty.map(({ name, version, path }, index) => {
      const tarball = join(destination, `dependency-${index}.tgz`);
      // Not `npm pack`: npm 10 runs a folder's `prepare` script in spite of `--ignore-scripts`.
      exec(dirname(path), "tar", ["-czf", tarball, "--exclude=node_modules", basename(path)]);
      return [`${name}@${version}`, `file:${tarball}`];
    }),
  );
}
