import { execFileSync } from "node:child_process";

const FOLDER = new URL("../peers/", import.meta.url);

/** Without the optional Codex binaries: every client runs the pinned one. */
export function installPeers(): void {
  const args = [
    "install",
    "--prefix",
    ".",
    "--omit=optional",
    "--ignore-scripts",
    "--no-package-lock",
    "--loglevel=error",
  ];
  execFileSync("npm", args, { cwd: FOLDER, stdio: ["ignore", "ignore", "inherit"] });
}

/** A peer's module. The caller states the little of its type that it uses, since a build has no peers. */
export function importPeer<Module>(name: string): Promise<Module> {
  return import(new URL(`node_modules/${name}/dist/index.js`, FOLDER).href);
}
