import type { Disk } from "../confinement/disk.js";
import { siteOf } from "../confinement/site.js";
import type { Codex } from "./codex.js";

/** The files that a server sees: through our own file system if they are ours, and else through Codex. */
export async function diskOf(codex: Codex): Promise<Disk> {
  return (await siteOf(codex.link)).disk;
}

/** Removes the private temporary folder of the tenant with this name. */
export async function removeScratch(codex: Codex, name: string): Promise<void> {
  await (await siteOf(codex.link)).scratches.remove(name);
}
